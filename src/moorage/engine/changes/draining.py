"""A drain, as kubectl does it: cordon, evict what can be evicted, retry what a budget refuses, wait for pods to go.

Each node has a memo that goes from waiting to evicting; its last state, drained, blocked or stalled, goes into the
journal. kubectl retries every five seconds for ever. We retry when a budget changes, so a stall is simply a memo that
is still there when nothing else is left to happen.
"""

from collections.abc import Iterable
from typing import Any, ClassVar

from moorage.controllers import Controller, Effects
from moorage.controllers.memos import forget, memo_kind, recall, remember
from moorage.controllers.nodes.editing import cordoned
from moorage.controllers.nodes.memos import DRAIN, JOINING
from moorage.engine.changes.nodes import NodeChange
from moorage.engine.loop import Engine
from moorage.model.decoding import memo
from moorage.model.effects import Delete, Event, Evict, WakeAt, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Key, RawObject
from moorage.model.pod import Pod
from moorage.store import Change, Index, World

ACTOR = "drain"
_BY_STATE = Index(lambda obj: (obj.spec["state"],))
_NEXT = (DRAIN, "", "")  # the key that starts the nodes whose turn has come
_SUCCESSOR = memo_kind("Successor")  # by the old node's name: its like, while that is yet to be ordered


class Drain(NodeChange, frozen=True):
    """With `surge`, that many extra nodes come first, and each drained node has a successor of its own make."""

    force: bool = False
    at_a_time: int = 1
    surge: int | None = None
    blocking: ClassVar[bool] = True

    def begin(self, engine: Engine) -> None:
        if self.at_a_time < 1 or (self.surge or 0) < 0:
            raise self.refuse("a number is out of range", "drain 1 or more nodes at a time, with 0 or more surge nodes")
        world, nodes = engine.world, self.matching(engine)
        engine.add_controller(_CONTROLLER)
        begins = world.now
        if self.surge is None:
            for node in nodes:
                if not node.unschedulable:
                    engine.apply(Write(cordoned(node, True), "cordoned"), ACTOR)
        else:
            from moorage.engine.changes import joining

            joining.enlist(engine)
            for node in nodes:
                blueprint = joining.blueprint_like(engine.store, node)
                engine.play(remember(world, (_SUCCESSOR, "", node.name), blueprint=blueprint))
            for node in nodes[: self.surge]:
                engine.play(_order_successor(world, node.name, f"a surge node, for {node.name}"))
            begins += world.assumptions.node_ready_after + joining.MOMENT if self.surge else 0
        options = {
            "force": self.force,
            "at_a_time": self.at_a_time,
            "replace": self.surge is not None,
            "begins": begins,
        }
        for node in nodes:
            engine.play(remember(world, (DRAIN, "", node.name), state="waiting", **options))


def give_up(engine: Engine) -> None:
    """As when kubectl's timeout ends: these nodes stay cordoned, and the drain goes on to the next."""
    for stalled in engine.store.lookup(DRAIN, _BY_STATE, "evicting") or list(engine.store.all(DRAIN)):
        waited_for = [pod.path for pod in _remaining(engine.world, stalled.name, stalled.spec)]
        refusals = stalled.spec.get("refusals", {})
        engine.play(_finish(engine.world, stalled.key, "stalled", pods=waited_for, refusals=refusals), ACTOR)


def _finish(world: World, key: Key, state: str, **details: Any) -> Effects:
    yield Write(memo(key, state=state, **details), state)
    yield from forget(world, key)
    yield from forget(world, (_SUCCESSOR, "", key[2]))


def _order_successor(world: World, name: str, cause: str) -> Effects:
    from moorage.engine.changes.joining import order

    key = _SUCCESSOR, "", name
    yield from order(world, [recall(world, key)["blueprint"]], world.assumptions.node_ready_after, cause)
    yield from forget(world, key)


def _pass_place_on(world: World, name: str) -> Effects:
    """A drained node makes way for its own successor; if that came ahead of it, for that of the next in line."""
    if world.store.find(_SUCCESSOR, name):
        yield from _order_successor(world, name, f"in place of {name}")
    elif following := next(iter(world.store.all(_SUCCESSOR)), None):
        yield from _order_successor(world, following.name, f"a surge node, for {following.name}")


def _is_skipped(pod: Pod) -> bool:
    owner = pod.controller
    return pod.static or (owner is not None and owner.kind == "DaemonSet" and not pod.finished)


def _remaining(world: World, node: str, state: RawObject) -> list[Pod]:
    """kubectl lists the pods once, so one that comes to the node later is left there."""
    listed = set(state.get("uids", ()))
    return [pod for pod in world.store.pods_on(node) if pod.uid in listed]


def _start_next(world: World) -> Effects:
    store = world.store
    busy = len(store.lookup(DRAIN, _BY_STATE, "evicting"))
    while waiting := store.first(DRAIN, _BY_STATE, "waiting"):
        state, node = waiting.spec, store.node(waiting.name)
        if world.now < state["begins"]:
            yield WakeAt(state["begins"])
            return
        if busy + (len(store.all(JOINING)) if state["replace"] else 0) >= state["at_a_time"]:
            return
        if node is not None and not node.unschedulable:
            yield Write(cordoned(node, True), "cordoned")
        pods = [pod for pod in store.pods_on(waiting.name) if not _is_skipped(pod)]
        bare = [pod.path for pod in pods if pod.active and pod.controller is None and not state["force"]]
        if bare:  # kubectl then evicts nothing from this node
            yield from _finish(world, waiting.key, "blocked", pods=bare)
        else:
            busy += 1
            started = state | {"state": "evicting", "uids": [pod.uid for pod in pods], "refusals": {}}
            yield from remember(world, waiting.key, **started)


def _reconcile(world: World, key: Key) -> Effects:
    if key == _NEXT:
        yield from _start_next(world)
        return
    state, name = recall(world, key), key[2]
    if state.get("state") != "evicting":
        return
    refusals = {}
    for pod in _remaining(world, name, state):
        if pod.deleted is None:
            try:
                yield Evict(pod, f"{name} is being drained")
            except Refusal as refusal:
                words = refusal.causes[0].message if refusal.causes else refusal.message
                refusals[pod.path] = {"code": refusal.code, "message": words, "by": list(refusal.by)}
                if pod.path not in state["refusals"]:
                    yield Event(pod, "EvictionRefused", words, warning=True)
    if _remaining(world, name, state):
        yield from remember(world, key, **state | {"refusals": refusals})
        return
    node = world.store.node(name) if state["replace"] else None
    if node is not None:
        yield from _pass_place_on(world, name)
    yield from _finish(world, key, "drained")
    if node is not None:
        yield Delete(node, "it is drained, and is being replaced")


def _watch_memos(_: World, changes: list[Change]) -> Iterable[Key]:
    for old, new in changes:
        if old is None or new is None:
            yield _NEXT
        elif old.spec["state"] != new.spec["state"]:
            yield new.key


def _watch_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    if not world.store.all(DRAIN):
        return ()
    return [key for old, new in changes if new is None and world.store.get(key := (DRAIN, "", old.node))]


def _watch_budgets(world: World, _: list[Change]) -> Iterable[Key]:
    return [obj.key for obj in world.store.lookup(DRAIN, _BY_STATE, "evicting") if obj.spec["refusals"]]


_CONTROLLER = Controller(
    ACTOR,
    _reconcile,
    {DRAIN: _watch_memos, "Pod": _watch_pods, "PodDisruptionBudget": _watch_budgets, JOINING: lambda *_: [_NEXT]},
)
