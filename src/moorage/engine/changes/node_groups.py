"""The groups that an autoscaler can grow: the pools that the nodes' labels show, and those given by a template."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from moorage.controllers.nodes.memos import NODE_GROUP
from moorage.engine.changes.joining import MOST_NODES, Blueprint, blueprint_like
from moorage.model.node import Node
from moorage.model.objects import RawObject
from moorage.model.rules import ZONE
from moorage.store import Store

_GROUP_LABEL = "moorage/node-group"


class Group(Struct, eq=False):
    name: str
    size: int
    minimum: int
    maximum: int | None
    blueprints: list[Blueprint]  # one for each zone

    @property
    def room(self) -> int:
        return MOST_NODES if self.maximum is None else self.maximum - self.size


def _group_of(node: Node) -> str:
    return node.labels.get(_GROUP_LABEL) or node.pool


def _labelled(template: RawObject, name: str) -> Blueprint:
    metadata = template["metadata"]
    return [
        template
        | {"metadata": {"name": metadata["name"], "labels": (metadata.get("labels") or {}) | {_GROUP_LABEL: name}}}
    ]


def groups_of(store: Store) -> Iterator[Group]:
    limits = {memo.name: memo.spec for memo in store.all(NODE_GROUP)}
    sizes = Counter(map(_group_of, store.nodes()))
    models: dict[str, dict[str, Node]] = {name: {} for name in limits}
    for node in sorted(store.nodes(), key=lambda node: not node.ready or node.unschedulable):
        if name := _group_of(node):
            models.setdefault(name, {}).setdefault(node.labels.get(ZONE, ""), node)
    for name, by_zone in models.items():
        given = limits.get(name, {})
        if given.get("templates"):
            blueprints = [_labelled(template, name) for template in given["templates"]]
        else:  # a zone that is down gives no new nodes either
            blueprints = [blueprint_like(store, node) for node in by_zone.values() if node.ready]
        yield Group(name, sizes[name], given.get("minimum", 0), given.get("maximum"), blueprints)
