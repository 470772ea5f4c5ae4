"""A Deployment moves its replicas from old ReplicaSets to the one that has its template."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.controllers.workloads.deployment import strategies
from moorage.controllers.workloads.deployment.intent import intent_of
from moorage.controllers.workloads.deployment.recovery import recover_replica_sets
from moorage.controllers.workloads.deployment.rollout import ReplicaSet, Rollout
from moorage.controllers.workloads.deployment.status import note_pause, report
from moorage.controllers.workloads.ownership import claim, its_dependants, unless_restated
from moorage.controllers.workloads.rosters import controller_in, controller_of
from moorage.model.objects import Key
from moorage.store import Change, World


def reconcile(world: World, key: Key) -> Effects:
    deployment = world.store.get(key)
    if deployment is None:
        return
    intent = deployment.view(intent_of)
    if deployment.version <= world.loaded or not deployment.status:
        yield from recover_replica_sets(world, deployment, intent.selector)
    sets = list(map(ReplicaSet, (yield from claim(world, deployment, "ReplicaSet", intent.selector))))
    for one in sets:
        if not one.observed:
            return  # its numbers are stale, and the fresh ones will wake us
    rollout = Rollout(world, deployment, intent, sets)
    if rollout.new:
        yield from rollout.promote(rollout.new)
    rolling = False
    if deployment.deleted is None:
        note_pause(rollout)
        if intent.paused or rollout.was_rescaled():
            yield from strategies.rescale(rollout)
        else:
            rolling = True
            yield from strategies.recreate(rollout) if intent.recreates else strategies.roll(rollout)
    yield from report(rollout, rolling)


def _stopped_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    """Recreate waits for the old pods to stop, which not every version shows in a ReplicaSet's status."""
    stopped = {(old.owners, old.namespace): old for old, new in changes if old and (new is None or new.finished)}
    for pod in stopped.values():
        owner = controller_of(world.store, pod)
        named = owner and controller_in(owner.owners, owner.namespace)
        if named and named[0][0] == "Deployment":
            yield named[0]


CONTROLLER = Controller(
    "deployment-controller",
    reconcile,
    {"Deployment": unless_restated, "ReplicaSet": its_dependants("Deployment", pods=False), "Pod": _stopped_pods},
)
