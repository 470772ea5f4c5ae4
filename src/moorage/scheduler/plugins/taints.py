"""Keep a pod off nodes that are cordoned, or whose taints it does not tolerate."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse

import numpy as np

from moorage.model.pod import Pod
from moorage.model.taints import UNSCHEDULABLE, Taint, TaintIndex, Toleration, tolerated
from moorage.scheduler.arrays import Interned, Mask, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context, Detail, Feasible, Plugin, Refused, Rule, normalised
from moorage.scheduler.view import View


class TaintLists:
    """The nodes' distinct lists of taints, or of those that are `wanted`."""

    def __init__(
        self, column: Interned[tuple[Taint, ...]], comparisons: bool, wanted: Callable[[Taint], bool] | None = None
    ) -> None:
        self._size = len(column.code_of)
        self._codes: dict[Taint, list[int]] = {}  # of the lists that have it
        self._counts = {True: np.zeros(self._size), False: np.zeros(self._size)}  # by whether they repel
        for taints, code in column.code_of.items():
            for taint in filter(wanted, taints or ()):
                self._counts[taint.repels][code] += 1
                self._codes.setdefault(taint, []).append(code)
        self._index = TaintIndex(self._codes, comparisons)

    def untolerated(self, tolerations: Iterable[Toleration]) -> tuple[Numbers, Numbers]:
        """For each list: how many repel, and how many are only disliked."""
        lists: dict[bool, list[int]] = {True: [], False: []}
        for taint in self._index.tolerated(tolerations):
            lists[taint.repels] += self._codes[taint]
        repelling, disliked = (
            self._counts[repels] - np.bincount(lists[repels], minlength=self._size) for repels in lists
        )
        return repelling, disliked


def _lets_in(tolerations: tuple[Toleration, ...], comparisons: bool, taint: Taint) -> bool:
    return not taint.repels or tolerated(taint, tolerations, comparisons)


class TaintRule(Rule):
    static = scores = True

    def __init__(self, context: Context, tolerations: tuple[Toleration, ...]) -> None:
        table, column = context.table, context.table.taints
        comparisons = context.features["TaintTolerationComparisonOperators"]
        self._table = table
        self._lets_in = table.taint_tests[tolerations] = partial(_lets_in, tolerations, comparisons)
        lists = table.cached((column, len(column.code_of)), lambda: TaintLists(column, comparisons))
        repelling, disliked = lists.untolerated(tolerations)
        self.repelled: Mask = (repelling > 0).take(column.codes)
        self._disliked: Numbers = disliked.take(column.codes)
        self.constant = None if self._disliked.any() else MAX_SCORE
        self._scores: dict[float, Numbers] = {}

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        return [Refused("node(s) had untolerated taint(s)", view.pick(self.repelled))]

    def explain(self, refused: Refused, row: int) -> Detail:
        taints = tuple(filterfalse(self._lets_in, self._table.nodes[row].taints))
        return Detail(f"the pod does not tolerate the taint {', '.join(map(str, taints))}", subject=taints)

    def score(self, feasible: Feasible) -> Numbers:
        highest = feasible.max(self._disliked)
        if highest not in self._scores:
            self._scores[highest] = MAX_SCORE - normalised(self._disliked, highest)
        return self._scores[highest]


def taint_rule(context: Context, pod: Pod) -> TaintRule:
    tolerations = pod.shape.rules.tolerations
    return context.table.cached((TaintRule, tolerations), lambda: TaintRule(context, tolerations))


class TaintToleration(Plugin):
    def prepare(self, pod: Pod) -> Rule:
        return taint_rule(self.context, pod)


class _Cordon(Rule):
    static = True

    def __init__(self, cordoned: Mask) -> None:
        self.cordoned = cordoned
        self.filters = bool(cordoned.any())

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        return [Refused("node(s) were unschedulable", view.pick(self.cordoned))]

    def explain(self, refused: Refused, row: int) -> Detail:
        return Detail("the node is cordoned")


class NodeUnschedulable(Plugin):
    def prepare(self, pod: Pod) -> Rule | None:
        table = self.table
        rule = table.cached(_Cordon, lambda: _Cordon(table.interned(_Cordon, lambda n: n.unschedulable).among([True])))
        comparisons = self.features["TaintTolerationComparisonOperators"]
        return rule if rule.filters and not tolerated(UNSCHEDULABLE, pod.shape.rules.tolerations, comparisons) else None
