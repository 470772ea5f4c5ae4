"""Topology spread: the pod's own constraints, or else the cluster's defaults for its Services and controller."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.rules import HOSTNAME, ZONE, Spread, spread_of
from moorage.model.selectors import EVERYTHING, NOTHING, Selector, SelectorIndex, equal_to, label_selector
from moorage.scheduler.arrays import EXCLUDED, Mask, Numbers
from moorage.scheduler.census import Cohort, Domains, Tally
from moorage.scheduler.plugin import MAX_SCORE, Context, Detail, Feasible, Plugin, Refused, Rule
from moorage.scheduler.plugins.neighbours import are_empty, by_node, shift
from moorage.scheduler.plugins.node_affinity import wanted_nodes
from moorage.scheduler.plugins.taints import taint_rule
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View
from moorage.store import Store

_SYSTEM_DEFAULTS = (Spread(NOTHING, HOSTNAME, 3, required=False), Spread(NOTHING, ZONE, 5, required=False))
_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"
_SHOWN_DOMAINS = 6


class _Peers(Struct, frozen=True, cache_hash=True):
    selector: Selector
    namespace: str
    # Upstream leaves out terminating pods, and all pods if the selector is empty. Not so when it tries a removal.
    counting: bool = True

    def weigh(self, cohort: Cohort) -> int:
        if self.counting and (cohort.terminating or not self.selector.requirements):
            return 0
        return cohort.namespace == self.namespace and self.selector.matches(cohort.labels)

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        return [*self.selector.anchors, [self.namespace]]


class _Spreading(Rule):
    helped_by_pods = True

    def __init__(self, context: Context, pod: Pod, constraints: Sequence[Spread], need_all_keys: bool) -> None:
        self._context, self._table, self._pod = context, context.table, pod
        hard = [constraint for constraint in constraints if constraint.required]
        soft = [constraint for constraint in constraints if not constraint.required]
        self._hard: dict[Spread, tuple[Tally, bool]] = {}
        self._soft: list[tuple[Spread, Tally, Mask | None]] = []
        self._tallies: list[Tally] = []
        self._ignored = self._unlabelled(keys := _keys(soft)) if soft and need_all_keys else None
        for one in soft:
            self._tallies.append(tally := self._tally(one, keys if need_all_keys else ()))
            self._soft.append((one, tally, self._unlabelled((one.topology_key,))))
        for one in hard:
            self._tallies.append(tally := self._tally(one, _keys(hard)))
            self._hard[one] = tally, one.selector.matches(pod.labels)
        self._all_labelled = self._unlabelled(_keys(constraints)) is None
        self.filters, self.scores = bool(hard), bool(soft)

    def is_idle(self) -> bool:
        return self._all_labelled and are_empty(self._tallies)

    def _unlabelled(self, keys: tuple[str, ...]) -> Mask | None:
        return self._table.cached_call(_unlabelled, keys)

    def _tally(self, constraint: Spread, keys: tuple[str, ...]) -> Tally:
        table, pod, rules = self._table, self._pod, self._pod.shape.rules

        def build() -> Domains:
            column, eligible = table.label(constraint.topology_key), table.alive
            if (unlabelled := self._unlabelled(keys)) is not None:
                eligible = eligible & ~unlabelled
            if constraint.honours_affinity:
                eligible = eligible & wanted_nodes(table, pod)
            if constraint.honours_taints:
                eligible = eligible & ~taint_rule(self._context, pod).repelled
            return Domains(column.codes, len(column.code_of), column.codes * eligible)

        if constraint.topology_key == HOSTNAME and not constraint.required:
            domains = by_node(table)
        else:
            affinity = constraint.honours_affinity and (rules.node_selector, rules.node_affinity.required)
            tolerations = constraint.honours_taints and rules.tolerations
            domains = table.cached((Domains, constraint.topology_key, keys, affinity, tolerations), build)
        return table.census.tally(_Peers(constraint.selector, pod.namespace), domains)

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        for constraint, (tally, is_peer) in self._hard.items():
            if (unlabelled := self._unlabelled((constraint.topology_key,))) is not None:
                yield Refused(_UNLABELLED, view.pick(unlabelled), False, constraint)
            if not (tally.held or view.hypothetical):
                continue
            room, codes = constraint.max_skew - is_peer, view.pick(tally.domains.codes)
            if not view.hypothetical:
                skewed = (tally.counts > _fewest(constraint, tally) + room).take(codes)
            else:
                peers = _Peers(constraint.selector, self._pod.namespace, counting=False)
                counts = tally.counts.take(codes) + shift(view, tally, peers)
                skewed = counts > _fewest_after(constraint, tally, view, counts) + room
            yield Refused(_SKEWED, skewed, True, constraint)

    def explain(self, refused: Refused, row: int) -> Detail:
        constraint: Spread = refused.subject
        key = constraint.topology_key
        if refused.event == _UNLABELLED or key not in self._table.nodes[row].labels:
            return Detail(f"the spread constraint needs the node label {key}")
        tally, is_peer = self._hard[constraint]
        here, fewest = int(tally.counts[tally.domains.codes[row]]), int(_fewest(constraint, tally))
        if len(tally.domains.present) < constraint.min_domains:
            emptiest = f"there are fewer than minDomains {constraint.min_domains}, so the fewest counts as 0"
        else:
            emptiest = self._table.cached((tally, self._table.clock), lambda: self._emptiest(constraint, tally))
        skew = here + is_peer - fewest
        text = f"spread by {key}: {here} here, {emptiest}; skew would be {skew}, and maxSkew is {constraint.max_skew}"
        return Detail(text, shortfall=skew - constraint.max_skew)

    def _emptiest(self, constraint: Spread, tally: Tally) -> str:
        fewest, values = _fewest(constraint, tally), list(self._table.label(constraint.topology_key).code_of)
        names = [str(values[code]) for code in tally.domains.present if tally.counts[code] == fewest]
        more = f" and {len(names) - _SHOWN_DOMAINS} more" if len(names) > _SHOWN_DOMAINS else ""
        return f"{int(fewest)} in {', '.join(names[:_SHOWN_DOMAINS])}{more}"

    def score(self, feasible: Feasible) -> Numbers | float:
        if self._ignored is not None:
            feasible = Feasible(np.where(feasible.mask & ~self._ignored, 0.0, EXCLUDED))
            if not feasible.count:
                return 0
        raw: Numbers | None = None
        for constraint, tally, unlabelled in self._soft:
            domains = tally.domains
            if constraint.topology_key == HOSTNAME:
                size = feasible.count
            else:
                size = domains.inhabited if feasible.is_all else domains.reached(feasible.mask)
            part = np.empty(domains.size)
            part.fill(constraint.max_skew - 1)
            tally.add_to(part, math.log(size + 2))
            part = domains.by_row(part)
            if unlabelled is not None:
                part[unlabelled] = 0
            raw = part if raw is None else np.add(raw, part, out=raw)
        assert raw is not None
        raw += 0.5
        np.floor(raw, out=raw)
        lowest, highest = feasible.min(raw), feasible.max(raw)
        if lowest == highest:
            return MAX_SCORE if self._ignored is None else np.where(self._ignored, 0.0, MAX_SCORE)
        np.subtract(highest + lowest, raw, out=raw)
        raw *= MAX_SCORE
        raw /= highest
        if self._ignored is not None:
            raw[self._ignored] = 0
        return np.floor(raw, out=raw)


def _unlabelled(table: NodeTable, keys: tuple[str, ...]) -> Mask | None:
    """The nodes that lack one of these labels, if there are any."""
    mask = np.zeros(len(table), dtype=bool)
    for key in keys:
        mask |= table.label(key).codes == 0
    return mask if (mask & table.alive).any() else None


def _keys(constraints: Iterable[Spread]) -> tuple[str, ...]:
    return tuple([constraint.topology_key for constraint in constraints])


def _fewest(constraint: Spread, tally: Tally) -> float:
    present = tally.domains.present
    if len(present) < constraint.min_domains:
        return 0
    counts = tally.counts.take(present)
    return float(counts[counts.argmin()])


def _fewest_after(constraint: Spread, tally: Tally, view: View, counts: Numbers) -> Numbers | float:
    """For each node, the fewest in any domain once its own has `counts`."""
    present = tally.domains.present
    if len(present) < constraint.min_domains:
        return 0
    before = tally.counts.take(present)
    emptiest = before.argmin()
    fewest, before[emptiest] = before[emptiest], np.inf
    counted = view.pick(tally.domains.counted)
    elsewhere = np.where(counted == present[emptiest], before.min(), fewest)
    after: Numbers = np.where(counted > 0, np.minimum(counts, elsewhere), fewest)
    return after


def _services(store: Store) -> dict[str, SelectorIndex[Selector]]:
    indexes: dict[str, SelectorIndex[Selector]] = {}
    for service in store.all("Service"):
        if selector := service.spec.get("selector"):
            indexes.setdefault(service.namespace, SelectorIndex()).add(equal_to(selector), equal_to(selector))
    return indexes


def _selector(owner: Object) -> Selector:
    raw = owner.spec.get("selector")
    return equal_to(raw) if owner.kind == "ReplicationController" else label_selector(raw or {})


class PodTopologySpread(Plugin):
    def __init__(self, context: Context, args: RawObject) -> None:
        super().__init__(context, args)
        listed = args.get("defaultConstraints") or ()
        kind = args.get("defaultingType") or "System"
        if kind not in ("System", "List") or (kind == "System" and listed):
            raise ValueError("defaultingType: must be List if there are defaultConstraints, and else List or System")
        self._system = kind == "System"
        self._defaults = _SYSTEM_DEFAULTS if self._system else tuple(map(spread_of, listed))

    def prepare(self, pod: Pod) -> Rule | None:
        if own := pod.shape.rules.spread:
            return _Spreading(self.context, pod, [_narrowed(one, pod) for one in own], need_all_keys=True)
        selector = self._kin(pod) if self._defaults else EVERYTHING
        if not selector.requirements:
            return None
        constraints = [replace(constraint, selector=selector) for constraint in self._defaults]
        return _Spreading(self.context, pod, constraints, need_all_keys=not self._system)

    def _kin(self, pod: Pod) -> Selector:
        store, selector = self.context.store, EVERYTHING
        if services := store.derived(_services, "Service").get(pod.namespace):
            for one in services.matching(pod.labels):
                selector &= one
        named = pod.controller
        if named and named.kind in ("ReplicaSet", "StatefulSet", "ReplicationController"):
            owner = store.find(named.kind, named.name, pod.namespace)
            if owner is not None and named.api_version == owner.api_version:
                selector &= owner.view(_selector)
        return selector


def _narrowed(constraint: Spread, pod: Pod) -> Spread:
    """With the pod's values for matchLabelKeys. An API server has usually merged them already."""
    values = {key: pod.labels[key] for key in constraint.label_keys if key in pod.labels}
    return replace(constraint, selector=constraint.selector & equal_to(values)) if values else constraint
