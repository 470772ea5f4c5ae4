"""A kubelet fails a pod for good. Its controller may send another that fares no better, and so on for ever."""

from moorage.controllers import Effects
from moorage.controllers.memos import recall, remember
from moorage.controllers.nodes.memos import TURNED_AWAY
from moorage.model.effects import Event, Write
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.running import KILLED, ended
from moorage.store import World

_CRITICAL_PRIORITY = 2_000_000_000
_PROMPTLY = 60.0
_FIRST_DELAY, _LONGEST_DELAY = 10.0, 3600.0


def is_critical(pod: Pod) -> bool:
    return pod.static or pod.shape.priority >= _CRITICAL_PRIORITY


def _key(pod: Pod) -> Key:
    return TURNED_AWAY, pod.namespace, owner.uid if (owner := pod.controller) else ""


def is_repeat(world: World, pod: Pod) -> bool:
    """Whether it takes the place of a replacement that was turned away in its turn."""
    known = recall(world, _key(pod))
    return known.get("again") is not None and known["again"] <= (pod.created or 0) <= known["last"] + _PROMPTLY


def delay_of(world: World, pod: Pod) -> float:
    """Each round of repeats starts later, or what it sets off among other pods would keep a plan going for ever."""
    return min(_FIRST_DELAY * 2.0 ** min(recall(world, _key(pod))["rounds"], 10), _LONGEST_DELAY)


def turn_away(world: World, pod: Pod, reason: str, message: str, prefix: str = "", disrupts: bool = False) -> Effects:
    now = world.now
    yield Event(pod, reason, message, warning=True)
    marked = pod.disrupted("TerminationByKubelet", message, now) if disrupts else pod
    yield Write(ended(marked, now, KILLED, reason, prefix + message))
    if pod.controller:
        known = recall(world, _key(pod))
        replaces = known and (pod.created or 0) >= known["first"] and pod.version > known["revision"]
        again = known.get("again") or (now if replaces else None)
        start = {"first": now, "revision": world.store.revision}
        rounds = known.get("rounds", 0) + (is_repeat(world, pod) and now > known["last"])
        yield from remember(world, _key(pod), **start | known | {"again": again, "last": now, "rounds": rounds})
