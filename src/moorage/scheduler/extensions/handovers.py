"""The hooks that take time, permit and pre-bind. The live scheduler takes them over; a plan cannot wait for them."""

from collections import deque
from contextlib import suppress

from msgspec import Struct

from moorage.model.errors import Doubt
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.scheduler.extensions.hooks import Plugin, guarded
from moorage.scheduler.plugin import Context, SchedulerError, Unschedulable

_MOST_ASKED_AGAIN = 256


class Handover(Struct):
    name: str
    plugin: Plugin
    pod: Pod
    waits: bool
    has_pre_bind: bool

    def permitted(self) -> bool:
        return bool(guarded(self.name, "Permit", self.plugin.permit, self.pod, self.pod.node))

    def pre_bind(self) -> None:
        guarded(self.name, "PreBind", self.plugin.pre_bind, self.pod, self.pod.node)

    @property
    def doubt(self) -> Doubt:
        return Doubt(self.pod.title, f"plugin {self.name} has yet to permit it; the answer takes it that it will")


class Handovers:
    def __init__(self, context: Context) -> None:
        self.taken_over = False
        self._context = context
        self._by_pod: dict[Key, list[Handover]] = {}
        self._doubted: deque[Handover] = deque(maxlen=_MOST_ASKED_AGAIN)

    def add(self, handover: Handover) -> None:
        if self.taken_over:
            self._by_pod.setdefault(handover.pod.key, []).append(handover)
            return
        for _ in range(len(self._doubted)):
            self._ask_again(self._doubted.popleft())
        if handover.waits:
            self._context.doubts[handover.doubt] = None
            self._doubted.append(handover)

    def take(self, pod: Pod) -> list[Handover]:
        return self._by_pod.pop(pod.key, [])

    def _ask_again(self, handover: Handover) -> None:
        """This reservation may be the one that it waited for."""
        with suppress(Unschedulable, SchedulerError):
            if handover.permitted():
                self._context.doubts.pop(handover.doubt, None)
            elif handover.doubt in self._context.doubts:
                self._doubted.append(handover)
