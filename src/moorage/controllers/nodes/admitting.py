"""The kubelet's own admission, which meets a pod that named its node and so passed no scheduler."""

from collections.abc import Iterable

from moorage.controllers import Effects
from moorage.controllers.nodes.kubelet import is_silent
from moorage.controllers.nodes.pressure import pressures_of
from moorage.controllers.nodes.turning_away import is_critical, turn_away
from moorage.model.demand import add, is_extended
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.taints import Taint, tolerated
from moorage.store import World

_MEMORY_PRESSURE = Taint("node.kubernetes.io/memory-pressure", "", "NoSchedule")
_FIRST = ("pods", "cpu", "memory", "ephemeral-storage")


def admit(world: World, pods: list[Pod]) -> Effects:
    store, unseen = world.store, {pod.key for pod in pods}
    for seen in pods:
        pod, node = store.pod(seen.key), store.node(seen.node)
        if pod and node and pod.uid == seen.uid and pod.phase == "Pending" and not is_silent(world, node.name):
            others = [other for other in store.pods_on(node.name) if not other.finished and other.key not in unseen]
            yield from _judge(world, pod, node, others)
        unseen.discard(seen.key)


def _judge(world: World, pod: Pod, node: Node, others: list[Pod]) -> Effects:
    short, misfit = shortfall(node, pod.demand.requests, others), _misfit(world, pod, node, others)
    if short and is_critical(pod) and not misfit and (victims := _victims(pod, others, short)):
        for victim in victims:
            yield from turn_away(world, victim, "Preempting", "Preempted in order to admit critical pod", disrupts=True)
        return
    if pressures := _pressures_against(pod, node):
        refusal = "Evicted", f"The node had condition: [{' '.join(pressures)}]. "
    elif short:
        resource = next(iter(short))
        refusal = f"OutOf{resource}", lack(node, resource, _asked(pod.demand.requests)[resource], short[resource])
    elif misfit:
        refusal = misfit[0], f"Predicate {misfit[0]} failed: {misfit[1]}"
    else:
        return
    yield from turn_away(world, pod, *refusal, prefix="Pod was rejected: ")


def _asked(requests: dict[str, int]) -> dict[str, int]:
    return requests | {"pods": 1}


def shortfall(node: Node, requests: dict[str, int], others: Iterable[Pod]) -> dict[str, int]:
    """By how much each resource falls short. An extended one that the node never heard of is let pass."""
    asked, needed = _asked(requests), _asked(requests)
    for other in others:
        add(needed, _asked(other.demand.requests))
    names = [
        r for r in dict.fromkeys((*_FIRST, *asked)) if asked.get(r) and (r in node.allocatable or not is_extended(r))
    ]
    return {r: needed[r] - node.allocatable.get(r, 0) for r in names if needed[r] > node.allocatable.get(r, 0)}


def lack(node: Node, resource: str, requested: int, short: int) -> str:
    room = node.allocatable.get(resource, 0)
    numbers = f"requested: {requested}, used: {room + short - requested}, capacity: {room}"
    return f"Node didn't have enough resource: {resource}, {numbers}"


def _pressures_against(pod: Pod, node: Node) -> list[str]:
    pressures = [] if is_critical(pod) else pressures_of(node)
    spared = pod.shape.qos_class != "BestEffort" or tolerated(_MEMORY_PRESSURE, pod.shape.rules.tolerations)
    return [] if pressures == ["MemoryPressure"] and spared else pressures


def _misfit(world: World, pod: Pod, node: Node, others: list[Pod]) -> tuple[str, str] | None:
    rules, terms = pod.shape.rules, pod.shape.rules.node_affinity.required
    drawn = terms is None or any(term.matches(node.name, node.labels) for term in terms)
    if not (drawn and rules.node_selector.matches(node.labels)):
        return "NodeAffinity", "node(s) didn't match Pod's node affinity/selector"
    if any(port.collides(taken) for port in rules.ports for other in others for taken in other.shape.rules.ports):
        return "NodePorts", "node(s) didn't have free ports for the requested pod ports"
    comparisons = world.features["TaintTolerationComparisonOperators"]
    expelling = [] if pod.static else [taint for taint in node.taints if taint.effect == "NoExecute"]
    if not all(tolerated(taint, rules.tolerations, comparisons) for taint in expelling):
        return "TaintToleration", "node(s) had taints that the pod didn't tolerate"
    return None


def _victims(pod: Pod, others: list[Pod], short: dict[str, int]) -> list[Pod]:
    """As few Guaranteed pods as will do, then as few Burstable ones; in each class, the closest to what is needed."""
    weaker = [other for other in others if not is_critical(other) or other.shape.priority < pod.shape.priority]
    chosen: list[Pod] = []

    def left(*gone: Pod) -> dict[str, int]:
        rest = {r: amount - sum(_asked(one.demand.requests).get(r, 0) for one in gone) for r, amount in short.items()}
        return {r: amount for r, amount in rest.items() if amount > 0}

    if left(*weaker):
        return []
    for qos_class in ("Guaranteed", "Burstable", "BestEffort"):
        candidates = [other for other in weaker if other.shape.qos_class == qos_class]
        weaker = [other for other in weaker if other.shape.qos_class != qos_class]
        while needed := left(*chosen, *weaker):

            def distance(one: Pod, needed: dict[str, int] = needed) -> tuple[float, int, int]:
                asked = _asked(one.demand.requests)
                gap = sum((max(amount - asked.get(r, 0), 0) / amount) ** 2 for r, amount in needed.items())
                return gap, asked.get("memory", 0), asked.get("cpu", 0)

            chosen.append(min(candidates, key=distance))
            candidates.remove(chosen[-1])
    return chosen
