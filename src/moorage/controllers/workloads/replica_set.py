"""ReplicaSets and ReplicationControllers keep a number of like pods."""

from functools import cached_property
from itertools import repeat

from moorage.controllers import Controller, Effects
from moorage.controllers.workloads.actions import create_pods, delete_pods, field, restated
from moorage.controllers.workloads.census import ACTIVE, AVAILABLE, DELETED, FINISHED, READY, UPDATED, Census, Standard
from moorage.controllers.workloads.outline import outline_of
from moorage.controllers.workloads.ownership import (
    BY_CONTROLLER,
    adopt_pods,
    count_pods,
    its_dependants,
    unless_restated,
)
from moorage.controllers.workloads.removal import RemovalQueue
from moorage.controllers.workloads.rosters import Roster, controller_in, rosters, workload_at
from moorage.controllers.workloads.selecting import own_selector
from moorage.controllers.workloads.templates import labels_in, pod_of
from moorage.model.effects import Create, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object, RawObject, condition_of
from moorage.model.timestamps import timestamp
from moorage.store import World


class _Replicas(Census):
    spec: RawObject | None = None  # the owner's, as last seen: a new status leaves it the same object
    answered: tuple[Object, int] | None = None  # the owner and `moves` when nothing was left to do

    @cached_property
    def removals(self) -> RemovalQueue:
        return RemovalQueue()


def reconcile(world: World, key: Key) -> Effects:
    owner = workload_at(world.store, key)
    if owner is None or (owner.version <= world.loaded and _is_history(world, owner)):
        return
    spec, known = owner.spec, rosters(world.store).of(owner).census
    if known is not None and known.spec is spec:
        standard = known.standard
    else:
        standard = Standard(own_selector(owner), spec.get("minReadySeconds") or 0, labels_in(spec["template"]))
    yield from adopt_pods(world, owner, standard.selector)
    census = yield from count_pods(world, owner, _Replicas, standard)
    if census.answered == (owner, census.moves):
        return  # it was woken by its own writes, or by a change that does not count

    refusal, active, wanted = None, census.count(ACTIVE), field(spec, "replicas", 1)
    if active < wanted:
        cause = f"{owner.title} has {active} of {wanted} pods"
        creation = Create(pod_of(owner, spec["template"]), f"{owner.name}-", cause)
        refusal = yield from create_pods(world, owner, repeat(creation, wanted - active))
    elif active > wanted and owner.deleted is None:
        surplus = census.removals.take(world, census.roster, _family(world, owner), active - wanted)
        yield from delete_pods(owner, surplus, f"{owner.title} was scaled down to {wanted}")
    census.update()
    status = _status(world, owner, census, refusal)
    if (stated := restated(owner, status)) is not owner:
        owner = yield Write(stated)
    if standard.min_ready:
        yield from census.wake_ups()
    done = status["replicas"] == wanted and not standard.min_ready
    census.spec, census.answered = spec, (owner, census.moves) if done else None


def _is_history(world: World, owner: Object) -> bool:
    numbers = owner.view(outline_of)
    idle = numbers.observed and not (numbers.size or numbers.counts.replicas or numbers.counts.terminating_replicas)
    return idle and not rosters(world.store).pods_of(owner.key, owner.uid)


def _family(world: World, owner: Object) -> list[Roster]:
    named = controller_in(owner.owners, owner.namespace)
    siblings = world.store.lookup(owner.kind, BY_CONTROLLER, named[0]) if named else []
    return [rosters(world.store).of(sibling) for sibling in siblings]


def _status(world: World, owner: Object, census: Census, refusal: Refusal | None) -> RawObject:
    conditions = [c for c in owner.status.get("conditions") or () if refusal or c["type"] != "ReplicaFailure"]
    if refusal and not condition_of(owner.status, "ReplicaFailure"):
        failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal.message}
        conditions.append(failure | {"lastTransitionTime": timestamp(world.now)})
    counts_terminating = owner.kind == "ReplicaSet" and world.features["DeploymentReplicaSetTerminatingReplicas"]
    return {
        "replicas": census.count(ACTIVE),
        "fullyLabeledReplicas": census.count(ACTIVE | UPDATED) or None,
        "readyReplicas": census.count(ACTIVE | READY) or None,
        "availableReplicas": census.count(ACTIVE | AVAILABLE) or None,
        "terminatingReplicas": census.count(DELETED, FINISHED) if counts_terminating else None,
        "observedGeneration": owner.generation,
        "conditions": conditions or None,
    }


CONTROLLER = tuple(
    Controller(name, reconcile, {kind: unless_restated, "Pod": its_dependants(kind)})
    for name, kind in (("replicaset-controller", "ReplicaSet"), ("replication-controller", "ReplicationController"))
)
