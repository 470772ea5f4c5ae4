"""Kubernetes quantities, exactly.

Resource lists count in thousandths (millicores, millibytes), which is as fine as the API server stores them.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct

RawQuantity: TypeAlias = str | int | float
Amounts: TypeAlias = dict[str, int]  # resource name -> thousandths
Style: TypeAlias = Literal["binary", "decimal", "exponent"]

_NANO = 10**9
_LARGEST = (2**63 - 1) * _NANO
_MOST_MILLI = _LARGEST // 10**6
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_FORM = re.compile(r"([+-]?)(\d{0,100})(?:\.(\d{0,100}))?([KMGTPE]i|[numkMGTPE]?|[eE][+-]?\d{1,3})", re.ASCII)


class Quantity(Struct, frozen=True, gc=False):
    """An amount, and the style it was written in, which sums and messages keep."""

    nanos: int
    style: Style = "decimal"

    @property
    def milli(self) -> int:
        return _away_from_zero(self.nanos, 10**6)

    @property
    def value(self) -> int:
        """In whole units, within 64 bits."""
        return _away_from_zero(max(min(self.nanos, _LARGEST), -_LARGEST), _NANO)

    def __gt__(self, other: "Quantity") -> bool:
        return self.nanos > other.nanos

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self.nanos + other.nanos, self.style if self.nanos else other.style)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + Quantity(-other.nanos, other.style)

    def __str__(self) -> str:
        """The canonical form."""
        if not self.nanos:
            return "0"
        if self.style == "binary" and abs(self.nanos) >= 1024 * _NANO and not self.nanos % _NANO:
            digits, step = self.nanos // _NANO, 0
            while not digits % 1024 and step < len(_BINARY) - 1:
                digits, step = digits // 1024, step + 1
            return f"{digits}{_BINARY[step]}"
        digits, power = self.nanos, -9
        while not digits % 1000 and (power < 18 or self.style == "exponent"):
            digits, power = digits // 1000, power + 3
        return f"{digits}e{power}" if self.style == "exponent" and power else f"{digits}{_DECIMAL_SUFFIX[power]}"


def _away_from_zero(number: int, divisor: int) -> int:
    return -(-number // divisor) if number > 0 else number // divisor


@lru_cache(maxsize=16384, typed=True)
def quantity(raw: RawQuantity) -> Quantity:
    """Raises ValueError for what the API server would not read."""
    found = _FORM.fullmatch(str(raw).strip())
    if not found or not found[0]:
        raise ValueError(f"{raw!r} is not a quantity")
    sign, whole, fraction, suffix = found.groups("")
    digits, power = int(whole + fraction or 0), 9 - len(fraction)
    style: Style
    if suffix in _DECIMAL:
        style, power = "decimal", power + _DECIMAL[suffix]
    elif suffix in _BINARY:
        style, digits = "binary", digits << 10 * _BINARY.index(suffix)
    else:
        style, power = "exponent", power + int(suffix[1:])
    nanos = digits * 10**power if power >= 0 else _away_from_zero(digits, 10**-power)
    if style == "binary":
        nanos = min(nanos, _LARGEST)
        style = "decimal" if nanos < _NANO else style
    return Quantity(-nanos if sign == "-" else nanos, style)


@lru_cache(maxsize=16384, typed=True)
def milli(raw: RawQuantity | None) -> int:
    return 0 if raw is None else max(min(quantity(raw).milli, _MOST_MILLI), -_MOST_MILLI)


def amounts(resources: Mapping[str, RawQuantity | None] | None) -> Amounts:
    return {name: milli(raw) for name, raw in resources.items()} if resources else {}


def in_scheduler_units(resources: Amounts) -> dict[str, int]:
    """Millicores of CPU; whole units, rounded up, of everything else."""
    return {name: amount if name == "cpu" else -(-amount // 1000) for name, amount in resources.items()}


def spell(resource: str, units: float) -> str:
    """An amount in scheduler units, as kubectl would print it."""
    if resource == "cpu":
        return str(Quantity(int(units) * 10**6))
    in_bytes = resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")
    return str(Quantity(int(units) * _NANO, "binary" if in_bytes and units % 1024 == 0 else "decimal"))
