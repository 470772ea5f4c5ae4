"""One step of a rollout, or of a change of scale. Each step changes a ReplicaSet, which wakes the next."""

from moorage.controllers import Effects
from moorage.controllers.workloads.deployment.intent import MOST
from moorage.controllers.workloads.deployment.rollout import Rollout
from moorage.controllers.workloads.outline import number_in
from moorage.controllers.workloads.rosters import rosters


def roll(rollout: Rollout) -> Effects:
    new = rollout.new
    if new is None:
        yield from rollout.create_new()
        return
    room, fewest = rollout.room_for_new(), rollout.intent.fewest
    if new.size == room == rollout.total:
        return
    cause = f"rolling update of {rollout.deployment.title}"
    if new.size != room:
        yield from rollout.scale(new, room, cause)
        return
    spare = rollout.total - fewest - (new.size - new.available)
    if spare <= 0:
        return
    # Old pods that serve nobody go first, or they would hold up the rollout that is to cure them.
    for old in rollout.old:
        if (count := min(spare, old.size - old.available)) > 0:
            spare -= count
            yield from rollout.scale(old, old.size - count, cause)
    spare = sum(one.available for one in rollout.sets) - fewest
    for old in rollout.old:
        if (count := min(spare, old.size)) > 0:
            spare -= count
            yield from rollout.scale(old, old.size - count, cause)


def recreate(rollout: Rollout) -> Effects:
    cause = f"{rollout.deployment.title} is recreated"
    in_use = [old for old in rollout.old if old.size]
    for old in in_use:
        yield from rollout.scale(old, 0, cause)
    pods_of = rosters(rollout.world.store).pods_of
    if in_use or any(not pod.finished for old in rollout.old for pod in pods_of(old.obj.key, old.obj.uid).values()):
        return
    if rollout.new is None:
        yield from rollout.create_new()
    elif rollout.new.size != rollout.intent.replicas:
        yield from rollout.scale(rollout.new, rollout.intent.replicas, cause)


def rescale(rollout: Rollout) -> Effects:
    new, replicas = rollout.new, rollout.intent.replicas
    cause = f"{rollout.deployment.title} wants {replicas}"
    in_use = [one for one in rollout.sets if one.size]
    if len(in_use) <= 1:
        if rollout.sets:
            yield from rollout.scale(in_use[0] if in_use else new or rollout.sets[-1], replicas, cause)
    elif new and new.size == new.desired == new.available == replicas:
        for old in in_use:
            if old is not new:
                yield from rollout.scale(old, 0, cause)
    elif not rollout.intent.recreates:
        yield from _in_proportion(rollout, cause)
    if rollout.intent.paused:
        yield from rollout.trim_history()


def _in_proportion(rollout: Rollout, cause: str) -> Effects:
    """In mid-rollout, each ReplicaSet keeps its share. The largest takes what rounding leaves over."""
    most = rollout.intent.replicas and rollout.intent.most
    change = left = most - rollout.total
    by_age = [one for one in rollout.sets if one.size]
    in_use = sorted(reversed(by_age) if change > 0 else by_age, key=lambda one: -one.size)
    sizes = []
    for one in in_use:
        before = number_in(one.obj.annotations.get(MOST)) or rollout.status.get("replicas")
        share = (2 * one.size * most + before) // (2 * before) - one.size if before else 0 if most else -one.size
        step = left and (min(share, left) if change > 0 else max(share, left))
        sizes.append(one.size + step)
        left -= step
    sizes[0] = max(sizes[0] + left, 0)
    for one, count in zip(in_use, sizes, strict=True):
        yield from rollout.scale(one, count, cause)
