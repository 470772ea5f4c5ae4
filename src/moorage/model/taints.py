"""Taints and tolerations."""

import re
from collections.abc import Iterable

from msgspec import Struct

from moorage.model.objects import RawObject

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Taint(Struct, frozen=True, gc=False):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"

    @property
    def repels(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")


UNSCHEDULABLE = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint, comparisons: bool = False) -> bool:
        """`comparisons` is the gate TaintTolerationComparisonOperators."""
        if (self.effect and self.effect != taint.effect) or (self.key and self.key != taint.key):
            return False
        if self.operator == "Equal":
            return self.value == taint.value
        if self.operator == "Exists":
            return True
        if not (comparisons and is_plain_integer(self.value) and is_plain_integer(taint.value)):
            return False
        difference = int(taint.value) - int(self.value)
        return difference > 0 if self.operator == "Gt" else self.operator == "Lt" and difference < 0


def is_plain_integer(text: str) -> bool:
    return bool(_PLAIN_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63


def tolerated(taint: Taint, by: Iterable[Toleration], comparisons: bool = False) -> bool:
    return any(toleration.tolerates(taint, comparisons) for toleration in by)


class TaintIndex:
    """Distinct taints, filed so that a toleration meets only those that it may name."""

    def __init__(self, taints: Iterable[Taint], comparisons: bool) -> None:
        self._comparisons = comparisons
        self._named: dict[tuple[str, ...], list[Taint]] = {}
        for taint in taints:
            for name in ((), (taint.key,), (taint.key, taint.value)):
                self._named.setdefault(name, []).append(taint)

    def with_key(self, key: str) -> list[Taint]:
        return self._named.get((key,), [])

    def tolerated(self, by: Iterable[Toleration]) -> set[Taint]:
        found = set()
        for one in by:
            name = () if not one.key else (one.key, one.value) if one.operator == "Equal" else (one.key,)
            found |= {taint for taint in self._named.get(name, ()) if one.tolerates(taint, self._comparisons)}
        return found


def taints_of(raw: Iterable[RawObject] | None) -> tuple[Taint, ...]:
    return tuple(Taint(t.get("key") or "", t.get("value") or "", t.get("effect") or "") for t in raw or ())


def tolerations_of(raw: Iterable[RawObject] | None) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            t.get("key") or "",
            t.get("operator") or "Equal",
            t.get("value") or "",
            t.get("effect") or "",
            t.get("tolerationSeconds"),
        )
        for t in raw or ()
    )
