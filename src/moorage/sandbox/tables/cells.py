"""The kinds of cell that tables are made of."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import Struct

from moorage.model.dotted import dig
from moorage.model.objects import RawObject
from moorage.model.selectors import label_selector
from moorage.model.timestamps import seconds

Cell: TypeAlias = Callable[[RawObject, float], Any]  # from an object and the time
NONE = "<none>"
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_LETTERS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
# Below each length of time, the units that it is told in.
_PRECISION = (
    (2 * _MINUTE, (1,)),
    (10 * _MINUTE, (_MINUTE, 1)),
    (3 * _HOUR, (_MINUTE,)),
    (8 * _HOUR, (_HOUR, _MINUTE)),
    (2 * _DAY, (_HOUR,)),
    (8 * _DAY, (_DAY, _HOUR)),
    (2 * _YEAR, (_DAY,)),
    (8 * _YEAR, (_YEAR, _DAY)),
)
_moment = lru_cache(maxsize=4096)(seconds)


class Column(Struct, frozen=True):
    name: str
    cell: Cell
    type: str = "string"
    priority: int = 0  # 1 shows only with -o wide


@lru_cache(maxsize=4096)
def span(length: int) -> str:
    if length < 0:
        return "<invalid>" if length < -1 else "0s"
    unit, *finer = next((units for limit, units in _PRECISION if length < limit), (_YEAR,))
    rest = length % unit // finer[0] if finer else 0
    return f"{length // unit}{_LETTERS[unit]}" + (f"{rest}{_LETTERS[finer[0]]}" if rest else "")


def since(text: str | None, now: float, default: str = "<unknown>") -> str:
    return span(int(now - _moment(text))) if text else default


def at(path: str, default: Any = "") -> Cell:
    return lambda raw, _: dig(raw, path, default)


def made(function: Callable[[Any], Any], path: str = "") -> Cell:
    """`function` of the object, or of what is at `path`, which may be None."""
    return lambda raw, _: function(dig(raw, path) if path else raw)


def count(*paths: str) -> Cell:
    return lambda raw, _: sum(len(dig(raw, path, ())) for path in paths)


def each(path: str, part: str = "", default: str = "", separator: str = ",") -> Cell:
    return lambda raw, _: separator.join(str(dig(i, part, "") if part else i) for i in dig(raw, path, ())) or default


def age(path: str, default: str = "<unknown>") -> Cell:
    return lambda raw, now: since(dig(raw, path), now, default)


def ratio(numerator: str, denominator: str) -> Cell:
    return lambda raw, _: f"{dig(raw, numerator, 0)}/{dig(raw, denominator, 0)}"


def labels(pairs: RawObject | None) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted((pairs or {}).items())) or NONE


def selector(raw: RawObject | None) -> str:
    return (raw and str(label_selector(raw))) or NONE


def some(words: Iterable[str], default: str = NONE) -> str:
    """The first three, and how many more there are."""
    listed = list(words)
    return (",".join(listed[:3]) or default) + (f" + {len(listed) - 3} more..." if len(listed) > 3 else "")


def conditions(raw: RawObject) -> dict[str, RawObject]:
    return {condition.get("type"): condition for condition in dig(raw, "status.conditions", ())}


def true_conditions(raw: RawObject) -> set[str]:
    return {name for name, condition in conditions(raw).items() if condition.get("status") == "True"}


NAME = Column("Name", at("metadata.name"))
AGE = Column("Age", age("metadata.creationTimestamp"))
