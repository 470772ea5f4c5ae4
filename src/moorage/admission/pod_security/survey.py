"""Ask a pod and its containers about one setting, and word who is at fault."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from moorage.model.dotted import dig
from moorage.model.objects import RawObject

POD = None  # stands for the pod itself among the names of containers


def counted(noun: str, items: Iterable[str]) -> str:
    """`container "a"`, or `containers "a", "b"`."""
    items = list(items)
    return f"{noun}{'s' * (len(items) != 1)} {quoted(items)}"


def quoted(items: Iterable[str]) -> str:
    return ", ".join(f'"{item}"' for item in items)


def use(subjects: list[str], noun: str = "container") -> str:
    return f"{counted(noun, subjects)} {'uses' if len(subjects) == 1 else 'use'}"


class Culprits(dict[str | None, Any]):
    """Who has a bad setting, with its value."""

    def __str__(self) -> str:
        containers = [name for name in self if name is not POD]
        return " and ".join(["pod"] * (POD in self) + [counted("container", containers)] * bool(containers))

    @property
    def settings(self) -> list[Any]:
        return sorted({item for value in self.values() for item in (value if isinstance(value, list) else [value])})


class Survey(Struct):
    spec: RawObject
    annotations: Mapping[str, str]
    edition: int

    @property
    def containers(self) -> list[RawObject]:
        parts = ("initContainers", "containers", "ephemeralContainers")
        return [container for part in parts for container in self.spec.get(part) or ()]

    def where(self, setting: str, is_bad: Callable[[Any], object]) -> Culprits:
        """Those whose securityContext has the setting, with a bad value."""
        holders = [(POD, self.spec), *((one.get("name", ""), one) for one in self.containers)]
        values = ((name, dig(holder, f"securityContext.{setting}")) for name, holder in holders)
        return Culprits((name, value) for name, value in values if value is not None and is_bad(value))

    def lacking(self, setting: str, is_good: Callable[[Any], object] = lambda value: value is not None) -> Culprits:
        """The containers that need the setting. One on the pod serves them all."""
        path = f"securityContext.{setting}"
        containers = () if is_good(dig(self.spec, path)) else self.containers
        return Culprits((one.get("name", ""), None) for one in containers if not is_good(dig(one, path)))

    def having(self, find: Callable[[RawObject], list[str]]) -> Culprits:
        return Culprits((one.get("name", ""), found) for one in self.containers if (found := find(one)))
