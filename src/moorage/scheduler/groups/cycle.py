"""One pass over a group's members. Each that fits is assumed, so that the next sees it; nothing is taken back."""

from collections.abc import Iterable, Sequence

import numpy as np

from moorage.model.effects import Bind, Unplaced
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask
from moorage.scheduler.placer import Placer
from moorage.scheduler.plugins.resources import NodeResourcesFit
from moorage.scheduler.profile import Profile
from moorage.scheduler.table import HELD


class Cycle:
    def __init__(self, placer: Placer, profile: Profile, members: Sequence[Pod], needed: int) -> None:
        self.placer, self.profile, self.members, self.needed = placer, profile, members, needed
        self.nominated: dict[Pod, str] = {}

    def run(self, within: Mask | None, veto: str | None) -> list[Bind | Unplaced]:
        """A member that preempts counts as placed on its nominated node. Call `undo` unless the result is to stand."""
        decisions: list[Bind | Unplaced] = []
        for pod in self.members:
            decision = self.placer.place(self.profile, pod, self.nominated.get(pod, ""), within, veto)
            if isinstance(decision, Unplaced) and veto is None and decision.nominated:
                self.placer.table.place(pod.bound(decision.nominated, self.placer.context.world.now))
            decisions.append(decision)
        return decisions

    def undo(self, decisions: Iterable[Bind | Unplaced]) -> None:
        for decision in reversed(list(decisions)):
            self.placer.undo(decision.pod)

    def best_placement(self, placements: Sequence[Mask]) -> Mask | None:
        """The one that takes most members and ends up fullest."""
        results = []
        for within in placements:
            decisions = self.run(within, "")
            if (count := sum(isinstance(decision, Bind) for decision in decisions)) >= max(self.needed, 1):
                results.append((count, self._fullness(within), within))
            self.undo(decisions)
        if not results:
            return None
        table = self.placer.table
        before = sum(pod.shape.group == self.members[0].shape.group for pod in table.placed.values() if pod.shape.group)
        most = before + max(count for count, _, _ in results)
        return max(results, key=lambda result: (before + result[0]) * 100 // most + result[1])[2]

    def _fullness(self, within: Mask) -> int:
        fit, table = self.profile.plugin("NodeResourcesFit"), self.placer.table
        assert isinstance(fit, NodeResourcesFit)
        total = weights = 0
        for resource, weight in fit.weights.items():
            if room := int(np.sum(table.allocatable(resource), where=within)):
                used = int(np.sum(table.used(HELD.get(resource, resource)), where=within))
                total, weights = total + min(used, room) * 100 // room * weight, weights + weight
        return total // max(weights, 1)
