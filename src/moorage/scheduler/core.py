"""The scheduler: changes in, decisions out. It does no I/O, so the same one runs offline, in the sandbox and live."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from moorage.model.effects import Bind, Decision, Unplaced
from moorage.model.errors import Doubt
from moorage.model.kinds import CONFIGURATION
from moorage.model.objects import Labels, RawObject
from moorage.model.pod import GATED_MESSAGE, Pod
from moorage.scheduler.attempt import Attempt
from moorage.scheduler.hints import Listeners, fails_like_its_twins, frees_only_shut_room, heeded_by
from moorage.scheduler.news import ENABLING, changes_rules, prospects
from moorage.scheduler.placer import Placer
from moorage.scheduler.plugin import Context, Plugin
from moorage.scheduler.profile import PluginFactory, Profile
from moorage.scheduler.queue import Hope, Queue
from moorage.scheduler.setup import build_profiles, sorter_of
from moorage.scheduler.table import NodeTable
from moorage.store import Change, World

_LEFT, _LEFT_SHUT = Hope.ROOM | Hope.COMPANY, Hope.SHUT_ROOM | Hope.COMPANY


class Scheduler:
    def __init__(
        self, world: World, details: bool = False, config: RawObject | None = None, extra: Iterable[PluginFactory] = ()
    ) -> None:
        """Without `config`, the store's KubeSchedulerConfiguration serves. `extra` plugins join every profile."""
        self.world, self.details, self._config, self._extra = world, details, config, tuple(extra)
        self.table = NodeTable()
        self.context = Context(world, self.table)
        self.placer = Placer(self.context, details)
        self._queue = Queue()
        self._profiles: dict[str, Profile] | None = None
        self._sorter: Plugin | None = None
        self._filled = False  # the table stays empty until a pod needs it
        self._groups = world.features["GenericWorkload"] and world.features["group_cycle"]

    @property
    def profiles(self) -> dict[str, Profile]:
        if self._profiles is None:
            self._profiles = self._configure()
        return self._profiles

    def _configure(self) -> dict[str, Profile]:
        profiles = build_profiles(self.context, self._config, self._extra)
        self._sorter = sorter_of(profiles.values())
        return profiles

    @property
    def queue(self) -> Queue:
        return self._queue

    @queue.setter
    def queue(self, queue: Queue) -> None:
        for key, node in self._queue.nominated.items():
            self.table.withdraw(key, node)
        self._queue = queue
        for key, node in queue.nominated.items() if self._filled else ():
            self.table.nominate(queue.pods[key], node)

    def take_doubts(self) -> dict[Doubt, None]:
        doubts, self.context.doubts = self.context.doubts, {}
        return doubts

    def fill(self) -> NodeTable:
        if not self._filled:
            self._filled, table = True, self.table
            table.add_nodes(self.world.store.nodes())
            for pod in self.world.store.pods():
                if pod.node and not pod.finished:
                    table.place(pod)
            self.queue = self._queue
        return self.table

    def attempt(self, pod: Pod) -> Attempt:
        """Judge a pod without deciding anything. Raises Unschedulable, as its methods may SchedulerError."""
        self.fill()
        profile = self.profiles.get(pod.shape.rules.scheduler_name) or next(iter(self.profiles.values()))
        return Attempt(profile, pod, self.placer.nominees)

    # Events in

    def observe(self, changes: Mapping[str, list[Change]]) -> None:
        """This may be called between any two decisions."""
        if CONFIGURATION in changes:
            self._profiles = self._configure()
        self.context.ledger.observe(changes)
        news = 0 if ENABLING.isdisjoint(changes) else Hope.OBJECTS
        for old, new in changes.get("Node", ()):
            news |= prospects(old, new)
            if self._filled:
                self.table.set_node((new or old).name, new)
        if self._profiles and changes_rules(changes):
            for profile in self._profiles.values():
                profile.forget_rules()
        if "Pod" in changes:
            news |= self._observe_pods(changes["Pod"])
        self._queue.wake(news, self._rank)
        if news & Hope.COMPANY and self._queue.listeners:
            self._queue.wake_listeners(_company_in(changes.get("Pod", ())), self._rank)

    def _observe_pods(self, changes: list[Change]) -> int:
        table, queue, news, filled = self.table, self._queue, 0, self._filled
        placed, room, company = table.placed, Hope.ROOM, Hope.COMPANY
        for old, new in changes:
            if old is not None and (new is None or new.uid != old.uid or (old.node and not new.node)):
                news |= self._let_go(old)
                old = None
            if new is None:
                continue
            key = new.key
            if not new.node:
                if key not in placed or not new.active:
                    news |= self._wait(old, new)
                continue
            if key in queue.pods:
                news |= self.nominate(new, "")
                queue.drop(key)
            if new.phase in ("Succeeded", "Failed"):
                news |= self._let_go(new) if old is None or not old.finished else 0
            elif old is None or not old.node:
                news |= company
                if filled:
                    queue.forgive(key)
                    self.placer.confirm(key)
                    if placed.get(key) is not new and (assumed := table.place(new)) and assumed.node != new.node:
                        news |= room
            else:
                if filled:
                    table.place(new)
                if old.shape is not new.shape or old.resized is not new.resized or old.labels is not new.labels:
                    news |= room | company
                elif old.deleted != new.deleted:
                    news |= company
        return news

    def _let_go(self, pod: Pod) -> int:
        freed = self.nominate(pod, "") or pod.node or pod.key in self.table.placed
        shut = self._queue.parked and frees_only_shut_room(pod, self.world.store.node(pod.node))
        self._queue.drop(pod.key)
        self._queue.forgive(pod.key)
        self.placer.undo(pod)
        return (_LEFT_SHUT if shut else _LEFT) if freed else 0

    def _wait(self, old: Pod | None, pod: Pod) -> int:
        queue, key = self._queue, pod.key
        if not pod.active or pod.shape.rules.scheduler_name not in self.profiles:
            return self._let_go(pod)
        if old is None or key not in queue.pods:
            queue.push(pod, self._rank(pod))
            return self.nominate(pod, pod.nominated) if pod.nominated else 0
        queue.pods[key] = pod
        if old.shape is not pod.shape or old.labels is not pod.labels or old.claim_names != pod.claim_names:
            queue.push(pod, self._rank(pod))
        # What we said ourselves comes back late; only someone else's word counts.
        outside = old.nominated != pod.nominated and pod.nominated and key not in queue.said
        return self.nominate(pod, pod.nominated) if outside else 0

    def _rank(self, pod: Pod) -> Any:
        return -pod.shape.priority if self._sorter is None else self._sorter.order(pod)

    def nominate(self, pod: Pod, node: str) -> int:
        """Returns the news if this frees room elsewhere."""
        old = self._queue.nominated.pop(pod.key, "")
        if old:
            self.table.withdraw(pod.key, old)
        if node:
            self._queue.nominated[pod.key] = node
            if self._filled:
                self.table.nominate(pod, node)
        return Hope.ROOM if old and old != node else 0

    def forget(self, decision: Decision) -> None:
        """A decision could not be carried out: count again what the store shows, and retry after a back-off."""
        store, keys = (
            self.world.store,
            [decision.pod.key] if isinstance(decision, Bind | Unplaced) else decision.members,
        )
        for victim in () if isinstance(decision, Bind) else decision.victims:
            if (stored := store.pod(victim.key)) is not None and stored.node and not stored.finished:
                self.table.place(stored)
        for pod in filter(None, map(store.pod, keys)):
            if not pod.node and pod.active and (not isinstance(decision, Bind) or pod.uid == decision.pod.uid):
                self._queue.wake(
                    self._let_go(pod) if isinstance(decision, Bind) else self.nominate(pod, ""), self._rank
                )
                self._queue.said.pop(pod.key, None)
                self._queue.back_off(pod, self.world.now)

    def retry_all(self) -> None:
        """Upstream's safety net, every five minutes."""
        self._queue.said.clear()
        self._queue.listeners = Listeners()
        self._queue.wake(Hope.ANYTHING, self._rank)

    def next_retry(self) -> float | None:
        return min(self._queue.backing_off.values(), default=None)

    # Decisions out

    def decide(self) -> Iterator[Decision]:
        """Empty the queue. Each decision is assumed before it is yielded.

        The caller may stop after any decision but a GroupVerdict, which its members' decisions follow.
        """
        if self._queue.backing_off:
            self._queue.end_backoffs(self.world.now, self._rank)
        if not self._queue:
            return
        self.fill()
        profiles, place = self.profiles, self.placer.place
        while (pod := (queue := self._queue).pop()) is not None:
            shape = pod.shape
            profile = profiles[shape.rules.scheduler_name]
            decision: Bind | Unplaced
            if shape.gated and "SchedulingGates" in profile.points["preEnqueue"]:
                decision, self.placer.hope = Unplaced(pod, "gated", GATED_MESSAGE, silent=True), 0
            elif shape.group and self._groups:
                from moorage.scheduler.groups import decide_for_group

                yield from decide_for_group(self, profile, pod)
                continue
            elif queue.nominated:
                decision = place(profile, pod, self.suspend_nomination(pod))
            else:
                decision = place(profile, pod)
            if type(decision) is Bind:
                queue.drop(pod.key)
                yield decision
            elif self.record(decision, self.placer.hope):  # type: ignore[arg-type]
                yield decision
            elif not queue.nominated and decision.outcome == "pending" and fails_like_its_twins(pod, profile):  # type: ignore[union-attr]
                queue.park_twins(pod, heeded_by(pod, profile) or ())

    def suspend_nomination(self, pod: Pod) -> str:
        """A pod must not be in its own way while it is tried."""
        node = self._queue.nominated.get(pod.key, "")
        self.nominate(pod, "")
        return node

    def record(self, decision: Unplaced, hope: int) -> bool:
        """Park the pod and assume its preemption. Returns whether the decision is news."""
        queue, pod = self._queue, decision.pod
        if decision.nominated:
            self.nominate(pod, decision.nominated)
            hope |= Hope.ROOM
        elif queue.said.get(pod.key, ("", ""))[1]:
            queue.wake(Hope.ROOM, self._rank)
        if decision.victims:
            self.placer.assume_leaving(decision.victims)
            for other in list(self.table.nominees.get(self.table.row_of[decision.nominated], {}).values()):
                if other.shape.priority < pod.shape.priority:
                    self.nominate(other, "")
                    queue.push(other, self._rank(other))
        queue.park(pod.key, self._narrow(decision, hope))
        said, queue.said[pod.key] = queue.said.get(pod.key), (decision.message, decision.nominated)
        return (
            said != queue.said[pod.key] or bool(decision.released) or any(v.deleted is None for v in decision.victims)
        )

    def _narrow(self, decision: Unplaced, hope: int) -> int:
        if not hope & _LEFT:
            return hope
        pod, shut_room = decision.pod, Hope.SHUT_ROOM
        selectors = heeded_by(pod, self.profiles[pod.shape.rules.scheduler_name])
        if selectors is None or decision.nominated or decision.outcome != "pending":
            return hope | shut_room
        self._queue.listeners.add(pod.key, selectors)
        shares = pod.shape.volumes or pod.shape.claims  # a pod on any node may hold what it needs
        return hope & ~_LEFT_SHUT | (shut_room if shares else 0)

    def check(self) -> None:
        """Raise AssertionError unless the arrays equal a rebuild from the store. Nothing may be in flight."""
        fresh = Scheduler(self.world).fill()
        table = self.fill()
        assert {key: pod.node for key, pod in table.placed.items()} == {k: p.node for k, p in fresh.placed.items()}
        assert table.count == fresh.count and table.priorities == fresh.priorities
        names = [node.name for node in self.world.store.nodes()]
        ours, theirs = ([one.row_of[name] for name in names] for one in (table, fresh))
        for resource in {*table.resources, *fresh.resources}:
            assert np.array_equal(table.used(resource)[ours], fresh.used(resource)[theirs]), resource
            assert np.array_equal(table.allocatable(resource)[ours], fresh.allocatable(resource)[theirs]), resource
        table.census.check(table.placed.values(), table.row_of)


def _company_in(changes: Iterable[Change]) -> Iterable[Labels]:
    moved = (pair for pair in changes if not all(pair) or _presence(pair[0]) != _presence(pair[1]))
    return dict.fromkeys(pod.labels for pair in moved for pod in pair if pod is not None and pod.node)


def _presence(pod: Pod) -> tuple[object, ...]:
    return pod.uid, pod.node, pod.labels, pod.deleted, pod.finished
