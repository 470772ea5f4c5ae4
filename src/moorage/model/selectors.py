"""Label selectors and node selectors, and an index that finds the selectors which match a label set."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from msgspec import Struct

from moorage.model.objects import RawObject

T = TypeVar("T")
NAME_FIELD = "metadata.name"
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(Struct, frozen=True, gc=False, order=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Judge the label's value, which is None if it is absent."""
        operator = self.operator
        if operator == "In":
            return value in self.values
        if operator == "NotIn":
            return value not in self.values
        if operator == "Exists":
            return value is not None
        if operator == "DoesNotExist":
            return value is None
        if value is None or len(self.values) != 1 or not all(map(_INTEGER.fullmatch, (value, self.values[0]))):
            return False
        return int(value) > int(self.values[0]) if operator == "Gt" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            return f"{self.key}{_SIGNS.get(self.operator, self.operator)}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
_OPERATORS = {sign: name for name, sign in _SIGNS.items()} | {"==": "In", "in": "In", "notin": "NotIn"}


class Selector(Struct, frozen=True, gc=False, cache_hash=True):
    """Requirements that must all hold. Without any, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - a generator would double the cost of this hot call
            if not requirement.accepts(labels.get(requirement.key)):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(tuple(sorted({*self.requirements, *other.requirements})))

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))

    @property
    def anchors(self) -> list[list[tuple[str, str]]]:
        """For each `In` requirement, the labels of which every match has one."""
        return [[(r.key, value) for value in r.values] for r in self.requirements if r.operator == "In"]


EVERYTHING = Selector()
NOTHING = Selector((Requirement("", "In"),))


def _requirements(raw: Iterable[RawObject] | None) -> list[Requirement]:
    return [
        Requirement(r.get("key") or "", r.get("operator") or "", tuple(dict.fromkeys(r.get("values") or ())))
        for r in raw or ()
    ]


def equal_to(labels: Mapping[str, str] | None) -> Selector:
    if not labels:
        return EVERYTHING
    return Selector(tuple([Requirement(key, "In", (labels[key] or "",)) for key in sorted(labels)]))


def label_selector(raw: RawObject | None) -> Selector:
    """As in the API: null matches nothing and {} matches everything."""
    if raw is None:
        return NOTHING
    exact = equal_to(raw.get("matchLabels"))
    return exact & Selector(tuple(_requirements(raw["matchExpressions"]))) if raw.get("matchExpressions") else exact


_KEY, _VALUE = r"([\w./-]+)", r"[\w.-]*"
_CLAUSE = re.compile(
    rf"\s*(?:!\s*{_KEY}|{_KEY}(?:\s*(==|!=|=|>|<)\s*({_VALUE})|\s+(in|notin)\s*\(([\w.,\s-]*)\))?)\s*(,|\Z)", re.ASCII
)


def parse_selector(text: str) -> Selector:
    """Read kubectl's `-l` syntax. Raises ValueError."""
    found, position, more = [], 0, bool(text.strip())
    text = " ".join(text.split())
    while more:
        clause = _CLAUSE.match(text, position)
        if not clause:
            raise ValueError(f'unable to parse requirement: "{text[position:]}"')
        absent, key, sign, value, word, values, comma = clause.groups()
        if absent:
            found.append(Requirement(absent, "DoesNotExist"))
        elif sign:
            found.append(Requirement(key, _OPERATORS[sign], (value,)))
        elif word:
            found.append(Requirement(key, _OPERATORS[word], tuple(item.strip() for item in values.split(","))))
        else:
            found.append(Requirement(key, "Exists"))
        position, more = clause.end(), bool(comma)
    return Selector(tuple(found))


class NodeTerm(Struct, frozen=True, gc=False, cache_hash=True):
    """One of a node selector's alternatives."""

    labels: Selector
    names: Selector = EVERYTHING  # matchFields

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return self.labels.matches(labels) and self.names.matches({NAME_FIELD: name})

    def __str__(self) -> str:
        return ",".join(part for part in (str(self.labels), str(self.names)) if part)


def node_term(raw: RawObject | None) -> NodeTerm:
    labels, names = (_requirements((raw or {}).get(part)) for part in ("matchExpressions", "matchFields"))
    return NodeTerm(Selector(tuple(labels)), Selector(tuple(names))) if labels or names else NodeTerm(NOTHING)


def node_terms(raw: RawObject | None) -> tuple[NodeTerm, ...] | None:
    """A NodeSelector, of whose terms one must match; None if there is none."""
    return None if raw is None else tuple(map(node_term, raw.get("nodeSelectorTerms") or ()))


class SelectorIndex(Generic[T]):
    """Finds the values whose selector matches a label set, without trying every selector."""

    def __init__(self, entries: Iterable[tuple[Selector, T]] = ()) -> None:
        self._anchored: dict[tuple[str, str], list[tuple[Selector, T]]] = {}
        self._loose: list[tuple[Selector, T]] = []
        for selector, value in entries:
            self.add(selector, value)

    def add(self, selector: Selector, value: T) -> None:
        anchors = selector.anchors
        if not anchors:
            self._loose.append((selector, value))
            return
        # File it under its least crowded label: `part-of=shop` may be common to thousands.
        for label in min(anchors, key=self._crowd) if anchors[1:] else anchors[0]:
            self._anchored.setdefault(label, []).append((selector, value))

    def _crowd(self, labels: list[tuple[str, str]]) -> int:
        return sum([len(self._anchored.get(one, ())) for one in labels])

    def matching(self, labels: Mapping[str, str]) -> Iterator[T]:
        for entries in (self._loose, *filter(None, map(self._anchored.get, labels.items()))):
            for selector, value in entries:
                if selector.matches(labels):
                    yield value
