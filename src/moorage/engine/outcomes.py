"""The scheduler's decisions, carried out on our own store. Nothing can go wrong here, so each is confirmed at once."""

from typing import TYPE_CHECKING

from moorage.engine.journal import Step
from moorage.model.decisions import CONDITION_REASONS, PREEMPTION_REASON, disruption_message, judged_group, scheduler_of
from moorage.model.effects import Bind, Decision, Delete, Unplaced

if TYPE_CHECKING:
    from moorage.engine.loop import Engine


def carry_out(engine: "Engine", decision: Decision) -> None:
    store, now = engine.store, engine.world.now
    if type(decision) is Bind:
        engine.steps.append(Step(now, decision.pod.shape.rules.scheduler_name, decision))
        for obj in decision.prepared:
            store.put(obj if obj.uid else engine.api.identified(obj))
        store.put(decision.pod)
        return
    assert not isinstance(decision, Bind)
    actor = scheduler_of(decision)
    engine.steps.append(Step(now, actor, decision))
    if isinstance(decision, Unplaced):
        preemptor, pod = decision.pod.title, decision.pod
        for claim in decision.released:
            store.put(claim)
        if not decision.silent:
            store.put(pod.unplaced(CONDITION_REASONS[decision.outcome], decision.message, decision.nominated, now))
    else:
        preemptor = decision.group.title
        group = store.get(decision.group.key) or decision.group
        if (judged := judged_group(decision, group, now)).raw != group.raw:
            store.put(judged)
    for victim in decision.victims:
        if (stored := store.pod(victim.key)) is not None:
            marked = store.put(stored.disrupted(PREEMPTION_REASON, disruption_message(decision), now))
            engine.apply(Delete(marked, f"preempted by {preemptor}"), actor)
