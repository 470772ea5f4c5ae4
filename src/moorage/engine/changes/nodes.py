"""Changes to nodes. Each takes a name, names with commas between, or a label selector."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, TypeAlias

from moorage.controllers.memos import remember
from moorage.controllers.nodes.editing import cordoned, retainted
from moorage.controllers.nodes.memos import NODE_GROUP
from moorage.engine.changes.finding import find_nodes
from moorage.engine.changes.playing import Change
from moorage.engine.loop import Engine
from moorage.model import taints
from moorage.model.decoding import revised
from moorage.model.effects import Write
from moorage.model.node import Node
from moorage.model.objects import Object, RawObject

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# New nodes from those that the cluster has by then, whose zones they share.
NodeMaker: TypeAlias = Callable[[Iterable[Node]], Sequence[Object]]


class NodeChange(Change, frozen=True):
    nodes: str

    def __str__(self) -> str:
        return f"--{type(self).__name__.lower()} {self.nodes}"

    def matching(self, engine: Engine) -> list[Node]:
        return find_nodes(self, engine.store, self.nodes)

    def _check(self, engine: Engine, metadata: RawObject, spec: RawObject) -> None:
        from moorage.model.validation import validate_object

        probe = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"} | metadata, "spec": spec}
        for error in validate_object(probe, engine.world.features):
            raise self.refuse(error.message, error.fix)


class Cordon(NodeChange, frozen=True):
    on: ClassVar[bool] = True

    def begin(self, engine: Engine) -> None:
        for node in self.matching(engine):
            if node.unschedulable != self.on:
                engine.apply(Write(cordoned(node, self.on), "cordoned" if self.on else "uncordoned"))


class Uncordon(Cordon, frozen=True):
    on: ClassVar[bool] = False


class Fail(NodeChange, frozen=True):
    """The nodes lose power or network: no warning, no budgets."""

    def begin(self, engine: Engine) -> None:
        from moorage.controllers.nodes.lifecycle import fail

        for node in self.matching(engine):
            engine.play(fail(engine.world, node))


class Restore(NodeChange, frozen=True):
    def begin(self, engine: Engine) -> None:
        from moorage.controllers.nodes.lifecycle import restore

        for node in self.matching(engine):
            engine.play(restore(engine.world, node))


class Taint(NodeChange, frozen=True):
    taint: str  # key=value:Effect adds or overwrites; key:Effect- and key- remove

    def __str__(self) -> str:
        return f"--taint {self.nodes} {self.taint}"

    def begin(self, engine: Engine) -> None:
        removing = self.taint.endswith("-")
        pair, colon, effect = self.taint.removesuffix("-").partition(":")
        key, _, value = pair.partition("=")
        if effect not in _EFFECTS and (colon or not removing):
            fix = f"write key=value:Effect with one of {', '.join(_EFFECTS)}; a trailing - removes the taint"
            raise self.refuse(f'"{effect}" is not a taint effect' if effect else "the taint has no effect", fix)
        self._check(engine, {}, {"taints": [{"key": key, "value": value, "effect": effect or _EFFECTS[0]}]})
        named = [taints.Taint(key, value, one) for one in ([effect] if effect else _EFFECTS)]
        add, remove = ([], named) if removing else (named, [])
        changed = [
            new for node in self.matching(engine) if (new := retainted(node, engine.now, add, remove)) is not node
        ]
        if removing and not changed:
            raise self.refuse("none of these nodes has that taint", "check its key and effect")
        for node in changed:
            engine.apply(Write(node, f"untainted {self.taint[:-1]}" if removing else f"tainted {self.taint}"))


class Label(NodeChange, frozen=True):
    label: str  # key=value adds or overwrites; key- removes

    def __str__(self) -> str:
        return f"--label {self.nodes} {self.label}"

    def begin(self, engine: Engine) -> None:
        key, equals, value = self.label.partition("=")
        if not (equals or key.endswith("-")):
            raise self.refuse("the label has no value", "write key=value, or key- to remove it")
        key = key if equals else key[:-1]
        self._check(engine, {"labels": {key: value}}, {})
        changed = [node for node in self.matching(engine) if node.labels.get(key) != (value if equals else None)]
        if not (equals or changed):
            raise self.refuse("none of these nodes has that label", "check its key")
        for node in changed:
            labels = node.labels | {key: value} if equals else {k: v for k, v in node.labels.items() if k != key}
            raw = node.raw | {"metadata": node.raw["metadata"] | {"labels": labels}}
            engine.apply(Write(revised(node, raw), f"labelled {self.label}" if equals else f"unlabelled {key}"))


class AddNodes(Change, frozen=True):
    """These nodes join at once, or those that `make` gives, or `count` more like the first node that `like` matches."""

    nodes: tuple[Object, ...] = ()
    like: str = ""
    count: int = 1
    text: str = ""  # as the user wrote it
    make: NodeMaker | None = None

    def __str__(self) -> str:
        return f"--add-nodes {self.text or (f'{self.count}x{self.like}' if self.like else len(self.nodes))}"

    def begin(self, engine: Engine) -> None:
        from moorage.engine.changes import joining

        nodes = self.make(engine.store.nodes()) if self.make else self.nodes
        if len(nodes) + self.count > joining.MOST_NODES:
            raise self.refuse("that is too many nodes", f"add at most {joining.MOST_NODES:,}")
        blueprints = [joining.blueprint_of_manifest(node) for node in nodes]
        if self.like:
            model = find_nodes(self, engine.store, self.like)[0]
            blueprints += [joining.blueprint_like(engine.store, model)] * self.count
        joining.enlist(engine)
        engine.play(joining.order(engine.world, blueprints, 0, str(self)))


class NodeGroup(Change, frozen=True):
    """Limits for the autoscaler. Without templates, `name` is a value of the well-known pool labels."""

    name: str
    minimum: int = 0
    maximum: int | None = None
    templates: NodeMaker | None = None

    def __str__(self) -> str:
        return f"--node-group {self.name}={self.minimum}:{'' if self.maximum is None else self.maximum}"

    def begin(self, engine: Engine) -> None:
        from moorage.engine.changes.joining import MOST_NODES

        if not 0 <= self.minimum <= (MOST_NODES if self.maximum is None else min(self.maximum, MOST_NODES)):
            raise self.refuse("the minimum is out of range", f"keep it from 0 to the maximum, at most {MOST_NODES:,}")
        if self.templates is None and all(node.pool != self.name for node in engine.store.nodes()):
            pools = ", ".join(sorted({node.pool for node in engine.store.nodes()} - {""})) or "none"
            fix = f"name one of the pools ({pools}), or add a template, as in {self.name}=0:5:8cpu,32Gi"
            raise self.refuse(f'no node is in a pool "{self.name}"', fix)
        templates = [node.raw for node in self.templates(engine.store.nodes())] if self.templates else []
        limits = {"minimum": self.minimum, "maximum": self.maximum, "templates": templates}
        engine.play(remember(engine.world, (NODE_GROUP, "", self.name), **limits))
