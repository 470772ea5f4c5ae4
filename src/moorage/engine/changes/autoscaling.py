"""Add nodes for Pending pods, as cluster-autoscaler does with its default expander, least-waste.

Each group is tried out in a trial of the engine itself, so DaemonSets, volumes and devices count as they will.
"""

from collections import Counter
from itertools import cycle, islice

from msgspec import Struct

from moorage.controllers.memos import remember
from moorage.controllers.nodes.memos import JOINING, NODE_GROUP, UNHELPED
from moorage.controllers.nodes.turning_away import is_repeat
from moorage.engine.changes import joining
from moorage.engine.changes.node_groups import Group, groups_of
from moorage.engine.loop import Engine
from moorage.model.effects import Event
from moorage.model.node import Node
from moorage.model.objects import Object
from moorage.model.pod import Pod
from moorage.scheduler.plugin import SchedulerError, Unschedulable

ACTOR = "cluster-autoscaler"
_EXPENDABLE_BELOW = -10  # a pod of lower priority adds no node
_MEMO = (UNHELPED, "", "")


class _Option(Struct):
    group: Group
    nodes: list[joining.Blueprint]
    pods: list[Pod]
    waste: float


def _pending(engine: Engine) -> list[Pod]:
    queue = engine.scheduler.queue
    pods = (queue.pods[key] for key in queue.parked if key not in queue.nominated)
    return [
        pod
        for pod in pods
        if not pod.shape.gated
        and pod.shape.priority >= _EXPENDABLE_BELOW
        and not any(owner.kind == "DaemonSet" for owner in pod.owners)
        and not is_repeat(engine.world, pod)
    ]


def _setting(engine: Engine) -> list[int]:
    """When this changes, a pod that no group could help is looked at again."""
    return [len(engine.store.nodes()), engine.store.last_change(NODE_GROUP)]


def _uids(memo: Object) -> frozenset[str]:
    return frozenset(memo.spec["uids"])


def has_work(engine: Engine) -> bool:
    if engine.store.all(JOINING):
        return False
    known = engine.store.get(_MEMO)
    if known is None or known.spec["setting"] != _setting(engine):
        return True
    return any(pod.uid not in known.view(_uids) for pod in _pending(engine))


def scale_up(engine: Engine) -> bool:
    """Ask for the nodes that the Pending pods need. False if there was nothing new to look at."""
    if not has_work(engine):
        return False
    joining.enlist(engine)
    world, groups, pods = engine.world, list(groups_of(engine.store)), _pending(engine)
    sizes = {group: group.size for group in groups}
    options, reasons = _choose(engine, groups, pods)
    for option in options:
        group, before = option.group, sizes[option.group]
        sizes[group] += len(option.nodes)
        cause = (
            f"scale-up of {group.name} for {len(option.pods)} Pending pods"
            if option.pods
            else f"minimum of {group.name}"
        )
        engine.play(joining.order(world, option.nodes, world.assumptions.node_ready_after, cause, group.name), ACTOR)
        limit = "" if group.maximum is None else f" (max: {group.maximum})"
        for pod in option.pods:
            message = f"pod triggered scale-up: [{{{group.name} {before}->{sizes[group]}{limit}}}]"
            engine.apply(Event(pod, "TriggeredScaleUp", message), ACTOR)
    for pod, counts in reasons.items():
        why = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items())) or "there is no node group"
        engine.apply(Event(pod, "NotTriggerScaleUp", f"pod didn't trigger scale-up: {why}", warning=True), ACTOR)
    if reasons and not groups:
        engine.notes["no node has a pool label, so --autoscale has no group to grow: give one with --node-group"] = None
    engine.play(remember(world, _MEMO, setting=_setting(engine), uids=[pod.uid for pod in pods]))
    engine.settle()
    return True


def _choose(engine: Engine, groups: list[Group], pods: list[Pod]) -> tuple[list[_Option], dict[Pod, Counter[str]]]:
    """The options to take, each on top of those before it; and why no group helps each remaining pod."""
    chosen = [
        _Option(group, _in_turn(group.blueprints, group.minimum - group.size), [], 0)
        for group in groups
        if group.size < group.minimum
    ]
    if not (chosen or pods):
        return [], {}
    with engine.trial():
        for option in chosen:
            _take(engine, option)
        while pods := _unplaced(engine, pods):
            tried = [_try(engine, group, one, pods) for group in groups if group.room > 0 for one in _ways(group)]
            if not (helpful := [option for option in tried if option.pods]):
                break
            chosen.append(min(helpful, key=lambda option: (option.waste, -len(option.pods), option.group.size)))
            _take(engine, chosen[-1])
            if not set(chosen[-1].pods) - set(_unplaced(engine, pods)):
                chosen.pop()
                break
        return chosen, _reasons(engine, groups, pods)


def _ways(group: Group) -> list[list[joining.Blueprint]]:
    """It may grow in any one zone, or in all in turn."""
    return [[one] for one in group.blueprints] + [group.blueprints] * (len(group.blueprints) > 1)


def _in_turn(blueprints: list[joining.Blueprint], count: int) -> list[joining.Blueprint]:
    return list(islice(cycle(blueprints), max(count, 0)))


def _take(engine: Engine, option: _Option) -> None:
    option.nodes = list(_join(engine, option.group, option.nodes).values())
    option.group.size += len(option.nodes)


def _join(engine: Engine, group: Group, nodes: list[joining.Blueprint]) -> dict[str, joining.Blueprint]:
    """At once. Returns those that came, by name."""
    nodes = nodes[: max(joining.MOST_NODES - len(engine.store.nodes()), 0)]
    engine.play(joining.order(engine.world, nodes, 0, "", group.name))
    names = [memo.name for memo in engine.store.all(JOINING)]
    engine.advance(joining.MOMENT)
    return dict(zip(names, nodes, strict=True))


def _unplaced(engine: Engine, pods: list[Pod]) -> list[Pod]:
    return [pod for pod in pods if (now := engine.store.pod(pod.key)) is not None and not (now.node or now.nominated)]


def _try(engine: Engine, group: Group, way: list[joining.Blueprint], pods: list[Pod]) -> _Option:
    """Add nodes while they help, in steps small enough that each fills."""
    store, added, left, step = engine.store, dict[str, joining.Blueprint](), pods, 1
    with engine.trial():
        while left and step > 0 and len(added) < group.room:
            more = _join(engine, group, _in_turn(way, min(-(-step // len(way)) * len(way), group.room - len(added))))
            added, before, left = added | more, len(left), _unplaced(engine, left)
            if len(left) < before:
                step = max(min(len(left) * len(more) // (before - len(left)) // 2, 2 * len(added)), 1)
            else:  # a gang shows nothing until all of it fits
                step = min(len(more) * 2, sum(bool(pod.shape.group) for pod in left) - len(added))
        homes = {pod: now.node or now.nominated for pod in pods if (now := store.pod(pod.key))}
        helped, taken = [pod for pod, home in homes.items() if home], set(homes.values())
        nodes = [node for name in added if name in taken and (node := store.node(name))]
    return _Option(group, [added[node.name] for node in nodes], helped if nodes else [], _waste(nodes, helped))


def _waste(nodes: list[Node], pods: list[Pod]) -> float:
    def unused(resource: str) -> float:
        room = sum(node.allocatable.get(resource, 0) for node in nodes)
        return 1 - sum(pod.demand.requests.get(resource, 0) for pod in pods) / room if room else 0

    return unused("cpu") + unused("memory")


def _reasons(engine: Engine, groups: list[Group], pods: list[Pod]) -> dict[Pod, Counter[str]]:
    reasons: dict[Pod, Counter[str]] = {pod: Counter() for pod in pods}
    for group in groups if pods else ():
        if group.room <= 0 or not group.blueprints:
            for counts in reasons.values():
                counts["max node group size reached" if group.blueprints else "not ready for scale-up"] += 1
        for blueprint in group.blueprints if group.room > 0 else ():
            with engine.trial():
                for name in _join(engine, group, [blueprint]):
                    said = {pod.shape: pod for pod in pods}
                    words = {shape: _objections(engine, pod, name) for shape, pod in said.items()}
                    for pod in pods:
                        reasons[pod].update(words[pod.shape])
    return reasons


def _objections(engine: Engine, pod: Pod, node: str) -> list[str]:
    try:
        refusals = engine.scheduler.attempt(pod).diagnosis()[0].refusals
    except (Unschedulable, SchedulerError) as error:
        return [str(error)]
    row = engine.scheduler.table.row_of.get(node)
    return [refused.event for _, refused, hit in refusals if row is not None and hit[row]] or ["no use to it"]
