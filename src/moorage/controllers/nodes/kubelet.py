"""A stand-in for every kubelet. A bound pod starts after `ready_after`, and a deleted one goes after `stop_after`.

Every plan pays for this for each pod, so the pods that are due at one time share one key and one timer.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from moorage.controllers import Controller, Effects
from moorage.controllers.batches import Batch, work_off
from moorage.controllers.nodes.memos import OUTAGE, TENDED, TURNED_AWAY, TYPICAL_USAGE, node_key
from moorage.controllers.workloads.ownership import JOB_TRACKING
from moorage.model.decoding import revised
from moorage.model.effects import Create, Delete, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Key, condition_of
from moorage.model.pod import MIRROR_ANNOTATION, Pod
from moorage.model.running import STATUS_FIELDS, ended, running
from moorage.store import Change, World

_TERMINATED = 143  # the exit code after SIGTERM
_STARTING = (None, "ContainerCreating", "PodInitializing")
_MIRROR = MIRROR_ANNOTATION.encode()


def is_silent(world: World, name: str) -> bool:
    """Whether nothing is heard from the node's kubelet, so that no pod on it starts or ends."""
    if world.store.find(OUTAGE, name) is not None:
        return True
    node = world.store.node(name)
    if node is None or node.ready:
        return False
    return (condition_of(node.status, "Ready") or {}).get("status") == "Unknown"


def is_scripted(pod: Pod) -> bool:
    """Whether it asks for more than just running."""
    return b'"moorage/' in bytes(pod.annotation_data) or "activeDeadlineSeconds" in pod.shape.spec


def reconcile(world: World, key: Key) -> Effects:
    if not isinstance(key, Batch):
        from moorage.controllers.nodes.runtime import tend_and_wait

        return tend_and_wait(world, key[2])
    return work_off(world, key)


def _start(world: World, pods: list[Pod]) -> Effects:
    store, now = world.store, world.now
    measured, outages = bool(store.all(TYPICAL_USAGE)), bool(store.all(OUTAGE))
    working: dict[str, bool] = {}
    watched: dict[str, None] = {}
    for seen in pods:
        pod = store.pod(seen.key)
        if pod is None or (pod is not seen and (pod.uid != seen.uid or pod.phase != "Pending" or pod.deleted)):
            continue
        if (name := pod.node) not in working:
            node = store.node(name)
            working[name] = node is not None and node.ready and not (outages and store.find(OUTAGE, name))
        if working[name]:
            if measured or is_scripted(pod):
                watched[name] = None
            yield Write(running(pod, now))
    for name in watched:  # at once, so that a container which cannot live is never seen Ready
        from moorage.controllers.nodes.runtime import tend

        yield from tend(world, name)


def _stop(world: World, pods: list[Pod]) -> Effects:
    for seen in pods:
        pod = world.store.pod(seen.key)
        if pod is None or pod.uid != seen.uid or is_silent(world, pod.node):
            continue
        reports = pod.finalizers and (world.assumptions.stop_after != 0 or JOB_TRACKING in pod.finalizers)
        if reports and not pod.finished:
            pod = yield Write(ended(pod, world.now, _TERMINATED))  # it stays in the API, but frees its room
        yield Delete(pod, grace=0)


def _mirror_again(world: World, pods: list[Pod]) -> Effects:
    """A static pod lives on whatever becomes of its mirror in the API."""
    for pod in pods:
        if world.store.node(pod.node) and not is_silent(world, pod.node):
            raw = pod.raw
            kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
            metadata = {field: value for field, value in raw["metadata"].items() if field in kept}
            with suppress(Refusal):
                fresh = yield Create(revised(pod, raw | {"metadata": metadata, "status": {}}), cause="a static pod")
                yield Write(running(fresh, world.now))


def _is_held_up(pod: Pod) -> bool:
    """A dump shows that it cannot start, for a reason that no waiting cures, such as a missing image."""
    states = [container.get("state") or {} for field in STATUS_FIELDS for container in pod.status.get(field) or ()]
    return any((state.get("waiting") or {}).get("reason") not in _STARTING for state in states)


def _stop_batches(world: World, pods: list[Pod]) -> Iterator[Key]:
    stop_after = world.assumptions.stop_after
    latest = float("inf") if stop_after is None else world.now + stop_after
    by_time: dict[float, list[Pod]] = {}
    for pod in pods:
        by_time.setdefault(min(pod.deleted or 0.0, latest) if pod.phase == "Running" else 0.0, []).append(pod)
    return (Batch(_stop, due, time) for time, due in by_time.items())


def _watch_pods(world: World, changes: list[Change]) -> Iterator[Key]:
    starting: list[Pod] = []
    named: list[Pod] = []
    stopping, resized, mirrors, tend = [], [], [], []
    for old, new in changes:
        if new is None:
            if _MIRROR in bytes(old.annotation_data) and old.static:
                mirrors.append(old)
        elif not new.node:
            pass
        elif new.deleted is not None:
            if old is None or old.deleted != new.deleted:
                stopping.append(new)
        elif old is None:
            if new.phase != "Pending":
                if is_scripted(new):
                    tend.append(new.node)
            elif not _is_held_up(new):
                (named if new.version > world.loaded else starting).append(new)
        elif not old.node:
            starting.append(new)
        elif old.shape is not new.shape or old.annotation_data is not new.annotation_data:
            if old.shape.demand.requests != new.shape.demand.requests:
                resized.append(old)
            if is_scripted(new):
                tend.append(new.node)
    yield from _batches(world, starting, stopping, named, resized, mirrors)
    if world.store.all(TENDED):
        touched = dict.fromkeys((new or old).node for old, new in changes)
        tend += [name for name in touched if world.store.find(TENDED, name)]
    yield from map(node_key, tend)


def _batches(
    world: World, starting: list[Pod], stopping: list[Pod], named: list[Pod], resized: list[Pod], mirrors: list[Pod]
) -> Iterator[Key]:
    if world.store.all(TURNED_AWAY):
        from moorage.controllers.nodes.turning_away import is_repeat

        repeats = {pod: None for pod in (*starting, *named) if is_repeat(world, pod)}
        yield from _idle_batches(world, repeats)
        starting, named = ([pod for pod in pods if pod not in repeats] for pods in (starting, named))
    if named:
        from moorage.controllers.nodes.admitting import admit

        yield Batch(admit, named, world.now)
    if starting or named:
        yield Batch(_start, starting + named, world.now + world.assumptions.ready_after)
    yield from _stop_batches(world, stopping)
    if resized:
        from moorage.controllers.nodes.resizing import notice

        yield Batch(notice, resized, world.now)
    if mirrors:
        yield Batch(_mirror_again, mirrors, world.now)


def _idle_batches(world: World, repeats: Iterable[Pod]) -> Iterator[Key]:
    """Pods that only take the place of those turned away come for ever, so nobody waits for them."""
    from moorage.controllers.nodes.admitting import admit
    from moorage.controllers.nodes.turning_away import delay_of

    for pod in repeats:
        yield from (Batch(work, [pod], world.now + delay_of(world, pod), idle=True) for work in (admit, _start))


def _catch_up(world: World, name: str) -> Iterator[Key]:
    """What a kubelet finds to do when it comes up."""
    pods = world.store.pods_on(name)
    starting = [pod for pod in pods if pod.phase == "Pending" and pod.deleted is None and not _is_held_up(pod)]
    yield from _batches(world, starting, [pod for pod in pods if pod.deleted is not None], [], [], [])
    if world.store.find(TENDED, name):
        yield node_key(name)


def _watch_nodes(world: World, changes: list[Change]) -> Iterator[Key]:
    for old, new in changes:
        if new is not None and new.ready and (new.version > world.loaded if old is None else not old.ready):
            yield from _catch_up(world, new.name)


def _watch_outages(world: World, changes: list[Change]) -> Iterable[Key]:
    return [key for old, new in changes if new is None for key in _catch_up(world, old.name)]


def _watch_metrics(world: World, changes: list[Change]) -> Iterator[Key]:
    from moorage.controllers.nodes.usage import learn

    keys = [("Pod", new.namespace, new.name) for _, new in changes if new is not None]
    if pods := [pod for pod in map(world.store.pod, keys) if pod is not None]:
        yield Batch(learn, pods, world.now)
        yield from dict.fromkeys(node_key(pod.node) for pod in pods if pod.node)


CONTROLLER = Controller(
    "kubelet",
    reconcile,
    {"Pod": _watch_pods, "Node": _watch_nodes, OUTAGE: _watch_outages, "PodMetrics": _watch_metrics},
)
