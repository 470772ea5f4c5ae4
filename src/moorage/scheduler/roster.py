"""Each node's pods side by side in a matrix, most important first, so that many nodes can lose pods at once."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np

from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask, Numbers, Rows
from moorage.scheduler.table import NodeTable

_NOT_STARTED = float("inf")
_MOST_WEIGHTS = 256


def start_time(pod: Pod) -> float:
    return _NOT_STARTED if pod.started is None else pod.started


def importance(pod: Pod) -> tuple[int, float]:
    """Sorts the most important first."""
    return -pod.shape.priority, _NOT_STARTED if pod.started is None else pod.started


class Roster:
    """An empty seat has kin 0, and NaN for its priority, which no comparison picks."""

    def __init__(self, table: NodeTable, pods_of: Callable[[int], Iterable[Pod]]) -> None:
        self._table, self._pods_of = table, pods_of
        self._clock = -1
        self._clear()

    def _clear(self) -> None:
        size = len(self._table)
        self.pods: list[list[Pod]] = [[] for _ in range(size)]
        self.kins: Rows = np.zeros((size, 0), dtype=np.intp)
        self.priorities: Numbers = np.zeros((size, 0))
        self.starts: Numbers = np.zeros((size, 0))
        self.lowest: Numbers = np.full(size, np.inf)  # of each node's priorities
        self._kin_of: dict[Hashable, int] = {}  # pods of one kin weigh the same in every filter
        self._samples: list[Pod] = []
        self._weights: dict[Hashable, Numbers] = {}
        self._reserves: dict[Hashable, tuple[Mask, Numbers, Numbers]] = {}  # first, which rows have changed since

    def refresh(self) -> "Roster":
        table = self._table
        touched = table.touched_since(self._clock)
        if touched is None or len(self.pods) != len(table) or len(self._samples) > 2 * len(table.placed) + 4096:
            self._clear()
            self._fill(list(range(len(table))))
        elif touched:
            self._fill(list(set(touched)))
        self._clock = table.clock
        return self

    def _fill(self, rows: list[int]) -> None:
        for row in rows:
            self.pods[row] = sorted(self._pods_of(row), key=importance)
        seated = [self.pods[row] for row in rows]
        extra = max(map(len, seated), default=0) - self.kins.shape[1]
        if extra > 0:
            padding = ((0, 0), (0, extra))
            self.kins, self.starts = np.pad(self.kins, padding), np.pad(self.starts, padding)
            self.priorities = np.pad(self.priorities, padding, constant_values=np.nan)
        self.lowest[rows] = [pods[-1].shape.priority if pods else np.inf for pods in seated]
        for stale, _, _ in self._reserves.values():
            stale[rows] = True
        width, empty = self.kins.shape[1], (0, np.nan, 0)
        cells: list[float] = []
        for pods in seated:
            for pod in pods:
                cells += self._kin(pod), pod.shape.priority, start_time(pod)
            cells += empty * (width - len(pods))
        block = np.array(cells, dtype=float).reshape(len(rows), width, 3)
        self.kins[rows], self.priorities[rows], self.starts[rows] = block[..., 0], block[..., 1], block[..., 2]

    def _kin(self, pod: Pod) -> int:
        key = pod.shape, pod.resized, pod.namespace, pod.labels, pod.deleted is None
        kin = self._kin_of.get(key)
        if kin is None:
            self._samples.append(pod)
            kin = self._kin_of[key] = len(self._samples)
        return kin

    def reserves(self, key: Hashable, weigh: Callable[[Pod], float]) -> tuple[Numbers, Numbers]:
        """For each seat: the weight from there on, and that of the heaviest pod whose priority is no higher."""
        if key not in self._reserves or self._reserves[key][1].shape != self.kins.shape:
            self._reserves[key] = (
                np.ones(len(self.pods), dtype=bool),
                np.zeros(self.kins.shape),
                np.zeros(self.kins.shape),
            )
        stale, sums, largest = self._reserves[key]
        if len(rows := np.flatnonzero(stale)):
            backwards, priorities = self.weights(key, weigh).take(self.kins[rows, ::-1]), self.priorities[rows]
            sums[rows, ::-1] = backwards.cumsum(axis=1)
            steps = np.diff(priorities, axis=1, prepend=np.inf) < 0
            peers = np.maximum.accumulate(steps * np.arange(steps.shape[1]), axis=1)  # the first seat of each priority
            largest[rows] = np.take_along_axis(np.maximum.accumulate(backwards, axis=1)[:, ::-1], peers, axis=1)
            stale[rows] = False
        return sums, largest

    def weights(self, key: Hashable, weigh: Callable[[Pod], float]) -> Numbers:
        """By kin."""
        known = self._weights.get(key)
        if known is None:
            if len(self._weights) > _MOST_WEIGHTS:
                self._weights.clear()
            known = np.zeros(1)
        if len(known) <= len(self._samples):
            more = [weigh(pod) for pod in self._samples[len(known) - 1 :]]
            known = self._weights[key] = np.concatenate([known, np.array(more, dtype=float)])
        return known
