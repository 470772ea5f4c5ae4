"""A StatefulSet's pods by ordinal. It finds the first gap and the last outdated pod without walking them all."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from moorage.controllers.workloads.census import (
    ACTIVE,
    AVAILABLE,
    DELETED,
    EXISTS,
    FIRST_FREE_BIT,
    UPDATED,
    Census,
    Standard,
)
from moorage.controllers.workloads.revisions import REVISION_LABEL
from moorage.controllers.workloads.rosters import Roster
from moorage.model.objects import RawObject
from moorage.model.pod import Pod

SURPLUS, CURRENT, SERVING = (1 << bit for bit in range(FIRST_FREE_BIT, FIRST_FREE_BIT + 3))


class Layout(Struct):
    ordinals: range
    current: tuple[str | None, ...]  # the marks of the revision that the last finished update led to
    updated: tuple[str | None, ...]
    retention: RawObject | None


@lru_cache(maxsize=4096)
def ordinal_of(name: str) -> int:
    digits = name.rpartition("-")[2]
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 11 else -1


class Members(Census):
    def __init__(self, roster: Roster, standard: Standard) -> None:
        super().__init__(roster, standard)
        self.layout: Layout = standard.more
        self.pods: dict[int, Pod] = {}
        self.outdated: list[int] = []  # sorted; none is terminating or surplus
        self.surplus: list[int] = []  # sorted
        self.claims_checked = False
        self._no_gap_below = self.layout.ordinals.start

    def judge(self, pod: Pod) -> int:
        state, mark = super().judge(pod) & ~UPDATED, pod.labels.get(REVISION_LABEL)
        state |= UPDATED * (mark in self.layout.updated) | CURRENT * (mark in self.layout.current)
        state |= SERVING * (state & (ACTIVE | AVAILABLE) == ACTIVE | AVAILABLE)
        return state | SURPLUS * (ordinal_of(pod.name) not in self.layout.ordinals)

    def note(self, name: str, pod: Pod | None) -> None:
        ordinal = ordinal_of(name)
        if ordinal < 0:
            return
        if (listed := self._list_for(self.state(name))) is not None:
            del listed[bisect_left(listed, ordinal)]
        super().note(name, pod)
        if (listed := self._list_for(self.state(name))) is not None:
            insort(listed, ordinal)
        if pod is not None:
            self.pods[ordinal] = pod
        elif self.pods.pop(ordinal, None) and ordinal in self.layout.ordinals:
            self._no_gap_below = min(self._no_gap_below, ordinal)

    def _list_for(self, state: int) -> list[int] | None:
        if state & SURPLUS:
            return self.surplus
        return self.outdated if state & (EXISTS | UPDATED | DELETED) == EXISTS else None

    def gaps(self) -> Iterator[int]:
        if self.count(EXISTS, SURPLUS) < len(self.layout.ordinals):
            while self._no_gap_below in self.pods:
                self._no_gap_below += 1
            yield from (n for n in range(self._no_gap_below, self.layout.ordinals.stop) if n not in self.pods)

    def not_serving(self, surplus: bool = False) -> list[int]:
        pods = self.each(SURPLUS, SERVING) if surplus else self.each(EXISTS, SERVING | SURPLUS)
        return sorted(ordinal_of(pod.name) for pod in pods)
