"""Sources may hold a Deployment and its pods without the ReplicaSets between them. The pods tell what those were."""

from moorage.controllers import Effects
from moorage.controllers.workloads.deployment.rollout import replica_set_of
from moorage.controllers.workloads.outline import REVISION, number_in
from moorage.controllers.workloads.ownership import absence_key
from moorage.controllers.workloads.rosters import Roster, rosters
from moorage.controllers.workloads.templates import TEMPLATE_HASH, could_have_made, template_of
from moorage.model.effects import Delete, Write
from moorage.model.objects import Object, condition_of
from moorage.model.pod import Pod
from moorage.model.selectors import Selector
from moorage.store import World


def recover_replica_sets(world: World, deployment: Object, selector: Selector) -> Effects:
    lost: dict[Roster, list[Pod]] = {}
    for roster in rosters(world.store).named(deployment.key):
        if roster.key[0] == "ReplicaSet" and world.store.get(roster.key) is None:
            pods = roster.active()
            if pods and TEMPLATE_HASH in pods[0].labels and selector.matches(pods[0].labels):
                lost[roster] = pods
    if not lost:
        return
    in_order = sorted(lost, key=lambda roster: max(pod.created or 0 for pod in lost[roster]))
    said = (condition_of(deployment.status, "Progressing") or {}).get("message") or ""
    fitting = [roster for roster in in_order if could_have_made(deployment, lost[roster][0])]
    if " replica set " in said or said.startswith("ReplicaSet "):
        fitting = [roster for roster in fitting if f'"{roster.key[2]}"' in said]
    current = fitting[-1] if fitting else None
    in_order.sort(key=lambda roster: roster is current)
    first_revision = max((number_in(deployment.annotations.get(REVISION)) or 0) - len(lost) + (current is not None), 1)
    for revision, roster in enumerate(in_order, first_revision):
        pods = lost[roster]
        template = deployment.spec["template"] if roster is current else template_of(pods[0])
        annotations = {REVISION: str(revision)}
        code, name = pods[0].labels[TEMPLATE_HASH], roster.key[2]
        found = replica_set_of(deployment, template, code, len(pods), name=name, annotations=annotations)
        yield Write(found.stamped(name, roster.uid, min(pod.created or world.now for pod in pods)))
        if absence := world.store.get(absence_key(deployment.namespace, name, roster.uid)):
            yield Delete(absence)
