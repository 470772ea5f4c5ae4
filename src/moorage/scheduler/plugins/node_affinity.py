"""nodeSelector and node affinity, the pod's own and the profile's."""

from collections.abc import Iterable

import numpy as np

from moorage.model import rules
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.selectors import NodeTerm, Selector
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugin import Context, Detail, Feasible, Plugin, Refused, Rule, Unschedulable, normalised
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View


def wanted_nodes(table: NodeTable, pod: Pod) -> Mask:
    """Those that the pod's nodeSelector and required affinity allow."""
    selector, terms = pod.shape.rules.node_selector, pod.shape.rules.node_affinity.required

    def build() -> Mask:
        return table.selected(selector) if terms is None else table.selected(selector) & table.matching(terms)

    return table.cached((wanted_nodes, selector, terms), build)


def _named_nodes(terms: tuple[NodeTerm, ...] | None) -> set[str] | None:
    """The only nodes that the terms can match, if each of them names some."""
    names: set[str] = set()
    for term in terms or ():
        lists = [set(r.values) for r in term.names.requirements if r.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names if terms else None


class _Affinity(Rule):
    static = True

    def __init__(self, table: NodeTable, pod: Pod, added: rules.NodeAffinity) -> None:
        own = pod.shape.rules
        self._table, self._selector, self._terms = table, own.node_selector, own.node_affinity.required
        self._enforced = added.required
        self.only = _named_nodes(self._terms)
        self._unwanted = ~wanted_nodes(table, pod)
        preferred = own.node_affinity.preferred + added.preferred
        self.scores = bool(preferred)
        self._liking: Numbers = np.zeros(len(table) if preferred else 0)
        for weight, term in preferred:
            np.add(self._liking, weight, out=self._liking, where=table.matching([term]))
        self._scores: dict[float, Numbers] = {}

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        if self._enforced is not None:
            mask = ~view.pick(self._table.matching(self._enforced))
            yield Refused("node(s) didn't match scheduler-enforced node affinity", mask, subject=self._enforced)
        yield Refused("node(s) didn't match Pod's node affinity/selector", view.pick(self._unwanted))

    def explain(self, refused: Refused, row: int) -> Detail:
        if refused.subject is not None:
            return Detail(f"the scheduler's profile requires {_alternatives(refused.subject)}")
        node, parts = self._table.nodes[row], []
        unmet = Selector(tuple(r for r in self._selector.requirements if not r.accepts(node.labels.get(r.key))))
        if unmet.requirements:
            parts.append(f"nodeSelector needs the label {unmet}")
        terms = self._terms
        if terms is None or any(term.matches(node.name, node.labels) for term in terms):
            terms = None
        else:
            parts.append(f"node affinity requires {_alternatives(terms)}")
        return Detail("; ".join(parts), subject=(unmet, terms))

    def score(self, feasible: Feasible) -> Numbers:
        highest = feasible.max(self._liking)
        if highest not in self._scores:
            self._scores[highest] = normalised(self._liking, highest)
        return self._scores[highest]


def _alternatives(terms: Iterable[NodeTerm]) -> str:
    return " or ".join(map(str, terms)) or "a term, and has none"


class NodeAffinity(Plugin):
    def __init__(self, context: Context, args: RawObject) -> None:
        super().__init__(context, args)
        self._added = rules.node_affinity_of(args.get("addedAffinity"))

    def prepare(self, pod: Pod) -> Rule | None:
        own = pod.shape.rules
        if not own.node_selector.requirements and own.node_affinity == self._added == _NO_AFFINITY:
            return None
        key = (_Affinity, own.node_selector, own.node_affinity, self._added)
        rule = self.table.cached(key, lambda: _Affinity(self.table, pod, self._added))
        if rule.only is not None and not rule.only:
            raise Unschedulable("pod affinity terms conflict", Detail("its matchFields require two names of one node"))
        return rule


_NO_AFFINITY = rules.NodeAffinity()
