"""A real cluster never stops changing, so trying every Pending pod after every change would starve the new ones."""

from collections.abc import Callable
from math import inf
from typing import Any

from moorage.model.pod import Pod
from moorage.scheduler.queue import Queue

_REST_FOR_EACH_POD, _LONGEST_REST = 0.002, 10.0


class PacedQueue(Queue):
    """After waking parked pods it rests, the longer the more they were. No news is lost meanwhile."""

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock, self._news, self._rested_at = clock, 0, -inf

    @property
    def next_wake(self) -> float:
        return self._rested_at if self._news else inf

    def wake(self, event: int, rank: Callable[[Pod], Any]) -> None:
        if self.parked:
            self._news |= event
        if self._news and (now := self._clock()) >= self._rested_at:
            before, news, self._news = len(self), self._news, 0
            super().wake(news, rank)
            self._rested_at = now + min((len(self) - before) * _REST_FOR_EACH_POD, _LONGEST_REST)
