"""New nodes. Each joins cordoned and opens once its DaemonSet pods are on it, so that none loses its share."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import TypeAlias

from moorage.controllers import Controller, Effects, itself
from moorage.controllers.memos import forget, recall, remember
from moorage.controllers.nodes.editing import PREFIX, cordoned
from moorage.controllers.nodes.lifecycle import HEALTHY, condition
from moorage.controllers.nodes.memos import JOINING
from moorage.engine.loop import Engine
from moorage.model.decoding import parse
from moorage.model.effects import Create, WakeAt, Write
from moorage.model.errors import Refusal
from moorage.model.node import Node
from moorage.model.objects import Key, Object, RawObject, clone
from moorage.model.pod import Pod
from moorage.model.rules import HOSTNAME
from moorage.store import Index, Store, World

MOST_NODES = 20_000
MOMENT = 2**-10  # for which a new node stays cordoned
# A node, then the objects that come with it. Its name stands in them wherever the new node's is to.
Blueprint: TypeAlias = list[RawObject]
PASSING_TAINTS = (PREFIX, "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "karpenter.sh/")
_SLICES_BY_NODE = Index(lambda obj: (obj.spec.get("nodeName"),))


def blueprint_of_manifest(node: Object) -> Blueprint:
    return [node.raw]


def blueprint_like(store: Store, node: Node) -> Blueprint:
    """A fresh node of the same make, with its drivers, its devices and the pods that no controller here would add."""
    taints = [taint for taint in node.spec.get("taints") or () if not taint["key"].startswith(PASSING_TAINTS)]
    status = {field: value for field, value in node.status.items() if field in ("capacity", "allocatable", "nodeInfo")}
    status["conditions"] = [condition(*healthy) for healthy in HEALTHY.items()]
    status |= {"declaredFeatures": list(node.declared_features)} if node.declared_features else {}
    parts = [_bare(node, "labels") | {"spec": {"taints": taints} if taints else {}, "status": status}]
    companions = [store.find("CSINode", node.name), *store.lookup("ResourceSlice", _SLICES_BY_NODE, node.name)]
    parts += [_bare(obj, "labels", "annotations") for obj in companions if obj is not None]
    pods = [pod for pod in store.pods_on(node.name) if pod.active and _comes_with_node(store, pod)]
    return parts + [_bare(pod, "labels", "annotations", "ownerReferences") for pod in pods]


def _comes_with_node(store: Store, pod: Pod) -> bool:
    owner = pod.controller
    if owner is not None and owner.kind == "DaemonSet":
        return store.find("DaemonSet", owner.name, pod.namespace) is None
    return pod.static


def _bare(obj: Object, *kept: str) -> RawObject:
    metadata = {field: value for field, value in obj.raw["metadata"].items() if field in ("name", "namespace", *kept)}
    if obj.kind == "Pod" and not any(owner.kind == "DaemonSet" for owner in obj.owners):
        metadata.pop("ownerReferences", None)
    return {field: value for field, value in obj.raw.items() if field != "status"} | {"metadata": metadata}


def _renamed(blueprint: Blueprint, name: str) -> Blueprint:
    node, *rest = parts = clone(blueprint)
    node["metadata"]["labels"] = (node["metadata"].get("labels") or {}) | {HOSTNAME: name}
    old, node["metadata"]["name"] = node["metadata"]["name"], name
    for part in rest:
        metadata, spec = part["metadata"], part["spec"]
        metadata["name"] = name if part["kind"] == "CSINode" else f"{metadata['name'].removesuffix(f'-{old}')}-{name}"
        if part["kind"] != "CSINode":
            spec["nodeName"] = name
        if part["kind"] == "ResourceSlice":
            spec["pool"]["name"] = name if spec["pool"]["name"] == old else f"{name}-{spec['pool']['name']}"
        if part["kind"] == "Pod":
            (spec.get("affinity") or {}).pop("nodeAffinity", None)  # it names the old node
    return parts


def order(world: World, blueprints: Iterable[Blueprint], delay: float, cause: str, stem: str = "") -> Effects:
    """Each node keeps its name if that is free and no `stem` for names is given."""
    store, numbers = world.store, count(1)
    for blueprint in blueprints:
        name = given = blueprint[0]["metadata"]["name"]
        if stem or store.node(name) or store.find(JOINING, name):
            names = (f"{stem or given[:50]}-new-{number}" for number in numbers)
            name = next(n for n in names if not (store.node(n) or store.find(JOINING, n) or store.pods_on(n)))
        parts = blueprint if name == given else _renamed(blueprint, name)
        yield from remember(world, (JOINING, "", name), due=world.now + delay, parts=parts, cause=cause)


def _reconcile(world: World, key: Key) -> Effects:
    if not (state := recall(world, key)):
        return
    if world.now < state["due"]:
        yield WakeAt(state["due"])
    elif "parts" in state:
        first, *rest = map(parse, state["parts"])
        assert isinstance(first, Node)
        with suppress(Refusal):
            yield Create(cordoned(first, True), cause=state["cause"])
        for part in rest:
            with suppress(Refusal):
                yield Create(part, cause=f"it comes with {first.name}")
        # A wake-up falls due only when the scheduler has had its turn.
        yield from remember(world, key, due=world.now + MOMENT, closed=first.unschedulable)
    else:
        if (node := world.store.node(key[2])) is not None:
            yield Write(cordoned(node, state["closed"]))
        yield from forget(world, key)


_CONTROLLER = Controller("cloud", _reconcile, {JOINING: itself})


def enlist(engine: Engine) -> None:
    """Call this before `order`."""
    engine.add_controller(_CONTROLLER)
