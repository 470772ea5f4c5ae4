"""Affinity and anti-affinity between pods: the pod's own terms, and those of placed pods that match it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from moorage.model.objects import Key, Labels, RawObject
from moorage.model.pod import Pod
from moorage.model.rules import PodTerm
from moorage.model.selectors import Requirement, Selector
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.census import Cohort, Count, Domains, Remainder, Tally, Test, cohort_of, family_of
from moorage.scheduler.plugin import MAX_SCORE, Context, Detail, Feasible, Plugin, Refused, Rule
from moorage.scheduler.plugins.neighbours import are_empty, by_label, counted_pods, listed, seen, shift
from moorage.scheduler.view import View
from moorage.store import BY_LABEL, Store, World
from moorage.store.world import NAMESPACE_LABEL

_BARRED = "node(s) didn't satisfy existing pods anti-affinity rules"
_FEW_TERMS = 8


class _Namespaces(dict[str, Labels]):
    """Their labels. A new one is made whenever a Namespace changes, so that tests which hold it differ too."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    world: World

    def __init__(self, _: Store) -> None:
        super().__init__()

    def __missing__(self, name: str) -> Labels:
        labels = self[name] = self.world.namespace_labels(name)
        return labels

    def having(self, label: tuple[str, str]) -> list[str]:
        if label[0] == NAMESPACE_LABEL:
            return [label[1]]
        return [obj.name for obj in self.world.store.lookup("Namespace", BY_LABEL, label)]

    def match(self, term: PodTerm, cohort: Cohort, own: bool = False) -> bool:
        scope = term.namespace_selector
        # Upstream also tries the selector of a pod's own term on no labels at all, which NotIn passes.
        inside = cohort.namespace in term.namespaces or (
            scope is not None and (scope.matches(self[cohort.namespace]) or (own and scope.matches({})))
        )
        return inside and term.selector.matches(cohort.labels)


class _Matching(Struct, frozen=True, cache_hash=True):
    """The pods that match all of these terms of the incoming pod."""

    terms: tuple[PodTerm, ...]
    namespaces: _Namespaces

    def weigh(self, cohort: Cohort) -> int:
        return all(self.namespaces.match(term, cohort, own=True) for term in self.terms)

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        for term in self.terms:
            yield from term.selector.anchors
            if term.namespace_selector is None:
                yield term.namespaces
            else:
                for labels in term.namespace_selector.anchors:
                    yield [*term.namespaces, *(name for label in labels for name in self.namespaces.having(label))]


class _Holding(Struct, frozen=True):
    term: PodTerm

    def weigh(self, cohort: Cohort) -> int:
        return cohort.terms.count(self.term)

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        return [[self.term]]


class _HoldingKin(Struct, frozen=True):
    """Counts a pod's terms of one family: those that spare a label, or those that don't."""

    family: PodTerm
    label: tuple[str, str] | None
    sparing: bool

    def weigh(self, cohort: Cohort) -> int:
        kin = map(family_of, cohort.terms)
        return sum(family == self.family and (self.label in spared) == self.sparing for family, spared in kin)

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        return [[(self.family, self.label) if self.sparing else self.family]]


class _PodAffinity(Rule):
    def __init__(self, context: Context, pod: Pod, hard_weight: int, own_preferences_only: bool) -> None:
        self._table = context.table
        me = self._me = cohort_of(pod)
        namespaces = self._namespaces = context.store.derived(_Namespaces, "Namespace")
        namespaces.world = context.world
        near = self._table.census.terms_near(pod.labels, namespaces[pod.namespace])
        theirs: list[PodTerm] = []
        self._large: set[PodTerm] = set()  # families that stand for their many members
        for family in near:
            if namespaces.match(family, me):
                members = list(islice(self._members(family), _FEW_TERMS + 1))
                if len(members) > _FEW_TERMS:
                    self._large.add(family)
                    members = [family]
                theirs += members

        wanted = tuple(term for term in me.terms if term.weight is None and not term.repels)
        company = _Matching(wanted, namespaces)
        self._near = {term: self._tally(company, term) for term in wanted}
        self._may_be_first = bool(wanted) and bool(company.weigh(me))
        shunned = [term for term in me.terms if term.weight is None and term.repels]
        self._apart = {term: self._matching(term) for term in shunned}
        barring = {t: self._holding(t) for t in theirs if t.weight is None and t.repels}
        # Where each tenant shuns all others, their terms are asked together, by topology.
        self._barred: dict[Hashable, dict[PodTerm, Count]] = {}
        many = len(barring) > _FEW_TERMS or not self._large.isdisjoint(barring)
        for term, tally in barring.items():
            self._barred.setdefault(term.topology_key if many else term, {})[term] = tally

        self._weighted = [(_signed(term, 0), self._matching(term)) for term in me.terms if term.weight]
        if self._weighted or not own_preferences_only:
            weights = ((_signed(term, hard_weight), term) for term in theirs)
            self._weighted += [(weight, self._holding(term)) for weight, term in weights if weight]

        counting = [*self._apart.values(), *barring.values()]
        self._tallies = counting + [tally for _, tally in self._weighted]
        self.filters, self.scores = bool(wanted or counting), bool(self._weighted)
        self.helped_by_pods = bool(wanted)
        self.local = not wanted and all(tally.domains.one_each for tally in counting)

    def _tally(self, test: Test, term: PodTerm) -> Tally:
        return self._table.census.tally(test, by_label(self._table, term.topology_key))

    def _members(self, family: PodTerm) -> Iterator[PodTerm]:
        """Those that match this pod, as their family does."""
        members = self._table.census.families[family]
        return (term for term in members if term is family or term.selector.matches(self._me.labels))

    def _matching(self, term: PodTerm) -> Count:
        """The pods that a term of this pod matches."""
        test, (family, spared) = _Matching((term,), self._namespaces), family_of(term)
        if not spared:
            return self._tally(test, term)
        having = Requirement(spared[0][0], "In", tuple(value for _, value in spared))
        rest = replace(family, selector=Selector((having, *family.selector.requirements)))
        return Remainder(test, *(self._tally(_Matching((one,), self._namespaces), term) for one in (family, rest)))

    def _holding(self, term: PodTerm) -> Count:
        """The pods that have this term, or a term of this large family that matches this pod."""
        if term not in self._large:
            return self._tally(_Holding(term), term)
        census = self._table.census
        key = next(key for member in census.families[term] for key, _ in family_of(member)[1])
        label = (key, self._me.labels[key]) if key in self._me.labels else None
        whole, sparing = _HoldingKin(term, None, False), _HoldingKin(term, label, True)
        barring = _HoldingKin(term, label, False)
        return Remainder(barring, self._tally(whole, term), self._tally(sparing, term))

    def is_idle(self) -> bool:
        return not self._near and are_empty(self._tallies)

    def is_skipped(self) -> bool:
        return not (self._near or self._apart) and all(are_empty(some.values()) for some in self._barred.values())

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        if view.nominees is not None and self.is_skipped():
            return
        if self._near:
            alone: Mask | np.bool_ = np.False_
            if self._may_be_first:  # the first of a group that attracts itself may go anywhere
                matches = [t.counts.sum() + (shift(view, t) if view.hypothetical else 0) for t in self._near.values()]
                alone = np.sum(matches, axis=0) == 0
            for term, tally in self._near.items():
                lonely = (view.pick(tally.domains.codes) == 0) | ((seen(view, tally) <= 0) & ~alone)
                yield Refused("node(s) didn't match pod affinity rules", lonely, False, term)
        for term, count in self._apart.items():
            if count.held or view.hypothetical:
                yield Refused("node(s) didn't match pod anti-affinity rules", seen(view, count) > 0, True, term)
        for tallies in self._barred.values():
            if view.hypothetical or not are_empty(tallies.values()):
                yield Refused(_BARRED, seen(view, *tallies.values()) > 0, True, tallies)

    def explain(self, refused: Refused, row: int) -> Detail:
        if refused.event == _BARRED:
            return self._explain_bar(refused.subject, row)
        term: PodTerm = refused.subject
        key, wanted = term.topology_key, str(term.selector) or "any labels"
        if not term.repels:
            if key not in self._table.nodes[row].labels:
                return Detail(f"pod affinity needs the node label {key}")
            return Detail(f"pod affinity needs a pod with {wanted} in the same {key}")
        holders = counted_pods(self._table, self._apart[term], row)
        return Detail(f"the pod's anti-affinity to {wanted} by {key} meets {_who(holders)}", holders)

    def _explain_bar(self, barring: Iterable[PodTerm], row: int) -> Detail:
        terms = [term for one in barring for term in (self._members(one) if one in self._large else [one])]
        tallies = {term: self._tally(_Holding(term), term) for term in terms}
        coming = {term for pod in self._table.nominees.get(row, {}).values() for term in cohort_of(pod).terms}
        term = max(tallies, key=lambda term: (tallies[term].domains.cells[row] in tallies[term].held, term in coming))
        holders, wanted = counted_pods(self._table, tallies[term], row), str(term.selector) or "any labels"
        text = f"the anti-affinity of {_who(holders)} keeps pods with {wanted} out of its {term.topology_key}"
        return Detail(text, holders, term)

    def score(self, feasible: Feasible) -> Numbers | float:
        by_domains: dict[Domains, Numbers] = {}
        for weight, tally in self._weighted:
            if tally.held:
                if tally.domains not in by_domains:
                    by_domains[tally.domains] = np.zeros(tally.domains.size)
                tally.add_to(by_domains[tally.domains], weight)
        if not by_domains:
            return 0
        first, *rest = [domains.by_row(sums) for domains, sums in by_domains.items()]
        raw = sum(rest, first)
        lowest, highest = feasible.min(raw), feasible.max(raw)
        if lowest == highest:
            return 0
        raw -= lowest
        raw /= highest - lowest
        raw *= MAX_SCORE
        return np.floor(raw, out=raw)


def _who(holders: tuple[Key, ...]) -> str:
    return listed(holders) or "a nominated pod"


def _signed(term: PodTerm, hard_weight: int) -> int:
    if term.weight is None:
        return 0 if term.repels else hard_weight
    return -term.weight if term.repels else term.weight


class InterPodAffinity(Plugin):
    def __init__(self, context: Context, args: RawObject) -> None:
        super().__init__(context, args)
        weight = args.get("hardPodAffinityWeight")
        self._hard_weight = 1 if weight is None else weight
        if not 0 <= self._hard_weight <= 100:
            raise ValueError("hardPodAffinityWeight: must be from 0 to 100")

    def prepare(self, pod: Pod) -> Rule | None:
        if not (pod.shape.rules.pod_terms or self.table.has_pod_terms):
            return None
        own_only = bool(self.args.get("ignorePreferredTermsOfExistingPods"))
        return _PodAffinity(self.context, pod, self._hard_weight, own_only)
