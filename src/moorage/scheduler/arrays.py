"""Names for the arrays that have one entry for each node."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from moorage.model.node import Node

T = TypeVar("T", bound=Hashable)
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Rows: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
# Whole numbers in float64, which divides faster than int64. floor(a * 100 / b) is exact while b is below 2**46.
Numbers: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]

EXCLUDED = float("-inf")


class Interned(Generic[T]):
    """A column of few distinct values: judge each once, then fan out by code. Code 0 is None, for "absent"."""

    def __init__(self, extract: Callable[[Node], T | None], nodes: Sequence[Node]) -> None:
        self._extract = extract
        known: dict[T | None, int] = {None: 0}
        self.code_of = known
        self.codes: Rows = np.array([known.setdefault(extract(node), len(known)) for node in nodes], dtype=np.intp)

    def update(self, row: int, node: Node) -> None:
        self.codes[row] = self.code_of.setdefault(self._extract(node), len(self.code_of))

    def mask(self, test: Callable[[T | None], object]) -> Mask:
        return np.array([bool(test(value)) for value in self.code_of], dtype=bool).take(self.codes)

    def numbers(self, measure: Callable[[T | None], float]) -> Numbers:
        return np.array([measure(value) for value in self.code_of], dtype=float).take(self.codes)

    def among(self, values: Sequence[T]) -> Mask:
        codes = [self.code_of[value] for value in values if value in self.code_of]
        if len(codes) == 1:
            equal: Mask = self.codes == codes[0]
            return equal
        wanted = np.zeros(len(self.code_of), dtype=bool)
        wanted[codes] = True
        return wanted.take(self.codes)
