"""Decide for one pod, and assume the decision: the table and the ledger count it before anyone has confirmed it."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from moorage.model.decisions import PREEMPTION_REASON
from moorage.model.effects import Bind, Unplaced
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.model.rules import REGION, ZONE
from moorage.scheduler.arrays import EXCLUDED, Mask
from moorage.scheduler.attempt import Attempt, Sifted, no_nodes
from moorage.scheduler.plugin import Context, Rule, SchedulerError, Unschedulable, Withheld
from moorage.scheduler.preemption import NOT_HELPFUL, Preemption
from moorage.scheduler.profile import Profile
from moorage.scheduler.queue import Hope
from moorage.scheduler.roster import Roster

_NO_CLAIMS = "no new claims to deallocate"


class Placer:
    def __init__(self, context: Context, details: bool) -> None:
        self.context, self.table, self._details = context, context.table, details
        self.nominees = Roster(self.table, lambda row: self.table.nominees.get(row, {}).values())
        self.hope: int = Hope.ANYTHING  # of the pod that last failed
        self._reserved: dict[Key, list[Rule]] = {}
        self._copies_topology = context.features["PodTopologyLabelsAdmission"]
        self._clears_nomination = context.features["ClearingNominatedNodeNameAfterBinding"]
        self._failed_plan: object = None
        self._last_failure: tuple[Hashable, str, int] = (), "", 0

    def place(
        self, profile: Profile, pod: Pod, nominated: str = "", within: Mask | None = None, veto: str | None = None
    ) -> Bind | Unplaced:
        """`veto` is a pod group's reason that the pod may not preempt; with "", no failure is put into words."""
        table = self.table
        if not table.count:
            self.hope = Hope.NODES
            return Unplaced(pod, "pending", "no nodes available to schedule pods")
        try:
            attempt = Attempt(profile, pod, self.nominees, within)
            if nominated and (row := table.row_of.get(nominated)) is not None and attempt.fits_on(row):
                return self.assume(attempt, row)
            if attempt.plan is self._failed_plan and self._situation(attempt, nominated, veto) == self._last_failure[0]:
                _, message, self.hope = self._last_failure
                return Unplaced(pod, "pending", message)
            total = attempt.totals()
            row = int(total.argmax())
            best = total.item(row)
            if best == EXCLUDED:
                return Unplaced(pod, "pending", "") if veto == "" else self._fail(attempt, nominated, veto)
            rest = total[row + 1 :]
            tied = len(rest) > 0 and (rest.item(0) == best or rest.item(rest.argmax()) == best)
            several = self._details and np.count_nonzero(total > EXCLUDED) > 1
            return self.assume(attempt, row, tied, attempt.scores(total) if several else None)
        except Withheld as wait:
            self.hope = Hope.OBJECTS
            return Unplaced(pod, "pending", str(wait), nominated, silent=True)
        except Unschedulable as refusal:
            return self._refuse(profile, pod, refusal, nominated, veto)
        except SchedulerError as error:
            self.hope = Hope.ANYTHING
            return Unplaced(pod, "error", str(error))

    def assume(
        self, attempt: Attempt, row: int, tied: bool = False, scores: dict[str, dict[str, int]] | None = None
    ) -> Bind:
        node = self.table.nodes[row]
        topology = topology_of(node) if self._copies_topology else ()
        pod = attempt.pod.bound(node.name, self.context.world.now, topology, self._clears_nomination)
        self.table.place(pod)
        bind = Bind(pod, (), (), tied, scores)
        if attempt.own:
            try:
                self._reserve(attempt, row, bind)
            except Unschedulable as refusal:
                self.undo(pod)
                raise Unschedulable(f"1 {refusal}", refusal.detail, after_choice=True) from None
            except SchedulerError:
                self.undo(pod)
                raise
        return bind

    def _reserve(self, attempt: Attempt, row: int, bind: Bind) -> None:
        key = bind.pod.key
        for rule in attempt.own:
            if rule.unreserves:
                self._reserved.setdefault(key, []).append(rule)
            if (reservation := rule.reserve(bind.pod, row)) is not None:
                self.context.ledger.assume(key, reservation.prepared)
                self.context.doubts.update(dict.fromkeys(reservation.doubts))
                bind.prepared += reservation.prepared
                bind.devices += reservation.devices
                if reservation.pod is not None:
                    bind.pod = reservation.pod
                    self.table.place(bind.pod)

    def confirm(self, key: Key) -> None:
        self._reserved.pop(key, None)

    def undo(self, pod: Pod) -> None:
        for rule in reversed(self._reserved.pop(pod.key, ())):
            rule.unreserve(pod)
        self.context.ledger.release(pod.key)
        self.table.remove(pod.key)

    def assume_leaving(self, victims: tuple[Pod, ...]) -> None:
        now = self.context.world.now
        for victim in victims:
            if victim.deleted is None:
                leaving = victim.disrupted(PREEMPTION_REASON, "", now)
                self.table.place(
                    leaving.marked_deleted(now + victim.shape.grace, victim.shape.grace, victim.finalizers)
                )

    def _situation(self, attempt: Attempt, nominated: str, veto: str | None) -> Hashable:
        """With the plan, all that a failure depends on. None if there is more."""
        if attempt.own or nominated or attempt.within is not None:
            return None
        return attempt.ranking, attempt.pod.shape.priority, attempt.pod.shape.preempts, veto, self.table.clock

    def _fail(self, attempt: Attempt, nominated: str, veto: str | None) -> Unplaced:
        pod, situation = attempt.pod, self._situation(attempt, nominated, veto)
        sifted, message = attempt.diagnosis()
        self.hope = _hope(sifted) | (Hope.OBJECTS if attempt.own else 0)
        decision = Unplaced(pod, "pending", message, nominated)
        self._post_filter(attempt.profile, decision, attempt, sifted.resolvable, veto)
        if situation is not None and not decision.nominated:
            self._failed_plan, self._last_failure = attempt.plan, (situation, decision.message, self.hope)
        return decision

    def _refuse(self, profile: Profile, pod: Pod, refusal: Unschedulable, nominated: str, veto: str | None) -> Unplaced:
        self.hope = Hope.ANYTHING if refusal.after_choice else Hope.OBJECTS | Hope.NODES
        total = 1 if refusal.after_choice else self.table.count
        decision = Unplaced(pod, "pending", f"0/{total} nodes are available: {refusal}.")
        if refusal.after_choice:
            return decision
        decision.nominated = nominated
        order = list(profile.points["preFilter"])
        earlier = order[: order.index("DynamicResources")] if "DynamicResources" in order else order
        if "DynamicResources" in profile.points["postFilter"] and refusal.plugin in earlier:
            decision.message += " not found"  # upstream's DRA plugin misses its own state, and says just this
        else:
            self._post_filter(profile, decision, None, None, veto)
        return decision

    def _post_filter(
        self, profile: Profile, decision: Unplaced, attempt: Attempt | None, resolvable: Mask | None, veto: str | None
    ) -> None:
        words = []
        for name in profile.points["postFilter"]:
            if name == "DefaultPreemption":
                if not (why_not := veto or self._preempt(decision, attempt, resolvable)):
                    return
                words.append(f"preemption: {why_not}")
                continue
            rule = next((rule for rule in attempt.own if rule.name == name), None) if attempt else None
            released: tuple[Object, ...]
            said, released = (rule and rule.release(decision.pod)) or (_NO_CLAIMS * (name == "DynamicResources"), ())
            decision.released += released
            words += [said] if said else []
        if not profile.points["postFilter"] and self._clears_nomination:
            decision.nominated = ""
        decision.message = f"{decision.message} {', '.join(words)}".rstrip()

    def _preempt(self, decision: Unplaced, attempt: Attempt | None, resolvable: Mask | None) -> str:
        preemption = self.context.shared(Preemption)
        if why_not := preemption.refusal(decision.pod, decision.nominated, resolvable):
            return why_not
        if attempt is None or resolvable is None:
            decision.nominated = ""
            return no_nodes(self.table.count, {NOT_HELPFUL: self.table.count})
        outcome = preemption.run(attempt, resolvable)
        decision.nominated = outcome.node or ""
        skipping = self.context.features["terminating_victims_are_skipped"]
        decision.victims = tuple(pod for pod in outcome.victims if pod.deleted is None or not skipping)
        return outcome.message


def topology_of(node: Object) -> tuple[tuple[str, str], ...]:
    return _topology(node.labels.get(ZONE), node.labels.get(REGION))


@lru_cache(maxsize=1024)
def _topology(*values: str | None) -> tuple[tuple[str, str], ...]:
    return tuple((key, value) for key, value in zip((ZONE, REGION), values, strict=True) if value is not None)


def _hope(sifted: Sifted) -> int:
    hope = Hope.NODES
    for rule, refused, _ in sifted.refusals:
        if not rule.static:
            hope |= Hope.ROOM | (Hope.COMPANY if rule.helped_by_pods else 0)
            if "/" in refused.event or not rule.local:  # a device class, or a namespace's labels
                hope |= Hope.OBJECTS
    return hope
