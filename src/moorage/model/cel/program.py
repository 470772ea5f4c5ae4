"""One expression, ready to be evaluated any number of times."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from moorage.model.cel.errors import CannotEvaluate
from moorage.model.cel.syntax import Path, paths_read, tokens, translated

if TYPE_CHECKING:
    from cel_expr_python.cel import Expression

Outline: TypeAlias = dict[str, "Outline | None"]  # fields, down to those that are taken whole


class Program:
    def __init__(self, text: str, variables: tuple[str, ...]) -> None:
        self.text, self._variables, self._words = text, variables, tokens(text)
        self.reads = paths_read(self._words, variables)  # it sees only what lies at or below these paths
        self._outline = outline_of(self.reads)
        self._variants: dict[tuple[str, ...], Expression] = {}

    def evaluate(self, data: Mapping[str, Any]) -> Any:
        """A plain value. Raises CelError or CannotEvaluate."""
        # The runtime converts all that it is given, so it gets only what the expression can see.
        seen = self.part_read(data)
        expression = self._variant(tuple([name for name, value in seen.items() if value is None]))
        return _runtime().run(expression, seen)

    def part_read(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return within(self._outline, data)

    def is_optional(self) -> bool:
        """Whether its value is an optional, which cannot leave the runtime. Raises CannotEvaluate."""
        return bool(_runtime().is_optional(self._variant(())))

    def _variant(self, nulls: tuple[str, ...]) -> "Expression":
        if nulls not in self._variants:
            self._variants[nulls] = _runtime().compiled(translated(self._words, nulls), self._variables)
        return self._variants[nulls]


@lru_cache(maxsize=4096)
def compile_cel(text: str, variables: tuple[str, ...]) -> Program:
    """Never fails: whatever is wrong with the text shows when it is evaluated."""
    return Program(text, variables)


@lru_cache(maxsize=1)
def _runtime() -> Any:
    try:
        from moorage.model.cel import runtime
    except ImportError:
        raise CannotEvaluate("the CEL runtime, cel-expr-python, is not installed on this platform") from None
    return runtime


def outline_of(paths: Iterable[Path]) -> Outline:
    below: dict[str, list[Path]] = {}
    for first, *rest in sorted(paths):
        below.setdefault(first, []).append(tuple(rest))
    return {name: outline_of(rests) if all(rests) else None for name, rests in below.items()}


def within(outline: Outline, data: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `data` that the outline names."""
    part = {}
    for name, inner in outline.items():
        if name in data:
            value = data[name]
            part[name] = within(inner, value) if inner is not None and isinstance(value, dict) else value
    return part
