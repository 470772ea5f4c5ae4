"""One expression, ready to be evaluated any number of times."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from moorage.model.cel.errors import CannotEvaluate, CelError
from moorage.model.cel.growth import BUDGET, MOST_BUILT, metered
from moorage.model.cel.syntax import EACH, Path, paths_read, tokens, translated

if TYPE_CHECKING:
    from cel_expr_python.cel import Activation, Expression

Outline: TypeAlias = dict[str, "Outline | None"]  # fields, down to those that are taken whole


class Sight:
    """Data that the runtime converts only once, however many programs read it. That costs more than most of them."""

    __slots__ = ("activation", "data", "nulls")

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.nulls = tuple([name for name, value in data.items() if value is None])
        self.activation: Activation | None = None


class Program:
    def __init__(self, text: str, variables: tuple[str, ...]) -> None:
        self.text, self._variables, self._words = text, variables, tokens(text)
        self.reads = paths_read(self._words, variables)  # it sees only what lies at or below these paths
        self._outline = outline_of(self.reads)
        self._variants: dict[tuple[str, ...], Expression] = {}

    def evaluate(self, data: dict[str, Any]) -> Any:
        """A plain value. Raises CelError or CannotEvaluate."""
        return self.run(Sight(self.part_read(data)))

    def part_read(self, data: dict[str, Any]) -> dict[str, Any]:
        """The runtime converts all that it is given, so it should get only this."""
        part: dict[str, Any] = within(self._outline, data)
        return part

    def run(self, sight: Sight) -> Any:
        """As `evaluate`. Programs that share a sight must have the same variables."""
        runtime, expression = _runtime(), self._variants.get(sight.nulls) or self._variant(sight.nulls)
        if sight.activation is None:
            sight.activation = runtime.activation(self._variables, sight.data)
        BUDGET.left = MOST_BUILT
        try:
            value = runtime.run(expression, sight.activation)
        except CelError:
            if BUDGET.left >= 0:
                raise
        else:
            if type(value) is not bool:  # a policy's next variable may double it
                BUDGET.left -= len(str(value))
            if BUDGET.left >= 0:
                return value
        raise CannotEvaluate(f"it builds more than {MOST_BUILT:,} characters' worth of values")

    def is_optional(self) -> bool:
        """Whether its value is an optional, which cannot leave the runtime. Raises CannotEvaluate."""
        return bool(_runtime().is_optional(self._variant(())))

    def _variant(self, nulls: tuple[str, ...]) -> "Expression":
        if nulls not in self._variants:
            self._variants[nulls] = _runtime().compiled(translated(metered(self._words), nulls), self._variables)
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


def within(outline: Outline | None, value: Any) -> Any:
    """The part of `value` that the outline names."""
    if outline is None:
        return value
    if EACH in outline:  # a loop over a map sees its keys, so that stays whole
        return [within(outline[EACH], item) for item in value] if type(value) is list else value
    if not isinstance(value, dict):
        return value
    part = {}
    for name, inner in outline.items():
        if name in value:
            part[name] = value[name] if inner is None else within(inner, value[name])
    return part
