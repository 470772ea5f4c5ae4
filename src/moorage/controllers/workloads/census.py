"""A controller's pods, sorted by state. Bringing it up to date costs only the pods that changed."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, Generic, Self, TypeVar

from msgspec import Struct

from moorage.controllers.workloads.rosters import Roster
from moorage.model.effects import WakeAt
from moorage.model.objects import Labels
from moorage.model.pod import Pod
from moorage.model.selectors import Selector

T = TypeVar("T")
# Plain bits, as an enum's arithmetic would cost more than all the rest. WARMING is Ready, but not yet for long enough.
EXISTS, ACTIVE, PENDING, READY, AVAILABLE, WARMING, DELETED, FINISHED, UPDATED, STRAY = (1 << bit for bit in range(10))
FIRST_FREE_BIT = 10


class Tally(Generic[T]):
    """Named things, grouped by their set of flags."""

    def __init__(self) -> None:
        self._states: dict[str, int] = {}
        self._groups: dict[int, dict[str, T]] = {}
        self.moves = 0  # no count changes while this stays the same

    def file(self, name: str, state: int, value: T) -> None:
        if (before := self._states.get(name)) != state:
            if before is not None:
                self.drop(name)
            self._states[name] = state
            self.moves += 1
        if state in self._groups:
            self._groups[state][name] = value
        else:
            self._groups[state] = {name: value}

    def drop(self, name: str) -> None:
        state = self._states.pop(name, None)
        if state is not None:
            self.moves += 1
            del self._groups[state][name]
            if not self._groups[state]:
                del self._groups[state]

    def state(self, name: str) -> int:
        return self._states.get(name, 0)

    def count(self, having: int, lacking: int = 0) -> int:
        total, asked = 0, having | lacking
        for state, group in self._groups.items():
            if state & asked == having:
                total += len(group)
        return total

    def each(self, having: int, lacking: int = 0) -> Iterator[T]:
        asked = having | lacking
        return chain.from_iterable([group.values() for state, group in self._groups.items() if state & asked == having])


class Standard(Struct):
    """All of a controller that its pods are judged by. When this changes, they are all judged anew."""

    selector: Selector
    min_ready: int = 0
    marks: Mapping[str, str] = {}  # the labels of an UPDATED pod
    more: Any = None  # whatever a subclass judges by


class Census(Tally[Pod]):
    def __init__(self, roster: Roster, standard: Standard) -> None:
        super().__init__()
        self.roster, self.standard, self.now = roster, standard, 0.0
        self._labels: Labels | None = None
        self._labels_state = 0

    @classmethod
    def taken(cls, roster: Roster, standard: Standard, now: float) -> Self:
        census: Self | None = roster.census
        # The clock runs backwards when a trial is undone.
        if census is None or census.standard != standard or (standard.min_ready and now < census.now):
            census = roster.census = cls(roster, standard)
            roster.news = dict(roster.pods)
        elif standard.min_ready and now != census.now:
            roster.news = {pod.name: pod for pod in census.each(WARMING)} | roster.news
        census.now = now
        census.update()
        return census

    def update(self) -> None:
        if self.roster.news:
            news, self.roster.news = self.roster.news, {}
            for name, pod in news.items():
                self.note(name, pod)

    def note(self, name: str, pod: Pod | None) -> None:
        if pod is None:
            self.drop(name)
        else:
            self.file(name, self.judge(pod), pod)

    def judge(self, pod: Pod) -> int:
        standard = self.standard
        if pod.labels is not self._labels:
            self._labels, self._labels_state = pod.labels, EXISTS
            if not standard.selector.matches(pod.labels):
                self._labels_state |= STRAY
            if standard.marks.items() <= pod.labels.items():
                self._labels_state |= UPDATED
        state = self._labels_state
        if pod.phase == "Pending":
            state |= PENDING
        elif pod.finished:
            state |= FINISHED
        if pod.deleted is not None:
            state |= DELETED
        elif not state & FINISHED:
            state |= ACTIVE
        if pod.ready_since is not None:
            lasted = not standard.min_ready or pod.ready_since + standard.min_ready <= self.now
            state |= READY | (AVAILABLE if lasted else WARMING)
        return state

    def wake_ups(self) -> Iterator[WakeAt]:
        """When the next Ready pod becomes available."""
        if self.standard.min_ready and self.count(WARMING):
            yield WakeAt(min(pod.ready_since or 0 for pod in self.each(WARMING)) + self.standard.min_ready)
