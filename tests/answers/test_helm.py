"""-f on a snapshot against what real helm makes of the same upgrade, in both of its ways to apply."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from builders import container, deployment, manifest, node, pod
from playing import claim_template, cron_job, daemon_set, job, stateful_set

import moorage
from moorage.changes import applying
from proof.controlplane import ControlPlane

pytestmark = pytest.mark.real
CLUSTERS = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text(encoding="utf-8")


def chart(rich):
    extras = {"env": [{"name": "A", "value": "b"}], "readinessProbe": {"httpGet": {"port": 80}}}
    main = container(limits={"cpu": "0.1"}, ports=[{"containerPort": 80}], **extras if rich else {})
    spec = {"containers": [main]}
    if rich:
        spec |= {"tolerations": [{"operator": "Exists"}], "volumes": [{"name": "tmp", "emptyDir": {}}]}
    return [
        deployment("web", 2, **spec),
        stateful_set("db", 1, fields={"volumeClaimTemplates": [claim_template("data")]}, **spec),
        daemon_set("logs", **spec),
        cron_job("nightly"),
        job("once"),
        pod("bare", containers=[container(limits={"cpu": "0.1"})], tolerations=[{"key": "a", "operator": "Exists"}]),
        manifest(
            "v1", "Service", "web", spec={"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80}]}
        ),
        manifest("v1", "PersistentVolumeClaim", "files", spec=claim_template("files")["spec"]),
        manifest("v1", "ServiceAccount", "app", annotations={"role": "hunter2"}),
    ]


@pytest.mark.parametrize("server_side", ["true", "false"])
def test_an_upgrade_ends_as_helms_does(server_side, tmp_path):
    (tmp_path / "chart" / "templates").mkdir(parents=True)
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    with ControlPlane() as plane:
        env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "HOME": str(tmp_path)}

        def run(tool, *arguments):
            return subprocess.run([plane.bin / tool, *arguments], env=env, check=True, stdout=subprocess.PIPE).stdout

        def upgrade(objects):
            (tmp_path / "chart" / "templates" / "all.yaml").write_text(
                "\n---\n".join(json.dumps(obj, indent=1) for obj in objects)
            )
            run("helm", "upgrade", "--install", "shop", tmp_path / "chart", f"--server-side={server_side}")

        plane.create(node("a"))
        upgrade(chart(rich=True))
        run("kubectl", "rollout", "restart", "deploy/web")
        moorage.snapshot(saved := tmp_path / "snapshot.json", plane.kubeconfig)
        kinds = "".join(re.findall(r"^kinds=(?:\$kinds)?(.+)", CLUSTERS, re.MULTILINE))
        (dumped := tmp_path / "dump.json").write_bytes(
            run("kubectl", "get", kinds, "-A", "-o", "json", "--show-managed-fields")
        )
        upgrade(chart(rich=False))
        real = {
            name: json.loads(run("kubectl", "get", name, "-o", "json")) for name in ("deploy/web", "sts/db", "ds/logs")
        }

    assert "hunter2" not in saved.read_text()
    assert (
        moorage.plan(saved, changes=[applying(pod("lost", serviceAccountName="none"))]).pod("lost").outcome
        == "rejected"
    )
    for source in (saved, dumped):
        same = moorage.plan(source, changes=[applying(chart(rich=True))])
        # The pod's tolerations are written without the default ones, which admission then puts back.
        assert ([one.subject for one in same.timeline[1:]], same.exit_status) == (["Pod default/bare"], 0)
        cluster = moorage.Cluster(source).apply(chart(rich=False))
        for name, theirs in real.items():
            ours = cluster.get(name)["spec"]["template"]
            assert ours["spec"] == theirs["spec"]["template"]["spec"]
            assert list(ours["metadata"].get("annotations", ())) == list(
                theirs["spec"]["template"]["metadata"].get("annotations", ())
            )
