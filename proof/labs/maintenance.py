"""Drains and evictions."""

import json

from proof.controlplane import Object
from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    ON_WORKER,
    TAINTED,
    container,
    deployment,
    manifest,
    no_node,
    pod,
    quoted,
    template,
    workload,
)


@lab()
def drain(k: Cluster) -> None:
    k.says("cordon kind-worker2", "node/kind-worker2 cordoned")
    k.says("get node kind-worker2 --no-headers", "kind-worker2 Ready,SchedulingDisabled <none> ...")
    k.apply(deployment("web", 3), pod("pet"), workload("DaemonSet", template("agent")))
    k.placed("web", {"kind-worker": 3})
    k.placed("pet", {"kind-worker": 1})
    k.placed("agent", {"kind-worker": 1, "kind-worker2": 1})
    k.refuses("drain kind-worker", "cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore)")
    k.refuses(
        "drain kind-worker --ignore-daemonsets",
        "cannot delete Pods that declare no controller (use --force to override): default/pet",
    )
    said = k.run("drain kind-worker --ignore-daemonsets --force --timeout=30s").splitlines()
    k.expect(sum(line.endswith(" evicted") for line in said) == 4, "four pods evicted")
    k.expect(said[-1] == "node/kind-worker drained", "the node drained")
    k.pending("web", no_node(f"1 {TAINTED}, 2 node(s) were unschedulable"), count=3)
    k.says("uncordon kind-worker2", "node/kind-worker2 uncordoned")
    k.placed("web", {"kind-worker2": 3})
    k.run("uncordon kind-worker")
    k.placed("pet", {})
    k.placed("agent", {"kind-worker": 1, "kind-worker2": 1})
    k.placed("web", {"kind-worker2": 3})


@lab()
def drain_blocked_by_budget(k: Cluster) -> None:
    k.run("cordon kind-worker2")
    k.apply(deployment("ledger", 1))
    k.placed("ledger", {"kind-worker": 1})
    k.run("uncordon kind-worker2")
    k.says("create pdb ledger --selector=app=ledger --min-available=1", "poddisruptionbudget.policy/ledger created")
    k.run("wait pdb/ledger --for=jsonpath={.status.currentHealthy}=1 --timeout=20s")
    k.says("get pdb", "NAME MIN AVAILABLE MAX UNAVAILABLE ALLOWED DISRUPTIONS AGE\nledger 1 N/A 0 ...")
    with k.background("drain kind-worker --timeout=40s") as printed:
        printed(
            'error when evicting pods/"ledger-..." -n "default" (will retry after 5s): '
            "Cannot evict pod as it would violate the pod's disruption budget."
        )
        k.placed("ledger", {"kind-worker": 1})
        k.run("scale deployment ledger --replicas=2")
        printed("node/kind-worker drained")
    k.placed("ledger", {"kind-worker2": 2})
    k.shows("describe pdb ledger", "Allowed disruptions: 1\nCurrent: 2\nDesired: 1\nTotal: 2")


@lab()
def bind_resize_and_evict_by_hand(k: Cluster) -> None:
    def post(part: str) -> str:
        return f"create --raw /api/v1/namespaces/default/pods/manual/{part} -f -"

    def resize(**resources: Object) -> str:
        return f"patch pod manual --subresource=resize -p {quoted({'spec': {'containers': [container(**resources)]}})}"

    k.apply(pod("manual", {"cpu": "1"}, schedulerName="nobody"))
    k.says(resize(requests={"cpu": "2"}), "pod/manual patched")
    k.says(
        "get pod manual -o jsonpath='{.spec.containers[0].resources} {.metadata.generation}'",
        '{"requests":{"cpu":"2"}} 2',
    )
    same = {"cpu": "2", "memory": "1Gi"}
    k.refuses(resize(requests=same, limits=same), "Pod QOS Class may not change as a result of resizing")

    binding = json.dumps(manifest("v1", "Binding", "manual", target={"kind": "Node", "name": "kind-worker2"}))
    k.run(post("binding"), binding)
    k.placed("manual", {"kind-worker2": 1})
    k.refuses(post("binding"), 'pods/binding "manual": pod manual is already assigned to node "kind-worker2"', binding)

    k.run("debug manual --image=busybox --container=probe --profile=baseline")
    k.says("get pod manual -o jsonpath={.spec.ephemeralContainers[*].name}", "probe")

    eviction = json.dumps(manifest("policy/v1", "Eviction", "manual"))
    k.run("create pdb manual --selector=app=manual --min-available=1")
    k.run("wait pdb/manual --for=jsonpath={.status.currentHealthy}=1 --timeout=20s")
    k.refuses(
        post("eviction"), "(TooManyRequests): Cannot evict pod as it would violate the pod's disruption", eviction
    )
    k.run("delete pdb manual")
    k.run("drain kind-worker2 --force --dry-run=server")
    k.placed("manual", {"kind-worker2": 1})
    k.run(post("eviction"), eviction)
    k.placed("manual", {})


@lab()
def drain_by_deletion(k: Cluster) -> None:
    k.apply(deployment("cache", 1, nodeSelector=ON_WORKER, volumes=[{"name": "scratch", "emptyDir": {}}]))
    k.apply(deployment("web", 1, nodeSelector=ON_WORKER))
    k.run("create pdb cache --selector=app=cache --max-unavailable=0")
    k.placed("cache", {"kind-worker": 1})
    k.placed("web", {"kind-worker": 1})
    k.refuses("drain kind-worker", "cannot delete Pods with local storage (use --delete-emptydir-data to override)")
    k.run("drain kind-worker --pod-selector=app=cache --delete-emptydir-data --disable-eviction --timeout=30s")
    k.placed("cache", {"Pending": 1})
    k.placed("web", {"kind-worker": 1})
    k.says("get nodes --field-selector spec.unschedulable=true -o name", "node/kind-worker")
    k.run("uncordon -l kubernetes.io/os=linux")
    k.placed("cache", {"kind-worker": 1})
    gpus = [
        {"op": "add", "path": f"/status/{part}/example.com~1gpu", "value": "2"} for part in ("capacity", "allocatable")
    ]
    k.apply(pod("trainer", containers=[container(limits={"example.com/gpu": "2"})]))
    k.pending("trainer", no_node(f"1 {TAINTED}, 2 Insufficient example.com/gpu"))
    k.run(f"patch node kind-worker2 --subresource=status --type=json -p {quoted(gpus)}")
    k.placed("trainer", {"kind-worker2": 1})
