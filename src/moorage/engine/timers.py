"""Wake-ups on the virtual clock: at most one for each controller and key."""

from heapq import heapify, heappop, heappush
from typing import TypeAlias

from moorage.controllers import Controller
from moorage.model.effects import WakeAt
from moorage.model.objects import Key

Task: TypeAlias = tuple[Controller, Key]


class Timers:
    def __init__(self) -> None:
        self._set: dict[Task, WakeAt] = {}
        self._tasks: dict[float, list[Task]] = {}  # may hold tasks whose wake-up has since moved
        self._times: list[float] = []
        self.awaited = 0  # how many are not idle

    def copy(self) -> "Timers":
        twin = Timers()
        twin._set, twin.awaited = dict(self._set), self.awaited
        for task, wake in self._set.items():
            twin._tasks.setdefault(wake.time, []).append(task)
        twin._times = list(twin._tasks)
        heapify(twin._times)
        return twin

    def set(self, task: Task, wake: WakeAt | None) -> None:
        old = self._set.pop(task, None)
        if old is not None:
            self.awaited -= not old.idle
        if wake is None:
            return
        self._set[task] = wake
        self.awaited += not wake.idle
        if wake.time not in self._tasks:
            self._tasks[wake.time] = [task]
            heappush(self._times, wake.time)
        elif old is None or old.time != wake.time:
            self._tasks[wake.time].append(task)

    def next_time(self) -> float | None:
        while self._times:
            time = self._times[0]
            tasks = self._tasks[time]
            while tasks and not self._is_due(tasks[-1], time):
                tasks.pop()
            if tasks:
                return time
            del self._tasks[heappop(self._times)]
        return None

    def take(self, time: float) -> list[Task]:
        """The tasks of `next_time`."""
        due = [task for task in self._tasks[time] if self._is_due(task, time)]
        for task in due:
            self.set(task, None)
        return due

    def _is_due(self, task: Task, time: float) -> bool:
        wake = self._set.get(task)
        return wake is not None and wake.time == time
