import asyncio
import json
import time
from pathlib import Path

import pytest
from builders import apart_from, container, manifest, node, pod, spread
from live_cluster import shipped

import moorage
from moorage.live.monitoring import Metrics
from moorage.live.settings import read_settings
from moorage.live.shadow import Shadow
from moorage.model.decoding import parse
from moorage.model.versions import Features
from proof.controlplane import wait_for
from proof.simulation.clock import VirtualLoop, now


def watched(folder, objects, binds):
    """The verdicts on binds, each given as seconds since the last, a pod and a node."""
    metrics = Metrics()

    async def watch():
        shadow = Shadow(read_settings(shadow=folder), Features(), metrics, now)

        def show(obj):
            stored = {"uid": obj["metadata"]["name"], "creationTimestamp": "2026-01-01T00:00:00Z"}
            shadow.put(parse(obj | {"metadata": obj["metadata"] | stored}), "1")

        for obj in objects + [one for _, one, _ in binds]:
            show(obj)
        task = asyncio.create_task(shadow.run())
        for pause, one, home in binds:
            await asyncio.sleep(pause)
            show(one | {"spec": one["spec"] | {"nodeName": home}})
        await asyncio.sleep(5)
        task.cancel()

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        runner.run(watch())
    samples = next(metric for metric in metrics.registry.collect() if "shadow" in metric.name).samples
    return {sample.labels["verdict"]: sample.value for sample in samples if sample.name.endswith("total")}


WEB, OTHER = pod("web", "1"), pod("other", "1")
TWO = [node("a"), node("b")]
BUSY = pod("busy", "2", nodeName="b")
CASES = {
    "a tie": (TWO, [(5, WEB, "b")], {"agreed": 1}),
    "a worse node": ([*TWO, BUSY], [(5, WEB, "b")], {"disagreed": 1}),
    "a tainted node": ([node("a"), node("b", taints=["x=y:NoSchedule"])], [(5, WEB, "b")], {"disagreed": 1}),
    "the best of some sample": (
        [node("huge", "64"), *(node(f"n{i}") for i in range(150))],
        [(5, WEB, "n7")],
        {"sampled": 1},
    ),
    "the best of no sample": (
        [node("tiny", "1"), *(node(f"n{i}") for i in range(150))],
        [(5, WEB, "tiny")],
        {"disagreed": 1},
    ),
    "binds that may have crossed": (TWO, [(5, OTHER, "b"), (0.1, WEB, "b")], {"agreed": 1, "unsure": 1}),
    "binds that cannot have crossed": (TWO, [(5, OTHER, "b"), (5, WEB, "b")], {"agreed": 1, "disagreed": 1}),
    "a node that we have yet to see": (TWO, [(5, WEB, "new")], {"unsure": 1}),
    "another scheduler's pod": (TWO, [(5, pod("web", schedulerName="other"), "b")], {}),
}


@pytest.mark.parametrize(("objects", "binds", "verdicts"), CASES.values(), ids=CASES)
def test_verdicts(tmp_path, objects, binds, verdicts):
    assert watched(tmp_path, objects, binds) == verdicts
    assert len(list(tmp_path.iterdir())) == verdicts.get("disagreed", 0)


def test_a_case_is_small_redacted_and_can_be_replayed(tmp_path):
    secretive = pod("web", containers=[container(requests={"cpu": "1"}, env=[{"name": "KEY", "value": "hunter2"}])])
    watched(tmp_path, [*TWO, node("unrelated"), BUSY], [(5, secretive, "b")])
    (case,) = tmp_path.iterdir()
    assert "hunter2" not in case.read_text() and "unrelated" not in case.read_text()
    scores = json.loads(case.read_text())["finding"]["scores"]
    web = moorage.plan([case], details=True).pod("web")
    assert (web.node, web.scores) == ("a", scores)


@pytest.mark.real
def test_it_agrees_with_kube_scheduler_under_a_role_that_can_only_read(cluster, tmp_path):
    plane, rbac = cluster.plane, "rbac.authorization.k8s.io"
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "moorage-reader"}
    subjects = [{"kind": "ServiceAccount", "name": "reader", "namespace": "moorage"}]
    cluster.add(*shipped("reader.yaml"), manifest("v1", "ServiceAccount", "reader", "moorage"))
    cluster.add(manifest(f"{rbac}/v1", "ClusterRoleBinding", "reader", roleRef=role, subjects=subjects))
    cluster.add(*(node(f"node-{i}", str(4 + i), zone=f"zone-{i % 3}") for i in range(8)), node("tiny", "1"))
    shadow = cluster.leader("--shadow", f"--cases={tmp_path}", kubeconfig=cluster.account("reader"))
    scheduler = plane.start_scheduler()
    rules = [{}, {"topologySpreadConstraints": [spread("app-1")]}, {"affinity": apart_from("app-2")}]
    for i in range(18):
        cluster.add(pod(f"pod-{i}", f"{100 + 70 * i}m", app=f"app-{i % 3}", **rules[i % 3]))
        cluster.home_of(f"pod-{i}")
    wait_for(lambda: 'verdict="agreed"} 18.0' in shadow.get("/metrics")[1], "18 agreements", 20)

    plane.stop(scheduler)
    cluster.add(pod("misplaced", "3"))
    time.sleep(1.5)  # or the binds before it could explain it
    binding = manifest("v1", "Binding", "misplaced", target={"name": "tiny"})
    plane.call("POST", "/api/v1/namespaces/default/pods/misplaced/binding", binding)
    finding = shadow.until("disagreed")
    assert finding["why"] == "Insufficient cpu"
    assert moorage.plan([Path(finding["case"])]).pod("misplaced").outcome == "pending"
    assert shadow.stop() == 0
    assert shadow.said("verdicts so far")[-1]["disagreed"] == 1
    assert "forbidden" not in shadow.text and "may not write" not in shadow.text
