"""Counts of pods by topology domain, kept up to date and never recounted.

Pods with equal rules, namespace and labels form a cohort. A tally counts the cohorts that some test picks. Cohorts and
tallies find each other through tags (a label, a namespace, a port, a term), so a bind bumps only the tallies that it
matches, and a new tally reads only the cohorts that it may match.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Protocol, TypeAlias, cast

import numpy as np
from msgspec.structs import replace

from moorage.model.objects import Labels
from moorage.model.pod import Pod
from moorage.model.rules import PodTerm, Rules
from moorage.model.selectors import Requirement, Selector, SelectorIndex
from moorage.scheduler.arrays import Column, Mask, Numbers, Rows
from moorage.store.world import NAMESPACE_LABEL

_TALLIED_CELLS = 20_000_000
_FEW_DOMAINS = 8
_SMALL_CROWD = 8
_CELLS_OF_A_TALLY = 200  # what one without an array costs


class Cohort:
    __slots__ = ("labels", "namespace", "rows", "rules", "tallies", "terminating", "terms")

    def __init__(self, rules: Rules, namespace: str, labels: Labels, terminating: bool) -> None:
        self.rules, self.namespace, self.labels, self.terminating = rules, namespace, labels, terminating
        self.terms = _anchored_terms(rules, namespace) if rules.pod_terms else ()
        self.rows: dict[int, int] = {}
        self.tallies: list[tuple[Tally, int]] = []

    def tags(self) -> Collection[Hashable]:
        tags: set[Hashable] = {None, self.namespace, *self.labels.items(), *self.terms}
        for family, spared in map(family_of, self.terms):
            tags.update([family, *[(family, label) for label in spared]])
        return tags.union([(port.protocol, port.number) for port in self.rules.ports]) if self.rules.ports else tags


@lru_cache(maxsize=4096)
def _anchored_terms(rules: Rules, namespace: str) -> Sequence[PodTerm]:
    return [
        term if term.namespaces or term.namespace_selector is not None else replace(term, namespaces=(namespace,))
        for term in rules.pod_terms
    ]


@lru_cache(maxsize=16384)
def family_of(term: PodTerm) -> tuple[PodTerm, tuple[tuple[str, str], ...]]:
    """The term without the values of one NotIn, and the labels that those spare.

    Where each tenant shuns all others, their terms have one family, so "all but mine" is the difference of two tallies.
    """
    requirements = list(term.selector.requirements)
    for index, one in enumerate(requirements):
        if one.operator == "NotIn" and one.values:
            requirements[index] = replace(one, values=())
            return replace(term, selector=Selector(tuple(requirements))), tuple((one.key, v) for v in one.values)
    return term, ()


def _reach(term: PodTerm) -> Selector:
    """For `terms_near`: the term's selector, and its namespaces as labels that no pod can have."""
    if term.namespace_selector is None:
        scope = [Requirement(f" {NAMESPACE_LABEL}", "In", term.namespaces)]
    else:
        scope = [] if term.namespaces else [replace(r, key=f" {r.key}") for r in term.namespace_selector.requirements]
    return Selector((*term.selector.requirements, *scope))


def cohort_of(pod: Pod) -> Cohort:
    """A loose one, to put to a `Test`."""
    return Cohort(pod.shape.rules, pod.namespace, pod.labels, pod.deleted is not None)


class Test(Hashable, Protocol):
    def weigh(self, cohort: Cohort) -> int:
        """How much each of its pods counts."""

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        """Lists of tags. A cohort that counts has a tag of each list."""


class Domains:
    """Which domain each row belongs to, and in which its pods count. Domain 0 is "none", and stays empty."""

    def __init__(self, codes: Rows, size: int, counted: Rows | None = None) -> None:
        self.codes, self.size = codes, size
        self.counted = codes if counted is None else counted
        self.cells = self.counted.data
        self.present = np.flatnonzero(np.bincount(self.counted, minlength=1)[1:]) + 1
        self.one_each = size == len(codes) + 1 and bool((codes == np.arange(1, size)).all())
        self._members = [codes == code for code in range(size)] if size <= _FEW_DOMAINS else None
        self.inhabited = int(np.count_nonzero(np.bincount(codes)))  # as `reached` counts them, by all rows

    def by_row(self, values: Column) -> Column:
        """Each row's domain's value. It may share their memory."""
        return values[1:] if self.one_each else values.take(self.codes)  # type: ignore[return-value]

    def reached(self, mask: Mask) -> int:
        """How many domains these rows are in. Having none counts as one."""
        if self._members is None:
            return int(np.count_nonzero(np.bincount(self.codes[mask])))
        return sum(bool(np.count_nonzero(mask & members)) for members in self._members)


class _Size:
    """Of all tallies together."""

    cells = 0


class Tally:
    __slots__ = ("_array", "_size", "domains", "held", "test")

    def __init__(self, test: Test, domains: Domains, size: _Size) -> None:
        self.test, self.domains, self._size = test, domains, size
        size.cells += _CELLS_OF_A_TALLY
        self.held: dict[int, int] = {}  # the counts that are not 0
        self._array: Numbers | None = None

    @property
    def counts(self) -> Numbers:
        """By domain. Don't write to it. Most tallies count a few pods among thousands of nodes, and keep no array."""
        counts = self._array
        if counts is None:
            counts = np.zeros(self.domains.size)
            for code, count in self.held.items():
                counts[code] = count
            if len(self.held) > _FEW_DOMAINS or len(counts) < _CELLS_OF_A_TALLY:
                self._array = counts
                self._size.cells += len(counts)
        return counts

    def add_to(self, sums: Numbers, weight: float) -> None:
        if len(self.held) > _FEW_DOMAINS:
            sums += self.counts * weight
        else:
            cells = cast("memoryview[float]", sums.data)
            for code, count in self.held.items():
                cells[code] += count * weight

    def bump(self, row: int, amount: int) -> None:
        if code := self.domains.cells[row]:
            count = self.held[code] = self.held.get(code, 0) + amount
            if not count:
                del self.held[code]
            if self._array is not None:
                self._array[code] = count


class Remainder:
    """One tally less another, which counts some of the same pods. `test` picks those that remain."""

    def __init__(self, test: Test, whole: Tally, part: Tally) -> None:
        self.test, self.domains, self._whole, self._part = test, whole.domains, whole, part

    @property
    def held(self) -> bool:
        return self._whole.held != self._part.held

    @property
    def counts(self) -> Numbers:
        counts = self._whole.counts.copy()
        self._part.add_to(counts, -1)
        return counts

    def add_to(self, sums: Numbers, weight: float) -> None:
        self._whole.add_to(sums, weight)
        self._part.add_to(sums, -weight)


Count: TypeAlias = Tally | Remainder


class Census:
    def __init__(self) -> None:
        self.terms: SelectorIndex[PodTerm] = SelectorIndex()  # the keys of `families`
        self.families: dict[PodTerm, list[PodTerm]] = {}  # every affinity term of a placed or nominated pod
        self.version = 1  # moves when there is a new term, or tallies were dropped
        self._cohorts: dict[Hashable, Cohort] = {}
        self._tagged: dict[Hashable, list[Cohort]] = {}
        self._tallies: dict[tuple[Test, Domains], Tally] = {}
        self._waiting: dict[Hashable, list[Tally]] = {}  # by tag, for cohorts that are yet to come
        self._tallied: list[Cohort] = []
        self._size = _Size()

    def meet(self, pod: Pod) -> Cohort:
        """Learn its terms, without counting it."""
        key = pod.shape.rules, pod.namespace, pod.labels, pod.deleted is not None
        cohort = self._cohorts.get(key)
        if cohort is None:
            cohort = self._cohorts[key] = self._enrol(Cohort(*key))
        return cohort

    def count(self, pod: Pod, row: int, sign: int) -> None:
        cohort = self.meet(pod)
        if number := cohort.rows.get(row, 0) + sign:
            cohort.rows[row] = number
        else:
            del cohort.rows[row]
        for tally, weight in cohort.tallies:
            tally.bump(row, weight * sign)

    def terms_near(self, labels: Labels, namespace: Labels) -> Iterable[PodTerm]:
        """At least those families of terms that match a pod with these labels, in a namespace with those."""
        return self.terms.matching(labels | {f" {key}": value for key, value in namespace.items()})

    def _enrol(self, cohort: Cohort) -> Cohort:
        for term in cohort.terms:
            if term not in self._tagged:
                self._tagged[term] = []
                family = family_of(term)[0]
                if family not in self.families:
                    self.terms.add(_reach(family), family)
                self.families.setdefault(family, []).append(term)
                self.version += 1
        candidates: dict[Tally, None] = {}
        for tag in cohort.tags():
            self._tagged.setdefault(tag, []).append(cohort)
            if tag in self._waiting:
                candidates.update(dict.fromkeys(self._waiting[tag]))
        for tally in candidates:
            self._join(cohort, tally)
        return cohort

    def _join(self, cohort: Cohort, tally: Tally) -> None:
        if weight := tally.test.weigh(cohort):
            if not cohort.tallies:
                self._tallied.append(cohort)
            cohort.tallies.append((tally, weight))
            for row, number in cohort.rows.items():
                tally.bump(row, weight * number)

    def tally(self, test: Test, domains: Domains) -> Tally:
        """It stays right for as long as `version` and the table's epoch stay."""
        tally = self._tallies.get((test, domains))
        if tally is None:
            tally = self._tallies[test, domains] = Tally(test, domains, self._size)
            tags = self._least_crowded(test.anchors())
            for cohort in {cohort: None for tag in tags for cohort in self._tagged.get(tag, ())}:
                self._join(cohort, tally)
            for tag in tags:
                self._waiting.setdefault(tag, []).append(tally)
        return tally

    def _least_crowded(self, choices: Iterable[Sequence[Hashable]]) -> Sequence[Hashable]:
        best: Sequence[Hashable] = (None,)
        least = np.inf
        for tags in choices:
            crowd = 0
            for tag in tags:
                crowd += len(self._tagged.get(tag, ())) + len(self._waiting.get(tag, ()))
            if crowd < least:
                best, least = tags, crowd
                if crowd <= _SMALL_CROWD:
                    break
        return best

    def make_room(self) -> None:
        """Call this only between pods: it may drop every tally."""
        if self._size.cells > _TALLIED_CELLS:
            self.drop_tallies()

    def drop_tallies(self) -> None:
        for cohort in self._tallied:
            cohort.tallies = []
        self._tallies, self._waiting, self._tallied, self._size = {}, {}, [], _Size()
        self.version += 1

    def check(self, pods: Collection[Pod], row_of: Mapping[str, int]) -> None:
        for tally in self._tallies.values():
            recount = Tally(tally.test, tally.domains, _Size())
            for pod in pods:
                recount.bump(row_of[pod.node], tally.test.weigh(cohort_of(pod)))
            assert tally.held == recount.held and np.array_equal(tally.counts, recount.counts), tally.test

    def is_littered(self, pods: int) -> bool:
        """Whether most cohorts must be empty by now."""
        return len(self._cohorts) > 2 * pods + 4096
