"""Keep a pod off nodes whose kubelet does not declare the features that it needs."""

from collections.abc import Iterable

from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask
from moorage.scheduler.plugin import Detail, Plugin, Refused, Rule
from moorage.scheduler.view import View


class _Needs(Rule):
    static = True

    def __init__(self, needed: tuple[str, ...], unnamed: bool) -> None:
        self._needed, self._unnamed = needed, unnamed

    def _missing(self, declared: tuple[str, ...] | None) -> tuple[str, ...]:
        return tuple(feature for feature in self._needed if feature not in (declared or ()))

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        column = view.table.interned(_Needs, lambda node: node.declared_features)
        for missing in dict.fromkeys(filter(None, map(self._missing, column.code_of))):
            named = f"node declared features check failed - unsatisfied requirements: {', '.join(missing)}"
            mask = column.among([one for one in column.code_of if one is not None and self._missing(one) == missing])
            event = "node(s) didn't match Pod's required features" if self._unnamed else named
            yield Refused(event, view.pick(mask), subject=missing)

    def explain(self, refused: Refused, row: int) -> Detail:
        return Detail(f"the node does not declare the feature {', '.join(refused.subject)}")


class NodeDeclaredFeatures(Plugin):
    def prepare(self, pod: Pod) -> Rule | None:
        needed = pod.shape.rules.node_features
        return _Needs(needed, self.features["declared_features_are_unnamed"]) if needed else None
