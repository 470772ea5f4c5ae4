"""Quantities and versions. The runtime has no room for types of ours, so they travel as tagged, canonical bytes."""

import re
from functools import lru_cache
from typing import Any

from moorage.model.quantity import RawQuantity, quantity

_QUANTITY, _SEMVER = b"<quantity> ", b"<semver> "
_NANO = 10**9
_NUMBER, _WORD = r"(?:0|[1-9]\d{0,18})", r"[0-9A-Za-z-]+"
_VERSION = re.compile(rf"({_NUMBER}(?:\.{_NUMBER}){{2}}(?:-{_WORD}(?:\.{_WORD})*)?)(?:\+{_WORD}(?:\.{_WORD})*)?", re.A)
NO_OVERLOAD = "no such overload"


@lru_cache(maxsize=4096, typed=True)
def quantity_value(raw: RawQuantity) -> bytes:
    """Raises ValueError."""
    try:
        return from_nanos(quantity(raw).nanos)
    except ValueError:
        form = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"
        if re.match(form, str(raw)):
            raise ValueError("unable to parse quantity's suffix") from None
        raise ValueError(f"quantities must match the regular expression '{form}'") from None


def from_nanos(nanos: int) -> bytes:
    return b"%s%d" % (_QUANTITY, nanos)


def nanos_of(value: bytes | int) -> int:
    if isinstance(value, int):
        return value * _NANO
    return int(_untagged(value, _QUANTITY))


def is_integer(value: bytes) -> bool:
    whole, rest = divmod(nanos_of(value), _NANO)
    return not rest and -(2**63) <= whole < 2**63


def as_integer(value: bytes) -> int:
    if not is_integer(value):
        raise ValueError("cannot convert value to integer")
    return nanos_of(value) // _NANO


def semver_value(text: str, normalize: bool = False) -> bytes:
    """Raises ValueError. `normalize` forgives a leading v, leading zeros and a missing minor or patch."""
    if normalize:
        parts = [re.sub(r"^0+(?=\d)", "", part) for part in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3]) if len(parts) == 3 or parts[-1].isdigit() else text
    found = _VERSION.fullmatch(text)
    if not found or any(re.fullmatch(r"0\d+", word) for word in found[1].partition("-")[2].split(".")):
        raise ValueError("No Major.Minor.Patch elements found" if text.count(".") < 2 else f'invalid version "{text}"')
    return _SEMVER + found[1].encode()


def version_numbers(value: bytes) -> list[int]:
    return [int(part) for part in _untagged(value, _SEMVER).partition("-")[0].split(".")]


def compare(left: bytes, right: bytes) -> int:
    rank: Any = nanos_of if left.startswith(_QUANTITY) else _precedence
    one, other = rank(left), rank(right)
    return int(one > other) - int(one < other)


def _precedence(value: bytes) -> tuple[list[int], bool, list[tuple[bool, int, str]]]:
    early = _untagged(value, _SEMVER).partition("-")[2]
    words = [(False, int(word), "") if word.isdigit() else (True, 0, word) for word in early.split(".")]
    return version_numbers(value), not early, words


def _untagged(value: bytes, tag: bytes) -> str:
    if not value.startswith(tag):
        raise ValueError(NO_OVERLOAD)
    return value[len(tag) :].decode()
