"""What a claim asks for. Claims with equal specs share one Wish."""

from functools import lru_cache

from msgspec import Struct, json

from moorage.model.devices.capacity import Portion, portion_of
from moorage.model.devices.classes import expressions
from moorage.model.objects import RawObject
from moorage.model.taints import Toleration, tolerations_of

MOST_CHOICES = 8


class Request(Struct, eq=False, gc=False):
    """An `exactly` request, or one entry of a `firstAvailable` list."""

    name: str  # as results name it: `gpu`, or `gpu/large`
    points: int  # what it adds to a node's score; 0 unless it is an entry of a list
    class_name: str
    selectors: tuple[str, ...]
    count: int | None  # None asks for all
    admin: bool
    tolerations: tuple[Toleration, ...]
    capacity: Portion
    raw: RawObject

    @property
    def parent(self) -> str:
        return self.name.partition("/")[0]

    @property
    def own_name(self) -> str:
        return self.name.rpartition("/")[2]

    def is_among(self, names: tuple[str, ...]) -> bool:
        """Whether a constraint or a configuration for these requests covers it."""
        return not names or self.name in names or self.parent in names


class Constraint(Struct, frozen=True, gc=False):
    attribute: str
    distinct: bool
    requests: tuple[str, ...]

    def __str__(self) -> str:
        return f"{'distinctAttribute' if self.distinct else 'matchAttribute'} {self.attribute}"


class Wish(Struct, eq=False, gc=False):
    requests: tuple[tuple[Request, ...], ...]  # for each request, its choices in order of preference
    constraints: tuple[Constraint, ...]
    config: list[RawObject]


def _request(name: str, points: int, raw: RawObject) -> Request:
    get = raw.get
    return Request(
        name,
        points,
        get("deviceClassName") or "",
        expressions(get("selectors")),
        None if get("allocationMode") == "All" else get("count") or 1,
        bool(get("adminAccess")),
        tolerations_of(get("tolerations")),
        portion_of((get("capacity") or {}).get("requests")),
        raw,
    )


def _choices(raw: RawObject) -> tuple[Request, ...]:
    name = raw.get("name") or ""
    if not raw.get("firstAvailable"):
        return (_request(name, 0, raw.get("exactly") or raw),)  # v1beta1 has no `exactly`
    listed = enumerate(raw["firstAvailable"])
    return tuple(_request(f"{name}/{choice.get('name')}", MOST_CHOICES - rank, choice) for rank, choice in listed)


def _constraint(raw: RawObject) -> Constraint:
    distinct = raw.get("distinctAttribute")
    return Constraint(distinct or raw.get("matchAttribute") or "", bool(distinct), tuple(raw.get("requests") or ()))


def wish_of(spec: RawObject) -> Wish:
    return _interned(json.encode(spec.get("devices")))


@lru_cache(maxsize=16384)
def _interned(data: bytes) -> Wish:
    get = (json.decode(data) or {}).get
    constraints = tuple(map(_constraint, get("constraints") or ()))
    return Wish(tuple(map(_choices, get("requests") or ())), constraints, get("config") or [])
