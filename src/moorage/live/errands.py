"""A decision on its way to the API server.

An errand is never cancelled, since a write that was sent may still take effect. It is *called off*, and gives up at
the next point where that is safe.
"""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from moorage.live.events import Recorder
from moorage.live.mirror import Hold, Mirror
from moorage.live.writes import Gone, Writer
from moorage.model.effects import Decision
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.versions import Features

D = TypeVar("D", bound=Decision)


class Setback(Exception):
    """The decision cannot be carried out. The text becomes the pod's message."""

    def __init__(self, message: str, outcome: Literal["pending", "error"] = "error") -> None:
        super().__init__(message)
        self.outcome = outcome


class Desk(Struct):
    """What all errands work with."""

    mirror: Mirror
    writer: Writer
    recorder: Recorder
    features: Features
    clock: Callable[[], float]
    errands: "dict[Key, Errand[Any]]"  # the latest of each pod or group


class Errand(Generic[D]):
    def __init__(self, desk: Desk, decision: D, key: Key) -> None:
        self.desk, self.decision, self.key = desk, decision, key
        self.setback: Setback | None = None
        self.committed = False  # it is too late to call it off
        self.task: asyncio.Task[None] | None = None
        self._previous = earlier.task if (earlier := desk.errands.get(key)) else None
        self._holds: list[tuple[Key, Hold]] = []
        desk.errands[key] = self

    async def carry_out(self) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        try:
            if self._previous is not None:
                await asyncio.wait([self._previous])
                self._previous = None
            await self.carry_out()
        except Gone:
            pass  # the watch tells the scheduler
        except Setback as setback:
            self.setback = setback.with_traceback(None)
        finally:
            self.release()

    def hold(self, key: Key, hold: Hold) -> None:
        self._holds.append((key, hold))
        self.desk.mirror.hold(key, hold)

    def release(self) -> None:
        while self._holds:
            self.desk.mirror.release(*self._holds.pop())

    def call_off(self, setback: Setback) -> None:
        if not self.committed and self.setback is None:
            self.setback = setback
            self.desk.mirror.wake(self.key)

    def awaits_node(self, pod: Pod) -> bool:
        current: Pod | None = self.desk.mirror.current(pod)
        return current is not None and current.active and not current.node
