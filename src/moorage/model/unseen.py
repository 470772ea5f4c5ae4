"""Stand-ins for the claims and volumes that a dump lacks, although they must exist: one of its pods runs on them."""

from collections.abc import Sequence

from moorage.model.decoding import memo, memo_key, parse
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.shape import Shape
from moorage.model.volumes import BIND_COMPLETED

_CLAIM, _VOLUME = "PersistentVolumeClaim", "PersistentVolume"
_SIZE = {"storage": "1"}


def unseen_key(namespace: str, claim: str) -> Key:
    """Of the memo that marks a claim as one that is, or is bound to, a stand-in."""
    return memo_key("UnseenStorage", namespace, claim)


def claim_names(shape: Shape) -> list[str]:
    sources = (volume.get("persistentVolumeClaim") for volume in shape.spec.get("volumes") or ())
    return [source["claimName"] for source in sources if source and source.get("claimName")]


def storage_stand_ins(objects: Sequence[Object]) -> list[Object]:
    """Each is bound, and ties its pods to no node."""
    users = dict.fromkeys(
        [
            (obj.namespace, obj.shape)
            for obj in objects
            if type(obj) is Pod and obj.phase == "Running" and obj.uid and "volumes" in obj.shape.spec
        ]
    )
    used = dict.fromkeys((namespace, name) for namespace, shape in users for name in claim_names(shape))
    given = {obj.key: obj for obj in objects if obj.kind in (_CLAIM, _VOLUME)} if used else {}
    made: list[Object] = []
    for namespace, name in used:
        claim = given.get((_CLAIM, namespace, name))
        volume = claim.spec.get("volumeName") if claim else f"unseen.{namespace}.{name}"
        if not volume or (_VOLUME, "", volume) in given:
            continue
        spec = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        reference = {"namespace": namespace, "name": name} | ({"uid": claim.uid} if claim and claim.uid else {})
        made.append(_bound(_VOLUME, {"name": volume}, spec | {"capacity": _SIZE, "claimRef": reference}))
        if claim is None:
            metadata = reference | {"annotations": {BIND_COMPLETED: "yes"}}
            made.append(_bound(_CLAIM, metadata, spec | {"volumeName": volume, "resources": {"requests": _SIZE}}))
        made.append(memo(unseen_key(namespace, name)))
    return made


def _bound(kind: str, metadata: RawObject, spec: RawObject) -> Object:
    return parse({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec, "status": {"phase": "Bound"}})
