"""The node lifecycle controller: a silent node turns Unknown, and a node's conditions turn into taints.

NoSchedule taints follow the conditions at once. NoExecute taints, which drive pods away, are given out zone by zone
at a limited pace; slower, or not at all, when so much is down that the fault may lie with the network.
"""

from collections import Counter

from moorage.controllers import Effects
from moorage.controllers.memos import forget, recall, remember
from moorage.controllers.nodes.editing import NOT_READY, PREFIX, UNREACHABLE, reported, retainted
from moorage.controllers.nodes.memos import DOWN, HEALTH, OUTAGE, ZONE_PACE
from moorage.model.effects import Event, WakeAt, Write
from moorage.model.node import Node
from moorage.model.objects import Key, condition_of
from moorage.model.rules import REGION, ZONE
from moorage.model.running import with_readiness
from moorage.model.taints import UNSCHEDULABLE, Taint
from moorage.store import Index, World

# kube-controller-manager's defaults
GRACE_PERIOD = 50.0
_NORMAL_INTERVAL, _SLOW_INTERVAL = 10.0, 100.0
_LARGE_ZONE, _UNHEALTHY_SHARE = 50, 0.55

_TAINT_KEYS = {
    ("Ready", "False"): NOT_READY,
    ("Ready", "Unknown"): UNREACHABLE,
    ("MemoryPressure", "True"): f"{PREFIX}memory-pressure",
    ("DiskPressure", "True"): f"{PREFIX}disk-pressure",
    ("PIDPressure", "True"): f"{PREFIX}pid-pressure",
    ("NetworkUnavailable", "True"): f"{PREFIX}network-unavailable",
}
_EXPELLING = (Taint(NOT_READY, "", "NoExecute"), Taint(UNREACHABLE, "", "NoExecute"))
HEALTHY = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}
_UNKNOWN = ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")


def condition(kind: str, state: tuple[str, str, str]) -> dict[str, str]:
    return dict(zip(("type", "status", "reason", "message"), (kind, *state), strict=True))


def _zone(node: Node) -> str:
    get, legacy = node.labels.get, "failure-domain.beta.kubernetes.io/"
    return f"{get(f'{legacy}region') or get(REGION, '')}:{get(f'{legacy}zone') or get(ZONE, '')}"


def _counts(node: Node) -> bool:
    return f"{PREFIX}exclude-disruption" not in node.labels


def _is_expelling(node: Node) -> bool:
    return any(taint in _EXPELLING for taint in node.taints)


_BY_ZONE = Index(lambda node: (_zone(node),) if _counts(node) else ())
_BY_READINESS = Index(lambda node: (node.ready,))
_WAITING = Index(lambda node: () if node.ready or _is_expelling(node) else (_zone(node),))


def fail(world: World, node: Node) -> Effects:
    """The node falls silent. The control plane notices after the grace period."""
    if world.store.find(OUTAGE, node.name) is None:
        yield from remember(world, (OUTAGE, "", node.name), since=world.now)
        yield Write(node, "it has failed")


def restore(world: World, node: Node) -> Effects:
    """The node reports again. Pods that are still bound to it, and whose containers ran, are Ready again."""
    if node.ready and world.store.find(OUTAGE, node.name) is None:
        return
    yield from forget(world, (OUTAGE, "", node.name))
    yield Write(reported(node, world.now, [condition(*healthy) for healthy in HEALTHY.items()]), "it is back")
    for pod in world.store.pods_on(node.name):
        containers = {} if pod.ready or not pod.active else condition_of(pod.status, "ContainersReady") or {}
        if pod.phase == "Running" and containers.get("status") == "True":
            yield Write(with_readiness(pod, True, world.now))


def reconcile(world: World, key: Key) -> Effects:
    if key == HEALTH:
        return _judge_zones(world)
    return _taint_next(world, key) if key[0] == ZONE_PACE else _look_after(world, key[2])


def _look_after(world: World, name: str) -> Effects:
    node, outage = world.store.node(name), recall(world, (OUTAGE, "", name))
    if node is None:
        yield from forget(world, (OUTAGE, "", name))
    else:
        if outage and _ready_status(node) != "Unknown":
            if world.now < outage["since"] + GRACE_PERIOD:
                yield WakeAt(outage["since"] + GRACE_PERIOD)
            else:
                silent = reported(node, world.now, [condition(kind, _UNKNOWN) for kind in HEALTHY])
                node = yield Write(silent, f"not ready: nothing was heard from it for {GRACE_PERIOD:.0f}s")
                yield Event(node, "NodeNotReady", f"Node {name} status is now: NodeNotReady")
        yield from _follow_conditions(world, node)
    known_down = world.store.find(DOWN, name) is not None
    if known_down != (node is not None and not node.ready):
        yield from (forget if known_down else remember)(world, (DOWN, "", name))
        yield from remember(world, HEALTH)


def _ready_status(node: Node) -> str:
    return "True" if node.ready else str((condition_of(node.status, "Ready") or {}).get("status"))


def _follow_conditions(world: World, node: Node) -> Effects:
    states = [(c.get("type"), c.get("status")) for c in node.status.get("conditions") or ()]
    wanted = [Taint(_TAINT_KEYS[state], "", "NoSchedule") for state in states if state in _TAINT_KEYS]
    # A taint stays if the node says nothing of its condition: someone put it there by hand.
    told = {kind for kind, _ in states}
    ours = [Taint(key, "", "NoSchedule") for (kind, _), key in _TAINT_KEYS.items() if kind in told] + [UNSCHEDULABLE]
    if node.unschedulable:
        wanted.append(UNSCHEDULABLE)
    if not node.ready and _is_expelling(node):
        wanted.append(_expelling_taint(node))
    if not node.ready or world.store.find(DOWN, node.name):
        ours += _EXPELLING
    present = {(taint.key, taint.effect) for taint in node.taints}
    missing = [taint for taint in wanted if (taint.key, taint.effect) not in present]
    changed = retainted(node, world.now, missing, [taint for taint in ours if taint not in wanted])
    if changed is not node:
        yield Write(changed)
    if not node.ready:
        for pod in world.store.pods_on(node.name):
            if pod.ready:
                yield Write(with_readiness(pod, False, world.now))
                yield Event(pod, "NodeNotReady", "Node is not ready", warning=True)


def _expelling_taint(node: Node) -> Taint:
    return _EXPELLING[_ready_status(node) == "Unknown"]


def _judge_zones(world: World) -> Effects:
    store = world.store
    yield from forget(world, HEALTH)
    down: list[Node] = store.lookup("Node", _BY_READINESS, False)
    counted = Counter(_zone(node) for node in down if _counts(node))
    # With every node down, the control plane suspects itself and spares all pods.
    blind = bool(down) and not any(node.ready and _counts(node) for node in store.nodes())
    zones = dict.fromkeys(map(_zone, down))
    for pace in list(store.all(ZONE_PACE)):
        if pace.name not in zones:
            yield from forget(world, pace.key)
    for zone in zones:
        key = (ZONE_PACE, "", zone)
        interval = None if blind else _interval(counted[zone], store.count("Node", _BY_ZONE, zone))
        yield from remember(world, key, interval=interval, last=recall(world, key).get("last"), down=counted[zone])
    for node in down if blind else ():
        if _is_expelling(node):
            yield Write(retainted(node, world.now, remove=_EXPELLING), "every node is down, so no pod is evicted")


def _interval(down: int, size: int) -> float | None:
    """Seconds from one tainted node to the next, or None if none is to be."""
    if down == size or down <= 2 or down / size < _UNHEALTHY_SHARE:
        return _NORMAL_INTERVAL
    return _SLOW_INTERVAL if size > _LARGE_ZONE else None


def _taint_next(world: World, key: Key) -> Effects:
    pace = recall(world, key)
    if not pace.get("interval") or not (node := world.store.first("Node", _WAITING, key[2])):
        return
    if pace["last"] is not None and world.now < pace["last"] + pace["interval"]:
        yield WakeAt(pace["last"] + pace["interval"])
        return
    taint = _expelling_taint(node)
    yield Write(retainted(node, world.now, [taint]), f"tainted {taint}")
    yield from remember(world, key, **pace | {"last": world.now})
