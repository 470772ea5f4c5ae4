"""Count by doing: add pods until the engine cannot place one. Each step is a trial, kept if it succeeds."""

from bisect import bisect_left
from collections import Counter
from contextlib import ExitStack
from zlib import crc32

import numpy as np
from msgspec import Struct, field

from moorage.answers.capacity.bounds import most_units
from moorage.answers.capacity.members import Member
from moorage.answers.findings import findings_of
from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Value
from moorage.answers.workloads import Workloads, wanted_by
from moorage.engine import Engine, Rejected
from moorage.model.effects import Bind, Create, GroupVerdict, Unplaced
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.rules import ZONE
from moorage.scheduler.plugin import SchedulerError, Unschedulable


class Blocker(Value, kw_only=True):
    reason: str  # upstream's words
    nodes: int
    zones: tuple[str, ...]
    example: str  # ours, for one of the nodes


class Stop(Value, kw_only=True):
    """What stops the next unit."""

    by: str  # nodes, quota, admission or controller
    workload: str
    message: str
    blockers: list[Blocker] = field(default_factory=list)


class Room(Value, kw_only=True):
    """Counts are units of the mix."""

    when: str
    fits: int  # the engine placed so many, and preempted nothing
    stop: Stop | None = None  # None if the count ended at its limit
    at_most: int | None = None  # no packing fits more. If it equals `fits`, that is the maximum.
    across_ties: tuple[int, int] | None = None  # the least and the most, of three ways to break ties
    without_quota: int | None = None
    by_preempting: int | None = None
    victims: dict[str, int] = field(default_factory=dict)  # of `by_preempting`, by workload
    with_surge: int | None = None  # leaving room for a rollout's extra pods


def room_for(engine: Engine, members: list[Member], when: str, limit: int) -> Room:
    """The engine is left as it was."""
    with ExitStack() as kept:
        filling = _Filling(engine, members, kept, limit)
        stop = filling.fill()
        room = Room(when=when, fits=filling.units, stop=stop)
        if stop and stop.by == "quota":
            kept.enter_context(engine.trial())
            for quota in list(engine.store.all("ResourceQuota")):
                engine.store.remove(quota.key)
            filling.fill()
            room.without_quota = filling.units
        elif filling.would_preempt:
            filling.fill(preempting=True)
            if filling.units > room.fits:
                room.by_preempting = filling.units
                room.victims = {
                    f.subject: f.count for f in findings_of(engine, filling.since) if f.rule == "preemption"
                }
        doubts = dict(engine.doubts)
    engine.doubts |= doubts
    if stop and stop.by == "nodes":
        bound = most_units(engine, [(filling.samples.get(m.title), m.weight) for m in members])
        room.at_most = bound if bound is not None and bound >= room.fits else None  # a profile may ignore a resource
        if room.at_most != room.fits and when == "now":
            counts = [room.fits, *(_count_reordered(engine, members, limit, seed) for seed in (1, 2))]
            room.across_ties = min(counts), max(counts)
    if stop and any(member.surge(room.fits) for member in members):

        def crowded(units: int) -> bool:
            return any(units * m.weight + m.surge(units) > room.fits * m.weight for m in members)

        room.with_surge = max(bisect_left(range(room.fits + 1), True, key=crowded) - 1, 0)
    return room


def _count_reordered(engine: Engine, members: list[Member], limit: int, seed: int) -> int:
    """Ties go to the first node, so another order of the nodes breaks them another way."""
    twin = engine.fork()
    nodes = list(twin.store.nodes())
    for node in nodes[::-1] if seed == 1 else sorted(nodes, key=lambda node: crc32(node.name.encode(), seed)):
        twin.store.remove(node.key)
        twin.store.put(node)
    twin.store.take_changes()
    with ExitStack() as kept:
        filling = _Filling(twin, members, kept, limit)
        filling.fill()
        return filling.units


class _Filling(Struct, dict=True):
    engine: Engine
    members: list[Member]
    kept: ExitStack
    limit: int
    units: int = 0
    would_preempt: bool = False
    samples: dict[str, Pod] = field(default_factory=dict)  # each member's pod, as admission made it

    def __post_init__(self) -> None:
        self.since, self._workload_of = len(self.engine.steps), Workloads(self.engine.store)
        self._bare: list[tuple[Member, Key]] = []

    def fill(self, preempting: bool = False) -> Stop | None:
        """Double the step until one fails, then halve it."""
        step, growing = 1, True
        while (step := min(step, self.limit - self.units)) > 0:
            with ExitStack() as attempt:
                attempt.enter_context(self.engine.trial())
                stop = self._add(step, preempting)
                if stop is None:
                    self.kept.enter_context(attempt.pop_all())
                    self.units += step
                elif step == 1:
                    return stop
            growing &= stop is None
            step = step * 2 if growing else max(step // 2, 1)
        return None

    def _add(self, units: int, preempting: bool) -> Stop | None:
        engine, since, bare = self.engine, len(self.engine.steps), list(self._bare)
        for member in self.members:
            first = len(engine.steps)
            member.grow(engine, units)
            if member.scalable is None:
                bare += [(member, s.action.obj.key) for s in engine.steps[first:] if type(s.action) is Create]
        engine.run()
        owners = {key: member for member, key in bare} | {m.key: m for m in self.members if m.key}
        for step in engine.steps[since:]:
            action = step.action
            if isinstance(action, Bind | Unplaced) and (owner := owners.get(self._workload_of(action.pod))):
                self.samples[owner.title] = action.pod
            if isinstance(action, Unplaced | GroupVerdict) and action.victims and not preempting:
                self.would_preempt = True
                pod = action.pod if isinstance(action, Unplaced) else action.group
                title = owners.get(self._workload_of(pod), self.members[0]).title
                return Stop(by="nodes", workload=title, message=action.message)
        if (stop := self._shortage(owners, since)) is None:
            self._bare = bare
        return stop

    def _shortage(self, owners: dict[Key, Member], since: int) -> Stop | None:
        engine, store = self.engine, self.engine.store
        down = {node.name for node in store.nodes() if not node.ready}
        placed: Counter[Key] = Counter()
        waiting: dict[Key, Pod] = {}
        for pod in store.pods():
            if pod.deleted is None and pod.node not in down and (key := self._workload_of(pod)) in owners:
                if not pod.node:
                    waiting.setdefault(key, pod)
                placed[key] += bool(pod.node) and (pod.active or key[0] == "Pod")
        short = [key for key in owners if placed[key] < (1 if key[0] == "Pod" else wanted_by(store.get(key)) or 0)]
        outcomes = Outcomes(engine, since)
        for rejection in (*outcomes.waiting(), *outcomes.refused.values()):
            if isinstance(rejection, Rejected):
                owner = owners.get(self._workload_of(rejection.obj))
                owner = owner or next((m for m in self.members if m.pod.labels is rejection.obj.labels), None)
                if owner or short:
                    by = "quota" if rejection.refusal.by[:1] == ("ResourceQuota",) else "admission"
                    return Stop(by=by, workload=(owner or owners[short[0]]).title, message=rejection.refusal.message)
        for key in short:
            if key in waiting:
                message = engine.scheduler.queue.said.get(waiting[key].key, ("no scheduler here takes it",))[0]
                blockers = _blockers(engine, waiting[key])
                self.samples[owners[key].title] = waiting[key]
                return Stop(by="nodes", workload=owners[key].title, message=message, blockers=blockers)
        if short:
            message = "its controller makes no more pods: it waits for one that is not ready, or its node is down"
            return Stop(by="controller", workload=owners[short[0]].title, message=message)
        return None


def _blockers(engine: Engine, pod: Pod) -> list[Blocker]:
    table, blockers = engine.scheduler.table, []
    try:
        refusals = engine.scheduler.attempt(pod).diagnosis()[0].refusals
    except (Unschedulable, SchedulerError):
        return []
    for rule, refused, hit in refusals:
        rows = np.flatnonzero(hit).tolist()
        zones = tuple(sorted({table.nodes[row].labels.get(ZONE, "") for row in rows} - {""}))
        example = f"{table.names[rows[0]]}: {rule.explain(refused, rows[0]).text}"
        blockers.append(Blocker(reason=refused.event, nodes=len(rows), zones=zones, example=example))
    return blockers
