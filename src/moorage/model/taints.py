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
