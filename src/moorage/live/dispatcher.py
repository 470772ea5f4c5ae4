"""The live loop: show the scheduler what changed, take a few decisions, and send each on its errand.

Only this loop touches the scheduler and its store, so both stand still while it decides.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from moorage.live.binding import RESERVATIONS, Binding, Gang
from moorage.live.errands import Desk, Errand, Setback
from moorage.live.extenders import Extender
from moorage.live.logs import log
from moorage.live.monitoring import Metrics
from moorage.live.pacing import PacedQueue
from moorage.live.reporting import GroupReport, Report
from moorage.model.decisions import scheduler_of
from moorage.model.effects import Bind, Decision, GroupVerdict, Unplaced
from moorage.model.objects import Key
from moorage.scheduler import Scheduler
from moorage.scheduler.extensions.handovers import Handovers

_MOST_AT_ONCE, _SLICE_SECONDS = 64, 0.01
_RETRY_ALL_SECONDS = 300.0


class Dispatcher:
    def __init__(self, desk: Desk, scheduler: Scheduler, metrics: Metrics, extenders: Sequence[Extender]) -> None:
        self.desk, self.scheduler, self.metrics, self.extenders = desk, scheduler, metrics, extenders
        self._handovers = scheduler.context.shared(Handovers)
        self._handovers.taken_over = True
        self._time = asyncio.get_running_loop().time
        self._queue = scheduler.queue = PacedQueue(self._time)
        self._ended: list[Errand[Any]] = []
        self._tries: dict[Key, tuple[int, float]] = {}  # of pods that have failed: how often, and since when
        self._stopping = False

    async def run(self) -> None:
        """Until `stop`, and then until every errand has ended."""
        mirror, scheduler = self.desk.mirror, self.scheduler
        retry_at = self._time() + _RETRY_ALL_SECONDS
        async with asyncio.TaskGroup() as self._tasks:
            while not self._stopping:
                mirror.stirred.clear()
                self._catch_up()
                if self._time() >= retry_at:
                    retry_at = self._time() + _RETRY_ALL_SECONDS
                    scheduler.retry_all()
                # An extender may take seconds to answer, and the lease must be renewed meanwhile.
                decisions = await asyncio.to_thread(self._decide) if self.extenders else self._decide()
                self._dispatch(decisions)
                if scheduler.queue:
                    await self.desk.writer.relief()
                    continue
                pause, retry = min(retry_at, self._queue.next_wake) - self._time(), scheduler.next_retry()
                pause = pause if retry is None else min(pause, retry - self.desk.clock())
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(pause, 0.001)):
                        await mirror.stirred.wait()
            for errand in self.desk.errands.values():
                errand.call_off(Setback("the scheduler is shutting down"))

    def stop(self) -> None:
        self._stopping = True
        self.desk.mirror.stirred.set()

    def _catch_up(self) -> None:
        desk = self.desk
        self.scheduler.world.now = desk.clock()
        desk.mirror.flush()
        changes = desk.mirror.store.take_changes()
        self.scheduler.observe(changes)
        ended, self._ended = self._ended, []
        for errand in ended:
            if desk.errands.get(errand.key) is errand:
                del desk.errands[errand.key]
            if errand.setback is not None:
                self._take_back(errand.decision, errand.setback)
        for old, new in changes.get("Pod", ()) if self._tries else ():
            if new is None or (new.node and new.key not in desk.errands):
                self._tries.pop((new or old).key, None)

    def _take_back(self, decision: Decision, setback: Setback) -> None:
        scheduler, placed = self.scheduler, self.scheduler.table.placed
        subject = decision.group if isinstance(decision, GroupVerdict) else decision.pod
        if isinstance(decision, GroupVerdict):
            scheduler.forget(replace(decision, members=tuple(key for key in decision.members if key not in placed)))
        else:
            pod = scheduler.world.store.pod(subject.key)
            if pod is None or pod.uid != subject.uid or pod.node or not pod.active:
                return
            if isinstance(decision, Bind):
                scheduler.forget(decision)
                self._report(Unplaced(pod, setback.outcome, str(setback)))
            elif pod.key not in placed:  # or it has been given a node since
                scheduler.forget(decision)
        log.warning("a decision could not be carried out", subject=subject.title, error=str(setback))

    def _decide(self) -> list[Decision]:
        decisions: list[Decision] = []
        following: set[Key] = set()  # a group's decisions must be taken together
        began = last = self._time()
        for decision in self._decisions():
            decisions.append(decision)
            now = self._time()
            self.metrics.algorithm.observe(now - last)
            last = now
            if isinstance(decision, GroupVerdict):
                following = set(decision.members)
                continue
            if decision.pod.key in following:
                following.remove(decision.pod.key)
            else:
                following.clear()
            if not following and (len(decisions) >= _MOST_AT_ONCE or now - began > _SLICE_SECONDS):
                break
        for doubt in self.scheduler.take_doubts():
            log.warning("cannot tell", subject=doubt.subject, why=doubt.message)
        return decisions

    def _decisions(self) -> Iterator[Decision]:
        """A pod that trips a fault of ours must not stop all others, now and after each restart."""
        try:
            yield from self.scheduler.decide()
        except Exception as error:
            pods = self.scheduler.queue.in_hand()
            if not pods:
                raise
            log.exception("cannot decide", pods=[pod.path for pod in pods])
            for pod in pods:
                self.scheduler.placer.undo(pod)
                self.scheduler.queue.back_off(pod, self.scheduler.world.now)
            yield from (Unplaced(pod, "error", f"moorage failed: {error!r}") for pod in pods)

    def _dispatch(self, decisions: list[Decision]) -> None:
        gang_of: dict[Key, Gang] = {}
        for decision in decisions:
            if isinstance(decision, Bind):
                binding = self._binding(decision)
                if gang_of and (gang := gang_of.get(binding.key)):
                    binding.gang = gang
                    gang.members.append(binding)
                self._start(binding)
                continue
            if decision.victims:
                self.metrics.preemptions.inc()
                self.metrics.victims.observe(len(decision.victims))
            if isinstance(decision, GroupVerdict):
                if policy := (decision.group.spec.get("schedulingPolicy") or {}).get("gang"):
                    gang_of |= dict.fromkeys(decision.members, Gang(policy.get("minCount") or 1))
                self._start(GroupReport(self.desk, decision))
            elif not decision.silent or decision.released:
                self._report(decision)
                if decision.outcome == "error":  # no change in the cluster will tell us when it has passed
                    self.scheduler.forget(decision)
        for gang in gang_of.values():  # members that are bound already make up the rest
            gang.needed = min(gang.needed, len(gang.members))
        if decisions:
            self.desk.mirror.wake(RESERVATIONS)

    def _binding(self, bind: Bind) -> Binding:
        pod, profile = bind.pod, self.scheduler.profiles[scheduler_of(bind)]
        binders = [extender for extender in self.extenders if extender.bind_verb and extender.cares_for(pod)]
        return Binding(self.desk, bind, profile, self._handovers.take(pod), binders)

    def _report(self, decision: Unplaced) -> None:
        count, since = self._tries.get(decision.pod.key) or (0, self._time())
        self._tries[decision.pod.key] = count + 1, since
        log.debug("not placed", pod=decision.pod.path, why=decision.message)
        self._start(Report(self.desk, decision))

    def _start(self, errand: Errand[Any]) -> None:
        errand.task = self._tasks.create_task(self._see_through(errand))

    async def _see_through(self, errand: Errand[Any]) -> None:
        began, decision = self._time(), errand.decision
        await errand.run()
        now = self._time()
        if isinstance(errand, Binding) and errand.bound:
            count, since = self._tries.pop(errand.key, (0, began))
            self.metrics.attempted("scheduled", errand.profile.name, now - began)
            self.metrics.bound(count + 1, now - since)
            log.debug("bound", pod=errand.pod.path, node=errand.pod.node)
        elif isinstance(decision, Unplaced):
            result = "error" if decision.outcome == "error" else "unschedulable"
            self.metrics.attempted(result, scheduler_of(decision), now - began)
        self._ended.append(errand)
        self.desk.mirror.stirred.set()
