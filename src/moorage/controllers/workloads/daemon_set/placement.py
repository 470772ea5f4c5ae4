"""Where a DaemonSet's pods belong, and how each is tied to its node."""

from moorage.model.node import Node
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.rules import REQUIRED, Rules
from moorage.model.selectors import NAME_FIELD
from moorage.model.taints import tolerated

_TOLERATED = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def with_tolerations(spec: RawObject) -> RawObject:
    """A daemon stays through whatever ails its node."""
    names = _TOLERATED | ({"network-unavailable": "NoSchedule"} if spec.get("hostNetwork") else {})
    added = [{"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": names[name]} for name in names]
    given = [
        next((ours for ours in added if ours.items() <= one.items()), one) for one in spec.get("tolerations") or ()
    ]
    return spec | {"tolerations": given + [ours for ours in added if ours not in given]}


def pinned(spec: RawObject, node: str) -> RawObject:
    affinity = spec.get("affinity") or {}
    terms = [{"matchFields": [{"key": NAME_FIELD, "operator": "In", "values": [node]}]}]
    to_nodes = (affinity.get("nodeAffinity") or {}) | {REQUIRED: {"nodeSelectorTerms": terms}}
    return spec | {"affinity": affinity | {"nodeAffinity": to_nodes}}


def target_of(pod: Pod) -> str:
    if pod.node:
        return pod.node
    terms = pod.shape.rules.node_affinity.required or ()
    return next((one.values[0] for term in terms for one in term.names.requirements if one.values), "")


def belonging(rules: Rules, node: Node, comparisons: bool) -> tuple[bool, bool]:
    """Whether the node should get a pod, and whether it may keep one."""
    terms = rules.node_affinity.required
    if not rules.node_selector.matches(node.labels):
        return False, False
    if terms is not None and not any(term.matches(node.name, node.labels) for term in terms):
        return False, False
    effects = [t.effect for t in node.taints if t.repels and not tolerated(t, rules.tolerations, comparisons)]
    return not effects, "NoExecute" not in effects
