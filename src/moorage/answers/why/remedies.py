"""A step that might remove one obstacle. Whether it does is for the replay to show."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from moorage.model.objects import Key, RawObject

Mutation: TypeAlias = Callable[[RawObject], object]


class Remedy(Struct):
    """The cost orders them: 1 is harmless, 5 takes something from others, 10 gives up what the pod was for."""

    cost: float
    summary: str
    topic: str = ""  # a later remedy on one topic supersedes an earlier one's words
    spec: Mutation | None = None  # of the pod spec, in whichever object it is written
    objects: tuple[tuple[Key, Mutation | None], ...] = ()  # None deletes
    labels: tuple[str, ...] = ()  # to take off a bare pod
    flag: str = ""  # for a drain
    nodes: tuple[str, int] | None = None  # so many more like this one


def on_object(cost: float, summary: str, key: Key, mutation: Mutation | None, topic: str = "") -> Remedy:
    return Remedy(cost, summary, topic, objects=((key, mutation),))


def part(raw: RawObject, *path: str) -> RawObject:
    """The nested map, made if need be."""
    for name in path:
        raw[name] = raw.get(name) or {}
        raw = raw[name]
    return raw
