"""A Python plugin, dressed as one of the scheduler's own."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from math import inf, isnan

import numpy as np

from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.extensions import hooks
from moorage.scheduler.extensions.handovers import Handover, Handovers
from moorage.scheduler.extensions.hooks import guarded
from moorage.scheduler.extensions.nodes import Nodes
from moorage.scheduler.plugin import MAX_SCORE, Context, Feasible, Plugin, Refused, Rule, SchedulerError
from moorage.scheduler.view import View


class Adapter(Plugin):
    per_pod = True

    def __init__(
        self, name: str, make: type[hooks.Plugin], enabled: Collection[str], context: Context, args: RawObject
    ) -> None:
        super().__init__(context, args)
        self.name, self.enabled = name, enabled
        try:
            self.theirs = make(**args)
        except Exception as error:
            raise ValueError(str(error) or repr(error)) from error

    def prepare(self, pod: Pod) -> Rule | None:
        return _Rule(self, pod)


class SortingAdapter(Adapter):
    def order(self, pod: Pod) -> tuple[float, ...]:
        """A pod that it cannot place in the queue comes last, and fails when its turn comes."""
        try:
            return guarded(self.name, "QueueSort", self._rank, pod)
        except SchedulerError:
            return (inf,)

    def prepare(self, pod: Pod) -> Rule | None:
        guarded(self.name, "QueueSort", self._rank, pod)
        return super().prepare(pod)

    def _rank(self, pod: Pod) -> tuple[float, ...]:
        rank = self.theirs.order(pod)
        numbers = rank if isinstance(rank, tuple) else (rank,)
        if any(map(isnan, numbers)):
            raise ValueError("its order is not a number")
        return numbers


class _Rule(Rule):
    unreserves = True

    def __init__(self, adapter: Adapter, pod: Pod) -> None:
        self._adapter, self._theirs, self._pod = adapter, adapter.theirs, pod
        self._handovers = adapter.context.shared(Handovers)
        self._node = ""
        self.filters, self.scores = "filter" in adapter.enabled, "score" in adapter.enabled

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        slots = np.flatnonzero(among)
        nodes, refused = Nodes(view, slots), np.zeros(len(among), dtype=bool)
        if len(slots):
            refused[slots] = guarded(self.name, "Filter", self._refuses, nodes)
        self.helped_by_pods |= nodes.asked_about_pods
        return [Refused(self._theirs.reason or f"node(s) didn't satisfy {self.name}", refused, nodes.asked_about_pods)]

    def score(self, feasible: Feasible) -> Numbers:
        rows, scores = np.flatnonzero(feasible.mask), np.zeros(len(feasible.mask))
        scores[rows] = guarded(self.name, "Score", self._scores, Nodes(View(self._adapter.table), rows))
        return scores

    def _refuses(self, nodes: Nodes) -> "Mask | bool":
        answer = self._theirs.filter(self._pod, nodes)
        return False if answer is None else _one_each(answer, nodes) == 0

    def _scores(self, nodes: Nodes) -> "Numbers | float":
        answer = self._theirs.score(self._pod, nodes)
        if answer is None:
            return 0
        scores = _one_each(answer, nodes)
        if not 0 <= scores.min() <= scores.max() <= MAX_SCORE:
            raise ValueError(f"its scores run from {scores.min():g} to {scores.max():g}, not within 0 to {MAX_SCORE}")
        return np.floor(scores)

    def reserve(self, pod: Pod, row: int) -> None:
        enabled = self._adapter.enabled
        if "reserve" in enabled:
            self._node = pod.node
            guarded(self.name, "Reserve", self._theirs.reserve, pod, pod.node)
        handover = Handover(self.name, self._theirs, pod, False, "pre_bind" in enabled)
        handover.waits = "permit" in enabled and not handover.permitted()
        if handover.has_pre_bind or "permit" in enabled:
            self._handovers.add(handover)

    def unreserve(self, pod: Pod) -> None:
        self._handovers.take(pod)
        if self._node:
            with suppress(SchedulerError):  # the attempt has failed already
                guarded(self.name, "Unreserve", self._theirs.unreserve, pod, self._node)


def _one_each(answer: object, nodes: Nodes) -> Numbers:
    values = np.asarray(answer, dtype=float)
    if values.shape != (len(nodes),):
        raise ValueError(f"it must return one value for each of the {len(nodes)} nodes")
    return values
