"""Replace the pods of a controller that the sources lack, or that we do not model, with pods like them.

The number that it wants is taken to be the number that it had when the first one was lost.
"""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

from moorage.controllers import Controller, Effects
from moorage.controllers.batches import Batch, work_off
from moorage.controllers.workloads.ownership import JOB_TRACKING, absence_key, without_finalizer
from moorage.controllers.workloads.rosters import controller_in, rosters
from moorage.controllers.workloads.templates import twin_of
from moorage.model.decoding import memo
from moorage.model.effects import Create, Delete, Write
from moorage.model.errors import Doubt
from moorage.model.kinds import KINDS
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.store import Change, World

_Named: TypeAlias = tuple[Key, str]
_MAKERS = ("DaemonSet", "Job", "ReplicaSet", "ReplicationController", "StatefulSet")
_ONE_FOR_ONE = ("DaemonSet", "StatefulSet")  # a pod must be gone before another takes its name or its node


def _needs_stand_in(world: World, key: Key, uid: str) -> bool:
    owner = world.store.get(key)
    if key[0] in KINDS:
        return key[0] in _MAKERS and (owner is None or owner.uid != uid)
    return not world.complete and (owner is None or owner.deleted is None)  # against a server, the real one may run


def _watch(world: World, changes: list[Change]) -> Iterable[Key]:
    lost: dict[_Named | None, list[Pod]] = {}
    for old, new in changes:
        if old is not None and old.owners and (new is None or not new.active):
            lost.setdefault(controller_in(old.owners, old.namespace), []).append(old)
    return [
        Batch(_replace, pods, world.now) for named, pods in lost.items() if named and _needs_stand_in(world, *named)
    ]


def _replace(world: World, lost: list[Pod]) -> Effects:
    store, named = world.store, controller_in(lost[0].owners, lost[0].namespace)
    assert named is not None
    (kind, namespace, name), uid = named
    for seen in lost:
        if (pod := store.pod(seen.key)) is not None and JOB_TRACKING in pod.finalizers and not pod.active:
            yield Write(without_finalizer(pod, JOB_TRACKING))
    pods, key = rosters(store).pods_of(*named), absence_key(namespace, name, uid)
    done = {pod.name for pod in pods.values() if pod.phase == "Succeeded" and pod.deleted is None}
    newly = [pod for pod in lost if pod.active and pod.name not in done]
    active = sum(pod.active for pod in pods.values())
    known = store.get(key)
    if known is None:
        known = yield Write(memo(key, replicas=active + len(newly)))
    home, wanted = store.find("Namespace", namespace), known.spec["replicas"]
    if not wanted or (home is not None and home.deleted is not None):
        if not pods:
            yield Delete(known)
        return
    title = f"{kind} {namespace}/{name}"
    if kind not in KINDS and newly:
        yield Doubt(title, "its controller is not modelled: each pod that it loses is taken to come back as it was")
    twins: dict[Hashable, Pod] = {}
    for pod in lost if kind in _ONE_FOR_ONE else newly[: max(wanted - active, 0)]:
        if kind in _ONE_FOR_ONE and not _has_left_a_gap(world, kind, pod):
            continue
        likeness = pod.name if kind in _ONE_FOR_ONE else (pod.shape, pod.labels)
        twin = twins[likeness] = twins.get(likeness) or twin_of(pod, keep_name=kind == "StatefulSet")
        yield Create(twin, f"{name}-", f"in place of {pod.name}, as {title} presumably would")


def _has_left_a_gap(world: World, kind: str, pod: Pod) -> bool:
    if kind == "StatefulSet":
        return world.store.get(pod.key) is None
    from moorage.controllers.workloads.daemon_set.placement import belonging

    node = world.store.node(pod.node)
    if node is None or any(other.owners == pod.owners for other in world.store.pods_on(pod.node)):
        return False
    return belonging(pod.shape.rules, node, world.features["TaintTolerationComparisonOperators"])[0]


CONTROLLER = Controller("stand-in", work_off, {"Pod": _watch})
