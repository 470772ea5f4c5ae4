"""A group's turn in the queue: who takes part, where they may go, and what is said of each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from moorage.model.effects import Bind, Decision, GroupVerdict, Unplaced
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask
from moorage.scheduler.groups.cycle import Cycle
from moorage.scheduler.groups.preemption import victims_for
from moorage.scheduler.plugin import Context
from moorage.scheduler.profile import Profile
from moorage.scheduler.queue import Hope
from moorage.store import Index

if TYPE_CHECKING:
    from moorage.scheduler.core import Scheduler

_MEMBERS = Index(lambda pod: ((pod.namespace, pod.shape.group),) if pod.shape.group and pod.active else ())
_FAILED = "pod group is unschedulable"
_TOO_FEW = (
    f"{_FAILED}, waiting for minCount pods from a gang to be scheduled, "
    "one or more plugins asked to wait and no plugin rejected pod"
)
_PREEMPTING = f"{_FAILED}, pod group is waiting for preemption to complete"


def _leaving(_: Context) -> dict[Key, tuple[Pod, ...]]:
    """The victims that each group waits for."""
    return {}


def decide_for_group(scheduler: "Scheduler", profile: Profile, pod: Pod) -> Iterator[Decision]:
    store, queue, name = scheduler.world.store, scheduler.queue, pod.shape.group
    group, everyone = store.find("PodGroup", name, pod.namespace), store.lookup("Pod", _MEMBERS, (pod.namespace, name))
    members = [queue.pods[one.key] for one in everyone if one.key in queue.pods and not one.shape.gated] or [pod]
    members.sort(key=lambda member: -member.shape.priority)
    for member in members:
        queue.take(member.key)
    gang = (
        group
        and "GangScheduling" in profile.points["permit"]
        and (group.spec.get("schedulingPolicy") or {}).get("gang")
    )
    least = gang.get("minCount", 1) if gang else 0
    if group is None or len(everyone) < least:
        message = f"waiting for minCount pods from a gang to appear in scheduling queue: {len(everyone)} of {least}"
        message = message if group else f'waiting for pods\'s pod group "{name}" to appear in scheduling queue'
        decisions: list[Decision] = [Unplaced(member, "pending", message, silent=True) for member in members]
        hope = Hope.OBJECTS
    else:
        placed = [scheduler.table.placed[one.key] for one in everyone if one.key in scheduler.table.placed]
        cycle = Cycle(scheduler.placer, profile, members, least - len(placed))
        cycle.nominated = {member: scheduler.suspend_nomination(member) for member in members}
        decisions = _Turn(cycle, group, placed).decisions()
        hope = Hope.ANYTHING
    # Everything is assumed before the first is yielded.
    news = []
    for decision in decisions:
        if isinstance(decision, Bind):
            queue.drop(decision.pod.key)
        elif isinstance(decision, GroupVerdict):
            scheduler.placer.assume_leaving(decision.victims)
        elif not scheduler.record(decision, hope):
            continue
        news.append(decision)
    if len(news) > 1 or any(not isinstance(one, GroupVerdict) or one.victims for one in news):
        yield from news


class _Turn:
    def __init__(self, cycle: Cycle, group: Object, placed: list[Pod]) -> None:
        self._cycle, self._group, self._placed, self._context = cycle, group, placed, cycle.placer.context
        features = self._context.features
        self._by_placement, self._as_group = (
            features["TopologyAwareWorkloadScheduling"],
            features["WorkloadAwarePreemption"],
        )
        topology = (group.spec.get("schedulingConstraints") or {}).get("topology") if self._by_placement else None
        self._key: str = topology[0]["key"] if topology else ""

    def _verdict(self, reason: str, message: str, victims: tuple[Pod, ...] = ()) -> GroupVerdict:
        members = tuple(member.key for member in self._cycle.members)
        return GroupVerdict(self._group, reason, message, self._cycle.profile.name, members, victims)  # type: ignore[arg-type]

    def _for_all(self, failed: bool, message: str) -> list[Decision]:
        said = [Unplaced(member, "error" if failed else "pending", message) for member in self._cycle.members]
        return [self._verdict("SchedulerError" if failed else "Unschedulable", message), *said]

    def _placements(self) -> list[Mask]:
        table = self._context.table
        codes = table.label(self._key).codes
        pinned = {int(codes[table.row_of[pod.node]]) for pod in self._placed}
        return [(codes == code) & table.alive for code in pinned or np.unique(codes[table.alive]).tolist() if code]

    def decisions(self) -> list[Decision]:
        cycle = self._cycle
        if len({member.shape.rules.scheduler_name for member in cycle.members}) > 1:
            return self._for_all(True, "all pods in a single pod group should have the same .spec.schedulerName set")
        within, count = None, 1
        veto = "not eligible due to workload aware preemption enabled" if self._as_group else None
        if self._key:
            placements = self._placements()
            if self._placed and len(placements) > 1:
                return self._for_all(True, f"more than 1 domain found for pod group {self._group.path}")
            if not placements:
                return self._for_all(False, "no feasible placements found")
            best, count = cycle.best_placement(placements), len(placements)
            within = placements[0] if best is None else best
            veto = "not eligible due to placement-based pod group scheduling limitation"
        decisions = cycle.run(within, veto)
        bound = sum(isinstance(decision, Bind) for decision in decisions)
        hopeful = [d for d in decisions if isinstance(d, Unplaced) and d.nominated and veto is None]
        if bound >= max(cycle.needed, 1) and not (hopeful and cycle.needed > 0):
            cycle.undo(hopeful)
            return [self._verdict("Scheduled", ""), *decisions]
        cycle.undo(decisions)
        return self._failure(decisions, bool(hopeful) and bound + len(hopeful) >= cycle.needed, count)

    def _failure(self, decisions: list[Bind | Unplaced], waits: bool, placements: int) -> list[Decision]:
        message, victims = _PREEMPTING if waits else _FAILED, tuple[Pod, ...]()
        if self._by_placement and not waits:
            message = f"0/{placements} placements are available, first placement status: {_FAILED}"
        if self._as_group:
            outcome = self._preempt()
            if isinstance(outcome, str):
                message += f", {outcome}"
            else:
                waits, victims = True, outcome
        said = [
            Unplaced(member, "pending", _TOO_FEW if not waits else message, decision.pod.node * waits)
            if isinstance(decision, Bind)
            else decision
            for member, decision in zip(self._cycle.members, decisions, strict=True)
        ]
        return [self._verdict("Unschedulable", message, victims), *said]

    def _preempt(self) -> tuple[Pod, ...] | str:
        if self._key:
            return "workload aware preemption is not supported for pod groups with scheduling constraints"
        leaving, placed = self._context.shared(_leaving), self._context.table.placed
        if any(pod.key in placed and placed[pod.key].deleted for pod in leaving.get(self._group.key, ())):
            return ()
        leaving.pop(self._group.key, None)
        outcome = victims_for(self._cycle, self._group)
        if isinstance(outcome, str):
            return outcome
        leaving[self._group.key] = outcome
        return tuple(pod for pod in outcome if pod.deleted is None)
