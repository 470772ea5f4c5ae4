"""Counts of pods by topology domain, kept up to date and never recounted.

Pods with equal rules, namespace and labels form a cohort. A tally counts the cohorts that some test picks. Cohorts and
tallies find each other through tags (a label, a namespace, a port, a term), so a bind bumps only the tallies that it
matches, and a new tally reads only the cohorts that it may match.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Protocol, cast

import numpy as np
from msgspec.structs import replace

from moorage.model.objects import Labels
from moorage.model.pod import Pod
from moorage.model.rules import PodTerm, Rules
from moorage.model.selectors import Requirement, Selector, SelectorIndex
from moorage.scheduler.arrays import Mask, Numbers, Rows
from moorage.store.world import NAMESPACE_LABEL

_TALLIED_CELLS = 20_000_000
_FEW_DOMAINS = 8


class Cohort:
    __slots__ = ("labels", "namespace", "rows", "rules", "tallies", "terminating", "terms")

    def __init__(self, rules: Rules, namespace: str, labels: Labels, terminating: bool) -> None:
        self.rules, self.namespace, self.labels, self.terminating = rules, namespace, labels, terminating
        self.terms = [
            term if term.namespaces or term.namespace_selector is not None else replace(term, namespaces=(namespace,))
            for term in rules.pod_terms
        ]
        self.rows: dict[int, int] = {}
        self.tallies: list[tuple[Tally, int]] = []

    def tags(self) -> set[Hashable]:
        ports = ((port.protocol, port.number) for port in self.rules.ports)
        return {None, self.namespace, *self.labels.items(), *self.terms, *ports}


def _reach(term: PodTerm) -> Selector:
    """For `terms_near`: the term's selector, and its namespaces as labels that no pod can have."""
    scope = term.namespace_selector
    if scope is None:
        scope = Selector((Requirement(NAMESPACE_LABEL, "In", term.namespaces),))
    elif term.namespaces:
        return term.selector
    return term.selector & Selector(tuple([replace(one, key=f" {one.key}") for one in scope.requirements]))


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

    def reached(self, mask: Mask) -> int:
        """How many domains these rows are in. Having none counts as one."""
        if self._members is None:
            return int(np.count_nonzero(np.bincount(self.codes[mask])))
        return sum(bool(np.count_nonzero(mask & members)) for members in self._members)


class Tally:
    __slots__ = ("cells", "counts", "domains", "test")

    def __init__(self, test: Test, domains: Domains) -> None:
        self.test, self.domains = test, domains
        self.counts: Numbers = np.zeros(domains.size)
        self.cells = cast("memoryview[float]", self.counts.data)

    def by_row(self) -> Numbers:
        """Each row's domain's count. Don't write to it."""
        return self.counts[1:] if self.domains.one_each else self.counts.take(self.domains.codes)

    def bump(self, row: int, amount: int) -> None:
        if code := self.domains.cells[row]:
            self.cells[code] += amount


class Census:
    def __init__(self) -> None:
        self.terms: SelectorIndex[PodTerm] = SelectorIndex()  # every affinity term that a placed pod has had
        self.version = 1  # moves when there is a new term, or tallies were dropped
        self._cohorts: dict[Hashable, Cohort] = {}
        self._tagged: dict[Hashable, list[Cohort]] = {}
        self._tallies: dict[tuple[Test, Domains], Tally] = {}
        self._waiting: dict[Hashable, list[Tally]] = {}  # by tag, for cohorts that are yet to come
        self._tallied: list[Cohort] = []
        self._cells = 0

    def count(self, pod: Pod, row: int, sign: int) -> None:
        key = pod.shape.rules, pod.namespace, pod.labels, pod.deleted is not None
        cohort = self._cohorts.get(key)
        if cohort is None:
            cohort = self._cohorts[key] = self._enrol(Cohort(*key))
        if number := cohort.rows.get(row, 0) + sign:
            cohort.rows[row] = number
        else:
            del cohort.rows[row]
        for tally, weight in cohort.tallies:
            tally.bump(row, weight * sign)

    def terms_near(self, labels: Labels, namespace: Labels) -> Iterable[PodTerm]:
        """At least those terms of placed pods that match a pod with these labels, in a namespace with those."""
        return self.terms.matching(labels | {f" {key}": value for key, value in namespace.items()})

    def _enrol(self, cohort: Cohort) -> Cohort:
        for term in dict.fromkeys(cohort.terms):
            if term not in self._tagged:
                self.terms.add(_reach(term), term)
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
            tally = self._tallies[test, domains] = Tally(test, domains)
            self._cells += domains.size + 200
            tags = min(test.anchors(), key=self._crowd, default=(None,))
            for cohort in dict.fromkeys(cohort for tag in tags for cohort in self._tagged.get(tag, ())):
                self._join(cohort, tally)
            for tag in tags:
                self._waiting.setdefault(tag, []).append(tally)
        return tally

    def _crowd(self, tags: Sequence[Hashable]) -> int:
        return sum(len(self._tagged.get(tag, ())) + len(self._waiting.get(tag, ())) for tag in tags)

    def make_room(self) -> None:
        """Call this only between pods: it may drop every tally."""
        if self._cells > _TALLIED_CELLS:
            self.drop_tallies()

    def drop_tallies(self) -> None:
        for cohort in self._tallied:
            cohort.tallies = []
        self._tallies, self._waiting, self._tallied, self._cells = {}, {}, [], 0
        self.version += 1

    def check(self, pods: Collection[Pod], row_of: Mapping[str, int]) -> None:
        for tally in self._tallies.values():
            recount = Tally(tally.test, tally.domains)
            for pod in pods:
                recount.bump(row_of[pod.node], tally.test.weigh(cohort_of(pod)))
            assert np.array_equal(tally.counts, recount.counts), tally.test

    def is_littered(self, pods: int) -> bool:
        """Whether most cohorts must be empty by now."""
        return len(self._cohorts) > 2 * pods + 4096
