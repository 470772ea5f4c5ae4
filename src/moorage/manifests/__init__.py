"""Files to objects, with origins."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from msgspec import json

from moorage.model.decoding import parse
from moorage.model.objects import Object


def read(sources: Iterable[Any], progress: Callable[[int, int], None] | None = None) -> list[Object]:
    found = []
    for source in [sources] if isinstance(sources, str | Path | dict) else sources:
        data = (
            b"" if isinstance(source, dict) else sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        )
        for raw in documents(data) if data else [source]:
            found += [parse(json.encode(item)) for item in raw.get("items", [raw])]
    return found


def documents(data: bytes) -> list[Any]:
    return [json.decode(data)] if data[:1] == b"{" else [d for d in yaml.load_all(data, yaml.CSafeLoader) if d]


def to_yaml(value: Any) -> str:
    return yaml.safe_dump(value)


def make_nodes(text: str) -> list[Object]:
    count, _, sizes = text.partition("x")
    cpu, memory = sizes.split(",")
    room = {"cpu": cpu.removesuffix("cpu"), "memory": memory, "pods": "110"}
    head = {"apiVersion": "v1", "kind": "Node", "status": {"allocatable": room, "capacity": room}}
    return [parse(head | {"metadata": {"name": f"node-{n + 1}"}}) for n in range(int(count))]
