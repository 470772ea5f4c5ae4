"""The pods that wait for a node: due now, backing off after an error, or parked until something changes."""

from collections import deque
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from typing import Any

from moorage.model.objects import Key, Labels
from moorage.model.pod import Pod
from moorage.model.selectors import Selector
from moorage.scheduler.hints import Listeners

_FIRST_BACKOFF, _LONGEST_BACKOFF = 1.0, 10.0


class Hope:
    """What might help a parked pod, as bits. An IntFlag takes a microsecond to combine."""

    NODES = 1  # a node came, or changed for the better
    ROOM = 2  # a pod went
    COMPANY = 4  # a pod came, or began to leave
    OBJECTS = 8  # a claim, volume, slice, class or group changed
    SHUT_ROOM = 16  # a pod went from a cordoned node
    ANYTHING = 31


class Queue:
    def __init__(self) -> None:
        self.pods: dict[Key, Pod] = {}  # all that are neither bound nor assumed
        self.nominated: dict[Key, str] = {}
        self.said: dict[Key, tuple[str, str]] = {}  # the last message and nomination, which need no repeating
        self.parked: dict[Key, int] = {}
        self.listeners = Listeners()
        self.backing_off: dict[Key, float] = {}
        self._failures: dict[Key, int] = {}
        self._due: set[Key] = set()
        self._lines: dict[Any, deque[Key]] = {}  # by rank. None is empty, and each may hold pods that are no longer due
        self._ranks: list[Any] = []  # a heap
        self._hoped = 0  # at least the hopes of all parked pods

    def copy(self) -> "Queue":
        twin = Queue()
        twin.__dict__ = {name: value if isinstance(value, int) else value.copy() for name, value in vars(self).items()}
        twin._lines = {rank: line.copy() for rank, line in self._lines.items()}
        return twin

    def __len__(self) -> int:
        """How many are due."""
        return len(self._due)

    def push(self, pod: Pod, rank: Any) -> None:
        key = pod.key
        self.pods[key] = pod
        if key not in self._due and key not in self.backing_off:
            if self.parked:
                self.parked.pop(key, None)
            self._due.add(key)
            line = self._lines.get(rank)
            if line is None:
                line = self._lines[rank] = deque()
                heappush(self._ranks, rank)
            line.append(key)

    def pop(self) -> Pod | None:
        while self._ranks:
            key = self._advance()
            if key in self._due:
                self._due.remove(key)
                return self.pods[key]
        return None

    def _advance(self) -> Key:
        line = self._lines[self._ranks[0]]
        if len(line) == 1:
            del self._lines[heappop(self._ranks)]
        return line.popleft()

    def in_hand(self) -> list[Pod]:
        """Those that were taken for a decision which has not come."""
        waiting = self._due | self.parked.keys() | self.backing_off.keys()
        return [pod for key, pod in self.pods.items() if key not in waiting]

    def take(self, key: Key) -> None:
        """Out of turn, as a pod group takes its members."""
        self._due.discard(key)
        self.parked.pop(key, None)
        self.backing_off.pop(key, None)

    def drop(self, key: Key) -> None:
        if self.pods.pop(key, None) is not None:
            self._due.discard(key)
            if self.parked or self.backing_off or self.said:
                self.take(key)
                self.said.pop(key, None)

    def forgive(self, key: Key) -> None:
        self._failures.pop(key, None)

    def park(self, key: Key, hope: int) -> None:
        self.parked[key] = hope
        self._hoped |= hope

    def park_twins(self, pod: Pod, selectors: Iterable[Selector]) -> None:
        """It has just failed as it did before. So would its twins that are next in line, and were told the same."""
        ranks, said, hope = self._ranks, self.said[pod.key], self.parked[pod.key]
        while ranks and (key := self._lines[ranks[0]][0]) in self._due and self.said.get(key) == said:
            twin = self.pods[key]
            if (
                (twin.shape, twin.namespace) != (pod.shape, pod.namespace)
                or twin.labels is not pod.labels
                or twin.owners != pod.owners
            ):
                return
            self._due.remove(self._advance())
            self.parked[key] = hope
            self.listeners.add(key, selectors)

    def back_off(self, pod: Pod, now: float) -> None:
        self.take(pod.key)
        self.pods[pod.key] = pod
        failures = self._failures[pod.key] = self._failures.get(pod.key, 0) + 1
        self.backing_off[pod.key] = now + min(_FIRST_BACKOFF * 2 ** min(failures - 1, 8), _LONGEST_BACKOFF)

    def wake(self, event: int, rank: Callable[[Pod], Any]) -> None:
        if event & self._hoped:
            self._hoped &= ~event
            self._push_all([key for key, hope in self.parked.items() if hope & event], rank)

    def wake_listeners(self, label_sets: Iterable[Labels], rank: Callable[[Pod], Any]) -> None:
        """Pods with these labels came, went or began to leave."""
        self._push_all([key for key in self.listeners.take(label_sets) if self.parked.get(key)], rank)
        if not (self.parked or self._due):
            self.listeners = Listeners()

    def end_backoffs(self, now: float, rank: Callable[[Pod], Any]) -> None:
        over = [key for key, time in self.backing_off.items() if time <= now]
        for key in over:
            del self.backing_off[key]
        self._push_all(over, rank)

    def _push_all(self, keys: Iterable[Key], rank: Callable[[Pod], Any]) -> None:
        for key in keys:
            self.push(self.pods[key], rank(self.pods[key]))
