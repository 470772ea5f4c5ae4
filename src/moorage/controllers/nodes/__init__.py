"""The nodes' side: a stand-in for every kubelet, and the controllers that look after nodes.

Only the watches are loaded here, and each returns at once unless something concerns it. What they wake is imported
on first use, so a cluster of healthy nodes pays for nothing but starting its pods.
"""

from collections.abc import Callable, Iterable
from importlib import import_module

from moorage.controllers import Controller, Effects, itself
from moorage.controllers.nodes import kubelet
from moorage.controllers.nodes.memos import HEALTH, OUTAGE, TAINTED, ZONE_PACE, node_key
from moorage.model.objects import Key
from moorage.store import Change, World


def _on_first_use(module: str) -> Callable[[World, Key], Effects]:
    def reconcile(world: World, key: Key) -> Effects:
        effects: Effects = import_module(f"{__name__}.{module}").reconcile(world, key)
        return effects

    return reconcile


def _changed_nodes(world: World, changes: list[Change]) -> Iterable[Key]:
    """The sources' nodes keep the taints that they were given, until something changes them."""
    keys = [
        (new or old).key
        for old, new in changes
        if old is not None or (new.version > world.loaded and (new.unschedulable or not new.ready))
    ]
    # How much of a zone is down also changes when a healthy node comes, goes or is relabelled.
    recount = world.store.all(ZONE_PACE) and any(not (old and new) or old.labels != new.labels for old, new in changes)
    return [*keys, HEALTH] if recount else keys


def _outages(_: World, changes: list[Change]) -> Iterable[Key]:
    return [node_key(new.name) for _, new in changes if new is not None]


def _expelling_nodes(_: World, changes: list[Change]) -> Iterable[Key]:
    return [
        node.key
        for change in changes
        for node in change
        if node is not None and node.taints and any(taint.effect == "NoExecute" for taint in node.taints)
    ]


def _pods_under_taints(world: World, changes: list[Change]) -> Iterable[Key]:
    if not world.store.all(TAINTED):
        return ()
    nodes = dict.fromkeys(
        new.node
        for old, new in changes
        if new is not None and new.node and (old is None or not old.node or old.shape.rules is not new.shape.rules)
    )
    return [node_key(name) for name in nodes if world.store.find(TAINTED, name)]


def _lost_nodes(_: World, changes: list[Change]) -> Iterable[Key]:
    return [old.key for old, new in changes if old is not None and (new is None or not new.ready)]


def _pods_of_lost_nodes(world: World, changes: list[Change]) -> Iterable[Key]:
    store, keys = world.store, []
    for _, new in changes:
        if new is not None and new.deleted is not None and new.node:
            node = store.node(new.node)
            if node is not None and not node.ready:
                keys.append(node.key)
    return keys


CONTROLLER = (
    kubelet.CONTROLLER,
    Controller(
        "node-controller", _on_first_use("lifecycle"), {"Node": _changed_nodes, OUTAGE: _outages, ZONE_PACE: itself}
    ),
    Controller(
        "taint-eviction-controller",
        _on_first_use("taint_eviction"),
        {"Node": _expelling_nodes, "Pod": _pods_under_taints},
    ),
    Controller(
        "pod-garbage-collector", _on_first_use("pod_garbage"), {"Node": _lost_nodes, "Pod": _pods_of_lost_nodes}
    ),
)
