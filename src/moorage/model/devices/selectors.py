"""A device as CEL selectors see it. Each expression runs once for each distinct description."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import Struct

from moorage.model.devices.slices import Device
from moorage.model.objects import RawObject

# The unqualified names of the attributes and capacities that someone reads; None for all.
Lens: TypeAlias = frozenset[str] | None

_WORD = re.compile(r"\w+")
_DOMAIN = r"device\s*\.\s*(?:attributes|capacity)\s*\[\s*\??\s*(?:\"[^\"\\]*\"|'[^'\\]*')\s*\]"
_PLAIN_READ = re.compile(rf"{_DOMAIN}\s*\.\s*\??\s*\w+\b(?!\s*\()|device\s*\.\s*(?:driver|allowMultipleAllocations)\b")
_TEXT = re.compile(r"\"([^\"\\]*)\"|'([^'\\]*)'")


class Description(Struct, frozen=True, gc=False, cache_hash=True):
    driver: str
    shareable: bool
    attributes: tuple[tuple[str, tuple[str, Any]], ...]  # qualified name, then type and value
    capacities: tuple[tuple[str, int], ...]


class Failure(Struct, frozen=True, gc=False):
    message: str
    unsure: bool = False  # it is we who cannot evaluate it


def lens_of(expressions: Iterable[str], attributes: Iterable[str]) -> Lens:
    names = {name.rpartition("/")[2] for name in attributes}
    for expression in expressions:
        if (words := _words_read(expression)) is None:
            return None
        names |= words
    return frozenset(names)


@lru_cache(maxsize=4096)
def _words_read(expression: str) -> frozenset[str] | None:
    """A superset of the names that it reads, if it reads the device only by naming single fields."""
    rest = _TEXT.sub("", _PLAIN_READ.sub("", expression))
    return None if "device" in _WORD.findall(rest) else frozenset(_WORD.findall(expression))


def _typed(raw: RawObject | None) -> tuple[str, Any]:
    kind, value = next(((kind, value) for kind, value in (raw or {}).items() if value is not None), ("", None))
    return kind, tuple(value) if isinstance(value, list) else value


@lru_cache(maxsize=256)
def fields_of(devices: tuple[Device, ...]) -> frozenset[str]:
    """As a lens names them."""
    names = {name for device in devices for name in (*device.attributes, *[one.name for one in device.capacities])}
    return frozenset(name.rpartition("/")[2] for name in names)


def described(device: Device, lens: Lens) -> Description:
    def seen(name: str) -> str:
        visible = lens is None or name.rpartition("/")[2] in lens
        return "" if not visible else name if "/" in name else f"{device.driver}/{name}"

    attributes = tuple([(full, _typed(raw)) for name, raw in device.attributes.items() if (full := seen(name))])
    capacities = tuple([(full, one.value.nanos) for one in device.capacities if (full := seen(one.name))])
    return Description(device.driver, device.shareable, attributes, capacities)


@lru_cache(maxsize=65536)
def selects(expression: str, device: Description) -> bool | Failure:
    from moorage.model.cel import CannotEvaluate, CelError, compile_cel, semver_value
    from moorage.model.cel.values import from_nanos

    def by_domain(entries: Iterable[tuple[str, Any]]) -> dict[str, dict[str, Any]]:
        # Upstream answers an unknown domain with an empty map.
        domains: dict[str, dict[str, Any]] = {a or b: {} for a, b in _TEXT.findall(expression) if "." in (a or b)}
        for name, value in entries:
            domain, _, own = name.partition("/")
            domains.setdefault(domain, {})[own] = value
        return domains

    try:
        attributes = ((name, semver_value(v) if kind == "version" else v) for name, (kind, v) in device.attributes)
        seen = {
            "driver": device.driver,
            "allowMultipleAllocations": device.shareable,
            "attributes": by_domain(attributes),
        }
        seen["capacity"] = by_domain((name, from_nanos(nanos)) for name, nanos in device.capacities)
        verdict = compile_cel(expression, ("device",)).evaluate({"device": seen})
    except (CelError, ValueError) as error:
        return Failure(f"CEL runtime error: {error}")
    except CannotEvaluate as error:
        return Failure(f"moorage cannot evaluate it: {error}", unsure=True)
    return verdict if isinstance(verdict, bool) else Failure("CEL runtime error: the result is not a boolean")
