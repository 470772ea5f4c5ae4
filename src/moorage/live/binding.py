"""From an assumed pod to a bound one: permits, then volumes, claims and plugins side by side, then the bind."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from moorage.live import claims, volumes
from moorage.live.errands import Desk, Errand, Setback
from moorage.live.extenders import Extender
from moorage.live.watchdog import on_a_thread
from moorage.live.writes import Gone, Request, patch_status
from moorage.model.decisions import events_of
from moorage.model.effects import Bind
from moorage.model.errors import Refusal
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.scheduler.extensions.handovers import Handover
from moorage.scheduler.plugin import SchedulerError, Unschedulable
from moorage.scheduler.profile import Profile

RESERVATIONS: Key = "Reservations", "", ""  # no object: it is woken whenever more pods were given a node
_PERMIT_POLL = 1.0


class Gang:
    """No member is bound until enough of them are ready for it."""

    def __init__(self, needed: int) -> None:
        self.needed, self.ready = needed, 0
        self.members: list[Binding] = []

    def arrive(self) -> None:
        self.ready += 1
        if self.ready == self.needed:
            for member in self.members:
                member.desk.mirror.wake(member.key)

    def lose(self, lost: "Binding", was_ready: bool) -> None:
        if self.ready >= self.needed:
            return
        self.ready -= was_ready
        self.members.remove(lost)
        if len(self.members) == self.needed - 1:
            for member in self.members:
                member.call_off(Setback(f"pod {lost.pod.name} of its group could not be bound"))


class Binding(Errand[Bind]):
    def __init__(
        self, desk: Desk, bind: Bind, profile: Profile, handovers: Sequence[Handover], binders: Sequence[Extender]
    ) -> None:
        super().__init__(desk, bind, bind.pod.key)
        self.pod, self.profile = bind.pod, profile
        self.gang: Gang | None = None
        self.bound = False
        self._handovers, self._binders = handovers, binders
        self._node: Key = "Node", "", bind.pod.node
        for claim in claims.prepared(bind):
            # Or its devices would be free the moment the pod is deleted, while our write may be under way.
            self.hold(claim.key, partial(claims.as_reserved, claim, bind.pod))

    async def carry_out(self) -> None:
        try:
            await self._get_ready()
            await self._bind()
        except (Setback, Gone):
            await claims.undo(self)
            raise
        if self.bound:
            for event in events_of(self.decision):
                self.desk.recorder.record(event)

    def check(self) -> None:
        """Raises Setback or Gone if there is no point in going on."""
        if self.setback is not None:
            raise self.setback
        if not self.awaits_node(self.pod):
            raise Gone(f"{self.pod.title} no longer needs a node")
        if self._node not in self.desk.mirror.server:
            raise Setback(f'node "{self.pod.node}" not found')

    async def until(self, done: Callable[[], bool], keys: Sequence[Key], seconds: float, late: Setback) -> None:
        """Ask `done` whenever one of these objects changes."""
        now = asyncio.get_running_loop().time
        deadline = now() + seconds
        self.check()
        while not done():
            if now() >= deadline:
                raise late
            patience = min(deadline - now(), _PERMIT_POLL if RESERVATIONS in keys else 60)
            await self.desk.mirror.change(self.key, self._node, *keys, timeout=patience)
            self.check()

    async def _get_ready(self) -> None:
        gang, arrived = self.gang, False
        try:
            shape = self.pod.shape
            if self._handovers or self.decision.prepared or shape.volumes or shape.claims:
                await self._prepare()
            if gang:
                self.check()
                gang.arrive()
                arrived = True
                while gang.ready < gang.needed:
                    await self.desk.mirror.change(self.key, self._node, timeout=60)
                    self.check()
                self.committed = True
        except (Setback, Gone):
            if gang:
                gang.lose(self, arrived)
            raise

    async def _prepare(self) -> None:
        if self.desk.features["NominatedNodeNameForExpectation"] and (self._handovers or self.decision.prepared):
            await self._announce()
        for handover in self._handovers:
            if handover.waits:
                seconds = handover.plugin.permit_seconds
                why = f"rejected due to timeout after waiting {seconds:g}s at plugin {handover.name}"
                await self.until(partial(_permitted, handover), [RESERVATIONS], seconds, _rejection(why))
        self.check()
        reserving, steps = self.profile.points["reserve"], []
        if "VolumeBinding" in reserving and self.pod.shape.volumes:
            steps.append(self._step("VolumeBinding", volumes.bind(self)))
        if "DynamicResources" in reserving and (self.pod.shape.claims or claims.prepared(self.decision)):
            steps.append(self._step("DynamicResources", claims.bind(self)))
        steps += [self._step(one.name, on_a_thread(one.pre_bind)) for one in self._handovers if one.has_pre_bind]
        await asyncio.gather(*steps)
        self.check()

    async def _step(self, plugin: str, work: Awaitable[None]) -> None:
        """One that fails calls the others off, and they end in their own time."""
        try:
            await work
        except SchedulerError as error:
            self.call_off(Setback(str(error)))
        except (Setback, Refusal, Gone, TimeoutError) as error:
            self.call_off(Setback(f'running PreBind plugin "{plugin}": {error}'))

    async def _announce(self) -> None:
        """Tell autoscalers, and whoever leads after us, where the pod is going."""
        node = self.pod.node

        def missing(pod: Pod) -> Request | None:
            return None if pod.node or pod.nominated == node else patch_status({"nominatedNodeName": node})

        try:
            await self.desk.writer.amend(self.pod, missing)
        except Refusal as refusal:
            raise Setback(f"nominating node {node}: {refusal}") from None

    async def _bind(self) -> None:
        for extender in self._binders:
            if await self._bind_through(extender):
                self.bound = True
                return
        try:
            sent = await self.desk.writer.amend(self.pod, self._request, shown=False)
        except Refusal as refusal:
            raise Setback(f'running Bind plugin "DefaultBinder": {refusal}') from None
        self.bound = sent or (self.committed and self._shown_bound())

    async def _bind_through(self, extender: Extender) -> bool:
        self._commit()
        if not self.desk.writer.client.may_write():
            raise Setback("the scheduler has lost its lease")
        version = self.desk.mirror.versions.get(self.key, "")
        try:
            await extender.bind(self.pod)
        except SchedulerError as error:
            # It may have bound the pod all the same, and then its room must stay taken.
            while self.awaits_node(self.pod) and not await self.desk.writer.still_at(self.pod, version):
                version = self.desk.mirror.versions.get(self.key, "")
            if not (self._shown_bound() or extender.ignorable):
                raise Setback(str(error)) from None
            return self._shown_bound()
        return True

    def _shown_bound(self) -> bool:
        current: Pod | None = self.desk.mirror.current(self.pod)
        return current is not None and current.node == self.pod.node

    def _commit(self) -> None:
        if not self.committed:
            self.check()
            self.committed = True

    def _request(self, current: Pod) -> Request | None:
        if current.node:
            return None
        if not current.active:
            raise Gone(f"{current.title} is being deleted")
        if current.shape is not self.pod.shape and current.demand.requests != self.pod.demand.requests:
            raise Setback("the pod was resized while it was being bound")
        self._commit()
        metadata, target = {"name": current.name}, {"kind": "Node", "name": self.pod.node}
        return Request(
            "POST", "/binding", {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": target}
        )


def _rejection(why: str) -> Setback:
    return Setback(f"0/1 nodes are available: 1 {why}.", "pending")


def _permitted(handover: Handover) -> bool:
    try:
        return handover.permitted()
    except Unschedulable as refusal:
        raise _rejection(str(refusal)) from None
    except SchedulerError as error:
        raise Setback(str(error)) from None
