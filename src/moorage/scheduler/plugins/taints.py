"""Keep a pod off nodes that are cordoned, or whose taints it does not tolerate."""

from collections.abc import Iterable

from moorage.model.pod import Pod
from moorage.model.taints import UNSCHEDULABLE, Taint, Toleration, tolerated
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context, Detail, Feasible, Plugin, Refused, Rule, normalised
from moorage.scheduler.view import View


class TaintRule(Rule):
    static = scores = True

    def __init__(self, context: Context, tolerations: tuple[Toleration, ...]) -> None:
        self._table, self._tolerations = context.table, tolerations
        self._comparisons = context.features["TaintTolerationComparisonOperators"]
        self.repelled = self._table.taints.mask(self._blocking)
        self._table.taint_tests.append(self._blocking)
        self._disliked = self._table.taints.numbers(lambda taints: len(self._untolerated(taints, repels=False)))
        self.constant = None if self._disliked.any() else MAX_SCORE
        self._scores: dict[float, Numbers] = {}

    def _untolerated(self, taints: tuple[Taint, ...] | None, repels: bool) -> list[Taint]:
        return [
            t for t in taints or () if t.repels == repels and not tolerated(t, self._tolerations, self._comparisons)
        ]

    def _blocking(self, taints: tuple[Taint, ...] | None) -> list[Taint]:
        return self._untolerated(taints, repels=True)

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        return [Refused("node(s) had untolerated taint(s)", view.pick(self.repelled))]

    def explain(self, refused: Refused, row: int) -> Detail:
        taints = tuple(self._blocking(self._table.nodes[row].taints))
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
