"""Delete the pods that do not tolerate their node's NoExecute taints, or whose tolerationSeconds have run out.

As upstream, a pod's deadline is fixed when it is first set: further taints can only end it or bring it to now.
"""

from functools import lru_cache
from math import inf

from moorage.controllers import Effects
from moorage.controllers.memos import forget, recall, remember
from moorage.controllers.nodes.memos import TAINTED
from moorage.model.effects import Delete, Event, WakeAt, Write
from moorage.model.node import Node
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.rules import Rules
from moorage.model.taints import Taint
from moorage.model.timestamps import seconds
from moorage.store import World


@lru_cache(maxsize=4096)
def patience(rules: Rules, taints: tuple[Taint, ...], comparisons: bool) -> tuple[float, Taint]:
    """How long a pod may stay, or -1 if it has no toleration; and the taint that decides it."""

    def allowed(taint: Taint) -> float:
        first = next((t for t in rules.tolerations if t.tolerates(taint, comparisons)), None)
        return -1 if first is None else inf if first.seconds is None else max(first.seconds, 0)

    worst = min(taints, key=allowed)
    return allowed(worst), worst


def reconcile(world: World, key: Key) -> Effects:
    store, now, memo = world.store, world.now, (TAINTED, "", key[2])
    node, known = store.node(key[2]), recall(world, memo)
    taints = tuple(taint for taint in node.taints if taint.effect == "NoExecute") if node else ()
    earlier: dict[str, float] = known.get("deadlines") or {}
    pods = [pod for pod in store.pods_on(key[2]) if pod.deleted is None]
    if node is None or not taints:
        for pod in pods:
            if pod.uid in earlier:
                yield _event(pod, "Cancelling deletion of")
        yield from forget(world, memo)
        return
    given = not known and node.version <= world.loaded
    added = _time_added(node) if given else None
    # Taints that were written by hand into the sources only set the scene: the pods beside them are facts.
    scenery = list(map(str, taints)) if given and added is None else known.get("scenery")
    scenery = scenery if scenery == list(map(str, taints)) else None
    spared = [pod.uid for pod in pods if pod.version <= world.loaded] if given else known.get("spared", [])
    spared = spared if scenery else []
    since = known.get("since", now)
    deadlines = {}
    for pod in pods:
        if pod.uid in spared or pod.static:
            continue
        wait, taint = patience(pod.shape.rules, taints, world.features["TaintTolerationComparisonOperators"])
        if wait == inf:
            if pod.uid in earlier:
                yield _event(pod, "Cancelling deletion of")
            continue
        start = now if added is None else max(added, pod.started or now)
        deadline = now if wait < 0 else earlier.get(pod.uid, start + wait)
        if deadline <= now:
            why = "does not tolerate" if wait < 0 else f"had {wait:.0f}s of toleration for"
            yield from _expel(world, pod, f"it {why} the taint {taint} of {node.name}")
        else:
            deadlines[pod.uid] = deadline
            # A replacement that lands under the same taint is evicted in its turn, for ever.
            yield WakeAt(deadline, idle=bool(scenery) or (pod.created or 0) > since)
    yield from remember(world, memo, since=since, deadlines=deadlines, scenery=scenery, spared=spared)


def _time_added(node: Node) -> float | None:
    times = [t.get("timeAdded") for t in node.spec.get("taints") or () if t.get("effect") == "NoExecute"]
    return min(map(seconds, filter(None, times)), default=None)


def _event(pod: Pod, what: str) -> Event:
    return Event(pod, "TaintManagerEviction", f"{what} Pod {pod.path}")


def _expel(world: World, pod: Pod, cause: str) -> Effects:
    yield _event(pod, "Marking for deletion")
    message = "Taint manager: deleting due to NoExecute taint"
    marked = yield Write(pod.disrupted("DeletionByTaintManager", message, world.now))
    yield Delete(marked, cause)
