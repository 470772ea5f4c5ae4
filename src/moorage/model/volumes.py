"""Volumes, claims and storage classes, as the scheduler and the volume controller both read them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct, json
from msgspec.structs import replace

from moorage.model.decoding import annotated
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import quantity
from moorage.model.rules import REGION, ZONE
from moorage.model.selectors import EVERYTHING, NodeTerm, Requirement, Selector, label_selector, node_terms

VOLUME, CLAIM, CLASS = "PersistentVolume", "PersistentVolumeClaim", "StorageClass"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROTECTIONS = {CLAIM: "kubernetes.io/pvc-protection", VOLUME: "kubernetes.io/pv-protection"}
OLD_ZONE, OLD_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")

# In-tree disks that a CSI driver now serves: the field, its identifier, the old plugin and the driver.
MIGRATED = {
    "awsElasticBlockStore": ("volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "azureDisk": ("diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": ("volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "gcePersistentDisk": ("pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "portworxVolume": ("volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
}
_UNSHAREABLE = {
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn",),
    "rbd": ("pool", "image"),
}
_DRIVER_ZONES = {
    "ebs.csi.aws.com": "topology.ebs.csi.aws.com/zone",
    "cinder.csi.openstack.org": "topology.cinder.csi.openstack.org/zone",
    "pd.csi.storage.gke.io": "topology.gke.io/zone",
}


class Disk(Struct, frozen=True, gc=False):
    """What counts against a node's attachment limit."""

    driver: str
    handle: str
    plugin: str = ""  # the in-tree one, if it is migrated


class Traits(Struct, frozen=True, gc=False):
    modes: frozenset[str]
    block: bool
    attributes_class: str

    def is_like(self, other: "Traits") -> bool:
        return (self.block, self.attributes_class) == (other.block, other.attributes_class)

    def serve(self, wanted: "Traits") -> bool:
        return self.modes >= wanted.modes and self.is_like(wanted)


class Volume(Struct, gc=False):
    storage_class: str
    size: int
    traits: Traits
    claim: Key | None
    claim_uid: str
    terms: tuple[NodeTerm, ...] | None
    available: bool
    disk: Disk | None

    def is_for(self, claim: Object) -> bool:
        return self.claim == claim.key and self.claim_uid in ("", claim.uid)


class Claim(Struct, gc=False):
    storage_class: str
    size: int
    traits: Traits
    selector: Selector
    volume: str
    bound: bool
    selected_node: str


class StorageClass(Struct, gc=False):
    provisioner: str  # "" if it provisions nothing
    waits: bool
    terms: tuple[NodeTerm, ...] | None


def _traits(spec: RawObject) -> Traits:
    modes = frozenset(spec.get("accessModes") or ())
    return Traits(modes, spec.get("volumeMode") == "Block", spec.get("volumeAttributesClassName") or "")


def _class_name(obj: Object) -> str:
    return obj.annotations.get(_OLD_CLASS, obj.spec.get("storageClassName") or "")


def default_class_for(claim: RawObject, classes: Iterable[Object]) -> str | None:
    """The newest default class, if the claim leaves its class open. An empty name is a choice."""
    if claim["spec"].get("storageClassName") is not None or _OLD_CLASS in (claim["metadata"].get("annotations") or {}):
        return None
    marked = [obj for obj in classes if "true" in map(obj.annotations.get, _DEFAULT_MARKS)]
    return min(marked, key=lambda obj: (-(obj.created or 0), obj.name)).name if marked else None


def disk_of(source: RawObject) -> Disk | None:
    """Of a volume's spec, or of a volume in a pod."""
    for field in MIGRATED.keys() & source.keys():
        identifier, plugin, driver = MIGRATED[field]
        return Disk(driver, (source[field].get(identifier) or "").rpartition("/")[2], plugin)
    csi = source.get("csi")
    return Disk(csi["driver"], csi["volumeHandle"]) if csi and csi.get("volumeHandle") and csi.get("driver") else None


def unshareable_in(volume: RawObject) -> tuple[str, ...] | None:
    """What names a pod's in-line disk, if it is of a type that two pods of a node may not both write."""
    for field in _UNSHAREABLE.keys() & volume.keys():
        return field, *(volume[field].get(name) for name in _UNSHAREABLE[field])
    return None


def has_migrated(csi_node: Object, plugin: str) -> bool:
    return plugin in csi_node.annotations.get("storage.alpha.kubernetes.io/migrated-plugins", "").split(",")


def migrated_terms(obj: Object) -> tuple[NodeTerm, ...] | None:
    """An in-tree volume's node affinity as its CSI driver has it: by the driver's own label for zones."""
    volume = obj.view(volume_of)
    own = _DRIVER_ZONES.get(volume.disk.driver) if volume.disk else None
    keys = {requirement.key for term in volume.terms or () for requirement in term.labels.requirements}
    zone = next((key for among in (keys, obj.labels) for key in (ZONE, OLD_ZONE) if key in among), None)
    if own is None or zone is None:
        return volume.terms
    renamed = {zone: own} | ({OLD_REGION: REGION} if zone == OLD_ZONE else {})
    added = () if zone in keys else (Requirement(own, "In", tuple(obj.labels[zone].split("__"))),)
    return tuple(
        NodeTerm(
            Selector((*(replace(r, key=renamed.get(r.key, r.key)) for r in term.labels.requirements), *added)),
            term.names,
        )
        for term in volume.terms or [NodeTerm(EVERYTHING)]
    )


@lru_cache(maxsize=16384)
def _terms(data: bytes) -> tuple[NodeTerm, ...] | None:
    return node_terms(json.decode(data))


def volume_of(obj: Object) -> Volume:
    spec, reference = obj.spec, obj.spec.get("claimRef") or {}
    claim = (CLAIM, reference.get("namespace") or "", reference.get("name") or "") if reference else None
    return Volume(
        _class_name(obj),
        quantity((spec.get("capacity") or {}).get("storage") or 0).value,
        _traits(spec),
        claim,
        reference.get("uid") or "",
        _terms(json.encode((spec.get("nodeAffinity") or {}).get("required"))),
        claim is None and obj.deleted is None and obj.status.get("phase") in (None, "Pending", "Available"),
        disk_of(spec),
    )


def claim_of(obj: Object) -> Claim:
    spec, volume = obj.spec, obj.spec.get("volumeName") or ""
    return Claim(
        _class_name(obj),
        quantity(((spec.get("resources") or {}).get("requests") or {}).get("storage") or 0).value,
        _traits(spec),
        EVERYTHING if spec.get("selector") is None else label_selector(spec["selector"]),
        volume,
        bool(volume) and BIND_COMPLETED in obj.annotations,
        obj.annotations.get(SELECTED_NODE, ""),
    )


def class_of(obj: Object) -> StorageClass:
    def term(raw: RawObject) -> NodeTerm:
        wanted = raw.get("matchLabelExpressions") or [{}]
        return NodeTerm(
            Selector(tuple(Requirement(r.get("key", ""), "In", tuple(r.get("values") or ())) for r in wanted))
        )

    provisioner = obj.raw.get("provisioner") or ""
    return StorageClass(
        "" if provisioner == "kubernetes.io/no-provisioner" else provisioner,
        obj.raw.get("volumeBindingMode") == "WaitForFirstConsumer",
        tuple(map(term, obj.raw.get("allowedTopologies") or ())) or None,
    )


def claims_of(pod: Pod) -> Iterator[tuple[Key, bool]]:
    """Each claim that the pod mounts, and whether it is an ephemeral volume's."""
    for volume in pod.shape.volumes:
        if volume.get("persistentVolumeClaim"):
            yield (CLAIM, pod.namespace, volume["persistentVolumeClaim"].get("claimName") or ""), False
        elif volume.get("ephemeral"):
            yield (CLAIM, pod.namespace, f"{pod.name}-{volume['name']}"), True


def reference_to(claim: Object) -> RawObject:
    return {"apiVersion": "v1", "kind": CLAIM, "namespace": claim.namespace, "name": claim.name, "uid": claim.uid}


def promised(volume: Object, claim: Object, **parts: RawObject) -> Object:
    """The volume, with its reference to the claim."""
    before = volume.view(volume_of)
    mark = {} if before.is_for(claim) else {BOUND_BY_CONTROLLER: "yes"}
    taken = annotated(volume, mark, spec=volume.spec | {"claimRef": reference_to(claim)}, **parts)
    return taken.knowing(volume_of, replace(before, claim=claim.key, claim_uid=claim.uid, available=False))
