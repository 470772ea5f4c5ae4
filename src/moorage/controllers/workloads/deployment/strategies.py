"""One step of a rollout, or of a change of scale. Each step changes a ReplicaSet, which wakes the next."""

from moorage.controllers import Effects
from moorage.controllers.workloads.deployment.rollout import DESIRED, MOST, Rollout, available, noted, size
from moorage.controllers.workloads.rosters import rosters


def roll(rollout: Rollout) -> Effects:
    new, cause = rollout.new, f"rolling update of {rollout.deployment.title}"
    if new is None:
        yield from rollout.create_new()
        return
    if size(new) != rollout.room_for_new():
        yield from rollout.scale(new, rollout.room_for_new(), cause)
        return
    floor = rollout.replicas - rollout.unavailable
    spare = rollout.total - floor - (size(new) - available(new))
    if spare <= 0:
        return
    # Old pods that serve nobody go first, or they would hold up the rollout that is to cure them.
    for old in rollout.old:
        if (count := min(spare, size(old) - available(old))) > 0:
            spare -= count
            yield from rollout.scale(old, size(old) - count, cause)
    spare = sum(map(available, rollout.sets)) - floor
    for old in rollout.old:
        if (count := min(spare, size(old))) > 0:
            spare -= count
            yield from rollout.scale(old, size(old) - count, cause)


def recreate(rollout: Rollout) -> Effects:
    cause = f"{rollout.deployment.title} is recreated"
    in_use = [old for old in rollout.old if size(old)]
    for old in in_use:
        yield from rollout.scale(old, 0, cause)
    pods_of = rosters(rollout.world.store).pods_of
    if in_use or any(not pod.finished for old in rollout.old for pod in pods_of(old.key, old.uid).values()):
        return
    if rollout.new is None:
        yield from rollout.create_new()
    elif size(rollout.new) != rollout.replicas:
        yield from rollout.scale(rollout.new, rollout.replicas, cause)


def rescale(rollout: Rollout) -> Effects:
    new, replicas = rollout.new, rollout.replicas
    cause = f"{rollout.deployment.title} wants {replicas}"
    in_use = [one for one in rollout.sets if size(one)]
    if len(in_use) <= 1:
        if rollout.sets:
            yield from rollout.scale(in_use[0] if in_use else new or rollout.sets[-1], replicas, cause)
    elif new and size(new) == noted(new, DESIRED) == available(new) == replicas:
        for old in in_use:
            if old is not new:
                yield from rollout.scale(old, 0, cause)
    elif not rollout.recreates:
        yield from _in_proportion(rollout, cause)
    if rollout.deployment.spec.get("paused"):
        yield from rollout.trim_history()


def _in_proportion(rollout: Rollout, cause: str) -> Effects:
    """In mid-rollout, each ReplicaSet keeps its share. The largest takes what rounding leaves over."""
    most = rollout.replicas and rollout.replicas + rollout.surge
    change = left = most - rollout.total
    by_age = [one for one in rollout.sets if size(one)]
    in_use = sorted(reversed(by_age) if change > 0 else by_age, key=lambda one: -size(one))
    sizes = []
    for one in in_use:
        before = noted(one, MOST) or rollout.deployment.status.get("replicas")
        share = (2 * size(one) * most + before) // (2 * before) - size(one) if before else 0 if most else -size(one)
        step = left and (min(share, left) if change > 0 else max(share, left))
        sizes.append(size(one) + step)
        left -= step
    sizes[0] = max(sizes[0] + left, 0)
    for one, count in zip(in_use, sizes, strict=True):
        yield from rollout.scale(one, count, cause)
