"""What becomes of a pod or a group that was not placed: its condition, its nomination and its victims."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from moorage.live import claims
from moorage.live.binding import Binding
from moorage.live.errands import Desk, Errand, Setback
from moorage.live.logs import log
from moorage.live.writes import Gone, Request, deletion, patch_status, put
from moorage.model.decisions import (
    CONDITION_REASONS,
    PREEMPTION_REASON,
    disruption_message,
    events_of,
    judged_group,
)
from moorage.model.effects import GroupVerdict, Unplaced
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject, condition_of
from moorage.model.pod import Pod

V = TypeVar("V", bound=Unplaced | GroupVerdict)


class _Preempting(Errand[V]):
    def __init__(self, desk: Desk, decision: V, subject: Object) -> None:
        super().__init__(desk, decision, subject.key)
        self._subject = subject
        self._binds: dict[str, Binding] = {}
        for victim in decision.victims:
            # Or any update of a victim would make it look alive, and the pod would take more victims.
            self.hold(victim.key, partial(_as_leaving, victim, desk.clock()))
            if isinstance(binding := desk.errands.get(victim.key), Binding) and binding.pod.uid == victim.uid:
                binding.call_off(Setback(f"preempted by {subject.title} before it was bound", "pending"))
                self._binds[victim.uid] = binding

    def still_needs_room(self) -> bool:
        raise NotImplementedError

    async def preempt(self) -> None:
        for failure in await asyncio.gather(*map(self._remove, self.decision.victims), return_exceptions=True):
            if failure is not None:
                raise failure

    async def _remove(self, victim: Pod) -> None:
        desk, binding = self.desk, self._binds.get(victim.uid)
        if binding is not None and binding.task is not None:
            await asyncio.wait([binding.task])
            if not binding.bound:
                return
        while self.awaits_node(victim):  # its bind is through, but the watch has yet to show that
            await desk.mirror.change(victim.key, timeout=60)
        with suppress(Gone):
            await desk.writer.amend(victim, self._marking)
            if (current := desk.mirror.current(victim)) is None or current.deleted is not None:
                return
            if await desk.writer.amend(victim, self._deleting):
                log.info("preempted", pod=victim.path, node=victim.node, by=self._subject.title)
                for event in events_of(self.decision):
                    if event.obj is victim:
                        desk.recorder.record(event, self._subject)

    def _marking(self, victim: Pod) -> Request | None:
        if victim.deleted is not None or victim.disruption == PREEMPTION_REASON or not self.still_needs_room():
            return None
        marked = victim.disrupted(PREEMPTION_REASON, disruption_message(self.decision), self.desk.clock())
        return patch_status({"conditions": [_condition(marked, "DisruptionTarget")]})

    def _deleting(self, victim: Pod) -> Request | None:
        return deletion() if victim.deleted is None and self.still_needs_room() else None


class Report(_Preempting[Unplaced]):
    def __init__(self, desk: Desk, decision: Unplaced) -> None:
        super().__init__(desk, decision, decision.pod)
        self._released = [(claim, desk.mirror.versions.get(claim.key)) for claim in decision.released]

    async def carry_out(self) -> None:
        desk, pod = self.desk, self.decision.pod
        for event in events_of(self.decision):
            if event.obj is pod:
                desk.recorder.record(event)
        try:
            # The nomination comes first: it keeps the room for the pod even if we die before it is bound.
            await desk.writer.amend(pod, self._missing)
            for claim, version in self._released:
                await claims.free(desk, claim, version)
            await self.preempt()
        except Refusal as refusal:
            raise Setback(refusal.message) from None

    def _latest(self) -> Unplaced | None:
        """What was last decided for this very pod, unless that is a bind."""
        latest = self.desk.errands.get(self.key)
        return latest.decision if isinstance(latest, Report) and latest.decision.pod.uid == self._subject.uid else None

    def still_needs_room(self) -> bool:
        latest, node = self._latest(), self.decision.nominated
        stands = latest is not None and latest.nominated == node and ("Node", "", node) in self.desk.mirror.server
        return stands and self.awaits_node(self.decision.pod)

    def _missing(self, pod: Pod) -> Request | None:
        latest = self._latest()
        if latest is None or latest.silent or pod.node:
            return None
        reported = pod.unplaced(CONDITION_REASONS[latest.outcome], latest.message, latest.nominated, self.desk.clock())
        old, new = condition_of(pod.copy().get("status") or {}, "PodScheduled"), _condition(reported, "PodScheduled")
        if old and pod.nominated == latest.nominated and all(old.get(f) == new[f] for f in ("reason", "message")):
            return None
        return patch_status({"conditions": [new], "nominatedNodeName": latest.nominated or None})


class GroupReport(_Preempting[GroupVerdict]):
    def __init__(self, desk: Desk, verdict: GroupVerdict) -> None:
        super().__init__(desk, verdict, verdict.group)
        self._members = [pod for pod in map(desk.mirror.store.pod, verdict.members) if pod is not None]

    async def carry_out(self) -> None:
        try:
            await self.desk.writer.amend(self.decision.group, self._missing)
            await self.preempt()
        except Refusal as refusal:
            raise Setback(refusal.message) from None

    def still_needs_room(self) -> bool:
        errands = self.desk.errands
        return any(self.awaits_node(pod) and not isinstance(errands.get(pod.key), Binding) for pod in self._members)

    def _missing(self, group: Object) -> Request | None:
        judged = judged_group(self.decision, group, self.desk.clock())
        return None if judged.raw == group.raw else put(judged.copy(), "/status")


def _as_leaving(victim: Pod, now: float, current: Any) -> Pod | None:
    pod: Pod | None = current
    if pod is None or pod.uid != victim.uid or pod.deleted is not None:
        return None
    if not pod.node:
        return pod
    grace = pod.shape.grace
    return pod.disrupted(PREEMPTION_REASON, "", now).marked_deleted(now + grace, grace, pod.finalizers)


def _condition(pod: Pod, kind: str) -> RawObject:
    raw = pod.copy()
    return (condition_of(raw["status"], kind) or {}) | {"observedGeneration": raw["metadata"].get("generation")}
