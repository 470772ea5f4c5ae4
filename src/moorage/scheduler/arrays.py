"""The arrays that have one entry for each node, and arithmetic that serves them and single entries alike."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from msgspec import Struct

from moorage.model.objects import Object
from moorage.model.selectors import Requirement

T = TypeVar("T", bound=Hashable)
Column = TypeVar("Column", bound="np.ndarray[Any, Any]")
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Rows: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
# Whole numbers in float64, which divides faster than int64. Percentages of b are exact while b is below 2**44.
Numbers: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]

EXCLUDED = float("-inf")


class Arithmetic(Struct):
    """What differs between numbers and arrays. For arrays, all but `sqrt` and `pick` overwrite their first argument."""

    floor: Callable[[Any], Any]
    ceil: Callable[[Any], Any]
    size: Callable[[Any], Any]
    at_most: Callable[[Any, float], Any]
    sqrt: Callable[[Any], Any]
    pick: Callable[[Any, Any], Any]
    # NumPy takes as long to convert a Python number as to add a thousand, so it gets these as arrays.
    two: Any
    minus_half: Any
    minus_25: Any
    minus_50: Any
    # A quotient is off by half a bit at most. With these, a whole percentage stays whole as it is rounded up, or down.
    under_100: Any
    over_100: Any


@lru_cache(maxsize=16)
def _filled(length: int, value: float) -> Any:
    """NumPy's minimum is three times as fast against an array as against a number."""
    return np.full(length, value)


def row_sums(matrix: Numbers | Mask) -> Numbers:
    """Several times as fast as `sum` along short rows."""
    sums: Numbers = matrix.astype(float, copy=False).dot(_filled(matrix.shape[1], 1.0))
    return sums


_CONSTANTS = 2.0, -0.5, -25.0, -50.0, math.nextafter(100, 0), math.nextafter(100, 200)
ONE_ROW = Arithmetic(math.floor, math.ceil, abs, min, math.sqrt, lambda table, index: table[int(index)], *_CONSTANTS)
ALL_ROWS = Arithmetic(
    lambda values: np.floor(values, values),
    lambda values: np.ceil(values, values),
    lambda values: np.abs(values, values),
    lambda values, most: np.minimum(values, _filled(len(values), most), out=values),
    np.sqrt,
    lambda table, index: table.take(index.astype(np.intp)),
    *map(np.array, _CONSTANTS),
)


class Interned(Generic[T]):
    """A column of few distinct values: judge each once, then fan out by code. Code 0 is None, for "absent"."""

    def __init__(self, extract: Callable[[Any], T | None], objects: Sequence[Object]) -> None:
        self._extract = extract
        known: dict[T | None, int] = {None: 0}
        self.code_of = known
        self.codes: Rows = np.array([known.setdefault(extract(obj), len(known)) for obj in objects], dtype=np.intp)

    def update(self, row: int, obj: Object) -> None:
        self.codes[row] = self.code_of.setdefault(self._extract(obj), len(self.code_of))

    def mask(self, test: Callable[[T | None], object]) -> Mask:
        return np.array([bool(test(value)) for value in self.code_of], dtype=bool).take(self.codes)

    def accepted(self: "Interned[str]", requirement: Requirement) -> Mask:
        """For a column of a label's values."""
        if requirement.operator == "In":  # hostnames are too many to judge one by one
            return self.among(requirement.values)
        if requirement.operator == "NotIn":
            return ~self.among(requirement.values)
        if requirement.operator in ("Exists", "DoesNotExist"):
            return self.codes > 0 if requirement.operator == "Exists" else self.codes < 1
        return self.mask(requirement.accepts)

    def among(self, values: Sequence[T]) -> Mask:
        codes = [self.code_of[value] for value in values if value in self.code_of]
        if len(codes) == 1:
            equal: Mask = self.codes == codes[0]
            return equal
        wanted = np.zeros(len(self.code_of), dtype=bool)
        wanted[codes] = True
        return wanted.take(self.codes)
