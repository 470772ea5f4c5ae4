"""The claims that a StatefulSet makes for each pod, and who owns them under its retention policy."""

from collections.abc import Iterator

from msgspec import convert

from moorage.controllers import Effects
from moorage.controllers.workloads.ownership import with_owners
from moorage.model.decoding import parse
from moorage.model.effects import Write
from moorage.model.errors import Doubt
from moorage.model.objects import Object, Owner, RawObject
from moorage.model.pod import Pod
from moorage.store import World

CLAIM = "PersistentVolumeClaim"


def _templates(owner: Object, pod_name: str) -> dict[str, RawObject]:
    """By the name of the claim that each becomes."""
    templates = owner.spec.get("volumeClaimTemplates") or ()
    return {f"{(one.get('metadata') or {}).get('name')}-{pod_name}": one for one in templates}


def volumes_of(owner: Object, template: RawObject, pod_name: str) -> list[RawObject]:
    claimed = {name.removesuffix(f"-{pod_name}"): name for name in _templates(owner, pod_name)}
    others = [volume for volume in template["spec"].get("volumes") or () if volume["name"] not in claimed]
    return [{"name": name, "persistentVolumeClaim": {"claimName": claim}} for name, claim in claimed.items()] + others


def existing(world: World, owner: Object, pod_name: str) -> list[Object]:
    found = (world.store.find(CLAIM, name, owner.namespace) for name in _templates(owner, pod_name))
    return [claim for claim in found if claim is not None]


def missing(world: World, owner: Object, pod_name: str) -> Iterator[Object]:
    for name, template in _templates(owner, pod_name).items():
        if world.store.find(CLAIM, name, owner.namespace) is None:
            given = template.get("metadata") or {}
            labels = (given.get("labels") or {}) | (owner.spec["selector"].get("matchLabels") or {})
            metadata = {"name": name, "namespace": owner.namespace, "labels": labels}
            metadata |= {"annotations": given["annotations"]} if given.get("annotations") else {}
            metadata |= {"ownerReferences": [owner.reference()]} if _deletes(owner, "whenDeleted") else {}
            raw = {"apiVersion": "v1", "kind": CLAIM, "metadata": metadata, "spec": template.get("spec") or {}}
            yield parse(raw, owner.origin)


def _deletes(owner: Object, when: str) -> bool:
    return (owner.spec.get("persistentVolumeClaimRetentionPolicy") or {}).get(when) == "Delete"


def follow_policy(world: World, owner: Object, pod: Pod, surplus: bool) -> Effects:
    """A claim belongs to whichever object it is to be deleted with."""
    heir = pod if surplus and _deletes(owner, "whenScaled") else owner if _deletes(owner, "whenDeleted") else None
    for claim in existing(world, owner, pod.name):
        others = [
            one for one in claim.owners if (one.kind, one.name) not in ((owner.kind, owner.name), ("Pod", pod.name))
        ]
        owners = (*others, convert(heir.reference(), Owner)) if heir else tuple(others)
        if not any(one.controller for one in others) and [o.uid for o in owners] != [o.uid for o in claim.owners]:
            yield Write(with_owners(claim, owners))


def doubt_unseen(_: World, pods: list[Pod]) -> Effects:
    for pod in pods:
        message = "its volume claims are not in the sources, so the zone or node that they tie it to is unknown"
        yield Doubt(pod.title, message)
