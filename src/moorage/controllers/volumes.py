"""Bind claims to volumes, and stand in for every provisioner. Also makes the claims of ephemeral volumes."""

from collections.abc import Iterable
from contextlib import suppress
from zlib import crc32

from msgspec.structs import replace

from moorage.controllers import Controller, Effects
from moorage.controllers.free_volumes import FreeVolumes
from moorage.controllers.workloads.ownership import without_finalizer
from moorage.model.decoding import annotated, parse, with_status
from moorage.model.effects import Create, Delete, Event, Write
from moorage.model.errors import Refusal
from moorage.model.node import Node
from moorage.model.objects import Key, Object, RawObject
from moorage.model.rules import HOSTNAME, ZONE
from moorage.model.volumes import (
    BIND_COMPLETED,
    BOUND_BY_CONTROLLER,
    CLAIM,
    CLASS,
    MIGRATED,
    PROTECTIONS,
    VOLUME,
    Claim,
    StorageClass,
    claim_of,
    claims_of,
    class_of,
    default_class_for,
    promised,
    reference_to,
    volume_of,
)
from moorage.store import Change, Index, Store, World

_BY_CLAIM = Index(lambda obj: (obj.view(volume_of).claim,))
_UNBOUND = Index(lambda obj: () if obj.view(claim_of).bound else (True,))
_USERS = Index(lambda pod: pod.shape.volumes and [key for key, _ in claims_of(pod)])
_NODE_LOCAL = ("local-path", "hostpath", "openebs.io/local", "topolvm")
_DRIVERS = {plugin: driver for _, plugin, driver in MIGRATED.values()}
_SHARED = frozenset(("ReadWriteMany", "ReadOnlyMany"))


def reconcile(world: World, key: Key) -> Effects:
    obj = world.store.get(key)
    if obj is None:
        return
    if obj.kind == "Pod":
        yield from _ephemeral_claims(world, obj)
    elif obj.deleted is not None:
        in_use = _is_in_use(world.store, obj)
        if PROTECTIONS[obj.kind] in obj.finalizers and not in_use:
            yield Write(without_finalizer(obj, PROTECTIONS[obj.kind]))
    elif obj.kind == VOLUME:
        yield from _volume(world, obj)
    elif not obj.view(claim_of).bound:
        yield from _claim(world, obj)


def _is_in_use(store: Store, obj: Object) -> bool:
    if obj.kind == CLAIM:
        return any(pod.node and not (pod.finished and pod.deleted) for pod in store.lookup("Pod", _USERS, obj.key))
    claim = obj.view(volume_of).claim
    return claim is not None and store.get(claim) is not None


def _ephemeral_claims(world: World, pod: Object) -> Effects:
    for volume in pod.spec.get("volumes") or ():
        template, name = (volume.get("ephemeral") or {}).get("volumeClaimTemplate"), f"{pod.name}-{volume['name']}"
        if template and pod.deleted is None and world.store.find(CLAIM, name, pod.namespace) is None:
            given = {field: (template.get("metadata") or {}).get(field) for field in ("labels", "annotations")}
            metadata = given | {"name": name, "namespace": pod.namespace, "ownerReferences": [pod.reference()]}
            with suppress(Refusal):
                yield Create(
                    parse({"apiVersion": "v1", "kind": CLAIM, "metadata": metadata, "spec": template.get("spec")})
                )


def _volume(world: World, obj: Object) -> Effects:
    volume, phase = obj.view(volume_of), obj.status.get("phase")
    claim = volume.claim and world.store.get(volume.claim)
    if not volume.claim_uid:
        if phase != "Available" and not claim:
            yield Write(with_status(obj, {"phase": "Available"}))
    elif not (claim and volume.is_for(claim)):
        if obj.spec.get("persistentVolumeReclaimPolicy") == "Delete":
            yield Delete(obj, "its claim is gone")
        elif phase != "Released":
            yield Write(with_status(obj, {"phase": "Released"}))


def _claim(world: World, obj: Object) -> Effects:
    store, claim = world.store, obj.view(claim_of)
    found = store.find(CLASS, claim.storage_class)
    kind = found and found.view(class_of)
    if claim.volume:
        if named := store.find(VOLUME, claim.volume):
            yield from _bind_by_name(obj, named)
        return
    promises = store.lookup(VOLUME, _BY_CLAIM, obj.key)
    best = _best(claim, [one for one in promises if one.deleted is None and one.view(volume_of).is_for(obj)])
    if best is None and not (kind and kind.waits):
        best = _best(claim, store.follower(VOLUME, FreeVolumes).smallest_for(claim))
    if best is not None:
        yield from _bind(obj, best)
    elif not claim.storage_class and (default := default_class_for(obj.raw, store.all(CLASS))):
        yield Write(annotated(obj, {}, spec=obj.spec | {"storageClassName": default}))
    elif kind and kind.waits and not claim.selected_node:
        return
    elif kind and kind.provisioner and obj.spec.get("selector") is not None:
        message = f'failed to provision volume with StorageClass "{claim.storage_class}"'
        yield Event(obj, "ProvisioningFailed", f"{message}: claim Selector is not supported", warning=True)
    elif found and kind and kind.provisioner:
        yield from _bind(obj, (yield Create(_provisioned(store, obj, found))))
    elif not claim.storage_class:
        yield Event(obj, "FailedBinding", "no persistent volumes available for this claim and no storage class is set")
    elif found is None:
        message = f'storageclass.storage.k8s.io "{claim.storage_class}" not found'
        yield Event(obj, "ProvisioningFailed", message, warning=True)


def _bind_by_name(obj: Object, named: Object) -> Effects:
    """Two that name each other are bound whatever else they say."""
    claim, volume = obj.view(claim_of), named.view(volume_of)
    mismatches = {
        f'the volume is marked for deletion "{named.name}"': named.deleted is not None,
        "requested PV is too small": volume.size < claim.size,
        "storageClassName does not match": volume.storage_class != claim.storage_class,
        "volumeAttributesClassName does not match": volume.traits.attributes_class != claim.traits.attributes_class,
        "incompatible volumeMode": volume.traits.block != claim.traits.block,
        "incompatible accessMode": not volume.traits.modes >= claim.traits.modes,
    }
    if volume.claim is None and (why := next(filter(mismatches.get, mismatches), None)):
        yield Event(obj, "VolumeMismatch", f'Cannot bind to requested volume "{named.name}": {why}', warning=True)
    elif volume.claim is None or volume.is_for(obj):
        yield from _bind(obj, named)
    else:
        yield Event(obj, "FailedBinding", f'volume "{named.name}" already bound to a different claim.', warning=True)


def _best(claim: Claim, volumes: list[Object]) -> Object | None:
    """Of those that will do, the one with the fewest modes, then the smallest."""
    best, least = None, (0, 0)
    for obj in volumes:
        volume = obj.view(volume_of)
        cost = len(volume.traits.modes), volume.size
        if volume.size >= claim.size and (best is None or cost < least) and volume.traits.serve(claim.traits):
            best, least = obj, cost
    return best


def _bind(claim: Object, volume: Object) -> Effects:
    yield Write(promised(volume, claim, status={"phase": "Bound"}))
    before, given = claim.view(claim_of), volume.spec
    marks = {BIND_COMPLETED: "yes"} if before.volume else {BIND_COMPLETED: "yes", BOUND_BY_CONTROLLER: "yes"}
    status = {"phase": "Bound", "accessModes": given.get("accessModes"), "capacity": given.get("capacity")}
    bound = annotated(claim, marks, spec=claim.spec | {"volumeName": volume.name}, status=status)
    yield Write(bound.knowing(claim_of, replace(before, volume=volume.name, bound=True)))


def _provisioned(store: Store, claim: Object, storage_class: Object) -> Object:
    kind, name, wanted = storage_class.view(class_of), f"pvc-{claim.uid}", claim.spec
    spec: RawObject = {
        "storageClassName": storage_class.name,
        "capacity": {"storage": wanted["resources"]["requests"]["storage"]},
        "claimRef": reference_to(claim),
        "persistentVolumeReclaimPolicy": storage_class.raw.get("reclaimPolicy") or "Delete",
        "csi": {"driver": _driver(kind), "volumeHandle": name},
    }
    spec |= {f: wanted[f] for f in ("accessModes", "volumeMode", "volumeAttributesClassName") if f in wanted}
    if segment := _segment(store, claim, kind):
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in segment.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    metadata = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": kind.provisioner}}
    return parse({"apiVersion": "v1", "kind": VOLUME, "metadata": metadata, "spec": spec})


def _driver(kind: StorageClass) -> str:
    """A class may still name the in-tree plugin whose disks a CSI driver now makes and counts."""
    return _DRIVERS.get(kind.provisioner, kind.provisioner)


def _segment(store: Store, obj: Object, kind: StorageClass) -> dict[str, str]:
    """The labels of the nodes that the new volume will reach. Without a word from the driver, a disk is zonal."""
    claim = obj.view(claim_of)
    node: Node | None = store.node(claim.selected_node)
    if node is None:
        allowed = store.derived(_allowed_nodes, "Node")
        if kind.terms not in allowed:
            allowed[kind.terms] = [
                one
                for one in store.nodes()
                if not kind.terms or any(t.matches(one.name, one.labels) for t in kind.terms)
            ]
        if not (nodes := allowed[kind.terms]):
            return {r.key: r.values[0] for r in kind.terms[0].labels.requirements if r.values} if kind.terms else {}
        node = nodes[crc32(obj.name.encode()) % len(nodes)]
    drivers = (store.find("CSINode", node.name) or node).spec.get("drivers") or ()
    keys = next((one.get("topologyKeys") or [] for one in drivers if one.get("name") == _driver(kind)), None)
    if keys is None and any(word in kind.provisioner for word in _NODE_LOCAL):
        keys = [HOSTNAME]
    keys = [*(keys or ()), *(r.key for term in kind.terms or () for r in term.labels.requirements)] or (
        [ZONE] if keys is None and "nfs" not in kind.provisioner and _SHARED.isdisjoint(claim.traits.modes) else []
    )
    return {key: node.labels[key] for key in keys if key in node.labels}


def _allowed_nodes(_: Store) -> dict[object, list[Node]]:
    return {}


def _unbound(world: World, _: list[Change]) -> Iterable[Key]:
    return [claim.key for claim in world.store.lookup(CLAIM, _UNBOUND, True)]


def _watch_claims(world: World, changes: list[Change]) -> Iterable[Key]:
    for old, new in changes:
        if new is None:
            yield from (volume.key for volume in world.store.lookup(VOLUME, _BY_CLAIM, old.key))
        elif new.deleted is not None or not new.view(claim_of).bound:
            yield new.key


def _watch_volumes(world: World, changes: list[Change]) -> Iterable[Key]:
    volumes = [new for _, new in changes if new is not None]
    for obj in volumes:
        volume = obj.view(volume_of)
        # A claim that the sources lack may well exist, so such a volume is left alone.
        if not volume.claim_uid or obj.deleted is not None:
            yield obj.key
        if volume.claim:
            yield volume.claim
    if any(obj.view(volume_of).available for obj in volumes):
        yield from _unbound(world, changes)


def _watch_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    for old, new in changes:
        if old is None:
            if new.shape.volumes and not new.finished and any(ephemeral for _, ephemeral in claims_of(new)):
                yield new.key
        elif old.shape.volumes and (new is None or new.finished):
            yield from (key for key, _ in claims_of(old) if (claim := world.store.get(key)) and claim.deleted)


CONTROLLER = Controller(
    "persistentvolume-controller",
    reconcile,
    {VOLUME: _watch_volumes, CLAIM: _watch_claims, CLASS: _unbound, "Pod": _watch_pods},
)
