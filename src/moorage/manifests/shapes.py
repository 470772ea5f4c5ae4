"""Nodes from a short description, such as `3x4cpu,16Gi`."""

import re

from msgspec import json

from moorage.model.decoding import parse
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object
from moorage.model.quantity import quantity
from moorage.model.rules import HOSTNAME, ZONE

_MOST_NODES = 100_000
_SHAPE = re.compile(r"(?:(\d{1,9})x)?(.+)", re.ASCII)
_FIX = (
    "write COUNTxCPU,MEMORY, as in 3x4cpu,16Gi; then, if wanted, 2gpu, 110pods, 3zones, label=value, key=value:Effect"
)
_UNITS = {"cpu": "cpu", "gpu": "nvidia.com/gpu", "pod": "pods", "zone": "zones", "disk": "ephemeral-storage"}
_AMOUNT = re.compile(rf"(\d[\w.]*?)({'|'.join(_UNITS)})s?", re.IGNORECASE)


def make_nodes(text: str, first: int = 1) -> list[Object]:
    """They are named node-1, node-2... from `first` on."""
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
    nodes = []
    for number in range(count):
        name = f"node-{first + number}"
        own = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        own |= {ZONE: f"zone-{chr(ord('a') + number % zones)}"} if zones else {}
        head = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": own | labels}}
        body = {"spec": {"taints": taints} if taints else {}, "status": {"capacity": room, "allocatable": room}}
        nodes.append(parse(json.encode(head | body)))
    return nodes


def _refusal(text: str, problem: str) -> InputError:
    return InputError(Problem(subject=f'nodes "{text}"', problem=problem, fix=_FIX))
