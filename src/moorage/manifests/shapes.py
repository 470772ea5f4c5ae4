"""Nodes from a short description, such as `3x4cpu,16Gi`."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import cycle, islice
from string import ascii_lowercase

from msgspec import Struct, json

from moorage.model.decoding import parse
from moorage.model.errors import InputError, Problem
from moorage.model.node import Node
from moorage.model.objects import Object
from moorage.model.quantity import quantity
from moorage.model.rules import HOSTNAME, REGION, ZONE

_MOST_NODES = 100_000
_SHAPE = re.compile(r"(?:(\d{1,9})x)?(.+)", re.ASCII)
_FIX = (
    "write COUNTxCPU,MEMORY, as in 3x4cpu,16Gi; then, if wanted, 2gpu, 110pods, 3zones, label=value, key=value:Effect"
)
_UNITS = {"cpu": "cpu", "gpu": "nvidia.com/gpu", "pod": "pods", "zone": "zones", "disk": "ephemeral-storage"}
_AMOUNT = re.compile(rf"(\d[\w.]*?)({'|'.join(_UNITS)})s?", re.IGNORECASE)
_OF_A_ZONE = ("/zone", "/zone-id", "/region")  # storage drivers have keys of their own, which their volumes ask for


class NodeShape(Struct, frozen=True, eq=False):
    count: int
    zones: int  # 0 if it does not say
    room: dict[str, str]
    labels: dict[str, str]
    taints: list[dict[str, str]]

    def nodes(self, cluster: Iterable[Object], first: int = 1) -> list[Object]:
        """They go to their zones in turn, and are named node-1, node-2... from `first` on."""
        places = islice(cycle(self._places(cluster)), self.count)
        return [self._node(f"node-{number}", place) for number, place in enumerate(places, first)]

    def one_per_zone(self, cluster: Iterable[Object]) -> list[Object]:
        return [self._node("node-1", place) for place in self._places(cluster)]

    def _places(self, cluster: Iterable[Object]) -> list[dict[str, str]]:
        """For each of its zones, the labels that a node has by being there."""
        zoned = [obj for obj in cluster if isinstance(obj, Node) and obj.labels.get(ZONE)]
        ready = Counter(node.labels[ZONE] for node in zoned if node.ready)
        known: dict[str, dict[str, str]] = {}
        for node in zoned:
            place = {key: value for key, value in node.labels.items() if key.endswith(_OF_A_ZONE)}
            known.setdefault(node.labels[ZONE], {}).update(place)
        if ZONE in self.labels:
            zones = [self.labels[ZONE]]
        elif self.zones:
            invented = (f"zone-{letter}" for letter in ascii_lowercase)
            own = sorted(known, key=lambda zone: (zone not in ready, zone))
            zones = list(dict.fromkeys([*own, *invented]))[: self.zones]
        else:  # as a cloud balances a group
            zones = sorted(ready or known, key=lambda zone: (ready[zone], zone))
        region = next(({REGION: place[REGION]} for place in known.values() if REGION in place), {})
        return [known.get(zone) or region | {ZONE: zone} for zone in zones] or [{}]

    def _node(self, name: str, place: dict[str, str]) -> Object:
        labels = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"} | place | self.labels
        head = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
        status = {"capacity": self.room, "allocatable": self.room}
        return parse(json.encode(head | {"spec": {"taints": self.taints} if self.taints else {}, "status": status}))


def node_shape(text: str) -> NodeShape:
    found = _SHAPE.fullmatch(text.replace(" ", ""))
    room, labels, taints = {"pods": "110"}, {}, []
    for part in found[2].split(",") if found else ():
        if ":" in part:
            pair, _, effect = part.partition(":")
            key, _, value = pair.partition("=")
            taints.append({"key": key, "effect": effect} | ({"value": value} if value else {}))
        elif "=" in part:
            key, _, value = part.partition("=")
            labels[ZONE if key == "zone" else key] = value
        elif amount := _AMOUNT.fullmatch(part):
            room[_UNITS[amount[2].lower()]] = amount[1]
        elif part[-1:].isalpha() and "memory" not in room:
            room["memory"] = part
        else:
            raise _refusal(text, f'"{part}" has no unit')
    for size in room.values():
        try:
            quantity(size)
        except ValueError as error:
            raise _refusal(text, str(error)) from None
    if not found or not {"cpu", "memory"} <= room.keys():
        raise _refusal(text, "a node needs CPU and memory")
    count, zones = int(found[1] or 1), quantity(room.pop("zones", "0")).value
    if not 1 <= count <= _MOST_NODES or zones > 26:
        raise _refusal(text, f"there can be 1 to {_MOST_NODES:,} nodes in up to 26 zones")
    room.setdefault("ephemeral-storage", "100Gi")
    return NodeShape(count, zones, room, labels, taints)


def _refusal(text: str, problem: str) -> InputError:
    return InputError(Problem(subject=f'nodes "{text}"', problem=problem, fix=_FIX))
