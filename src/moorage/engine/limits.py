"""How many pods a cluster may hold."""

from collections import Counter

from moorage.controllers.workloads.daemon_set.placement import with_tolerations
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object
from moorage.model.rules import rules_of
from moorage.model.taints import tolerated
from moorage.store import BY_LABEL, Store

MOST_PODS = 2_000_000
PODS_BETWEEN_CHECKS = 10_000


def check_size(store: Store) -> None:
    """Raises InputError, also for pods that are yet to be made: making them all would take minutes."""
    kinds = "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job"
    deployed, replicated, *others = (sum(map(_asked_by, store.all(kind))) for kind in kinds)
    asked = max(deployed, replicated) + sum(others)
    if asked + len(store.all("DaemonSet")) * len(store.nodes()) > MOST_PODS:
        asked += _fewest_daemons(store)
    if max(len(store.pods()), asked) > MOST_PODS:
        problem = f"the cluster would hold more than {MOST_PODS:,} pods"
        raise InputError(Problem(problem=problem, fix="lower the replica counts, or use fewer DaemonSets"))


def _fewest_daemons(store: Store) -> int:
    """It leaves out DaemonSets with node affinity or a nodeName, whose nodes take long to find."""
    specs = [one.spec["template"]["spec"] for one in store.all("DaemonSet") if one.deleted is None]
    every = (rules_of(with_tolerations(spec)) for spec in specs if not spec.get("nodeName"))
    alike = Counter((one.node_selector, one.tolerations) for one in every if one.node_affinity.required is None)
    pods = 0
    for (selector, tolerations), sets in alike.items():
        labels = [label for anchor in selector.anchors for label in anchor]
        rarest = min(labels, key=lambda label: store.count("Node", BY_LABEL, label), default=None)
        nodes = store.lookup("Node", BY_LABEL, rarest) if rarest else store.nodes()
        for taints, count in Counter(node.taints for node in nodes if selector.matches(node.labels)).items():
            pods += sets * count * all(tolerated(taint, tolerations) for taint in taints if taint.repels)
    return pods


def _asked_by(obj: Object) -> int:
    spec = obj.spec
    if obj.kind != "Job":
        return spec.get("replicas") or 0
    over = spec.get("suspend") or obj.status.get("completionTime")
    return 0 if over else min(spec.get("parallelism") or 0, spec.get("completions") or MOST_PODS + 1)
