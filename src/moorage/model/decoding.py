"""JSON to objects. Only the fields that placement reads are decoded, and equal parts are decoded once.

Everything here raises `Undecodable` for data of the wrong type; the schema check then finds the words for it.
"""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw, Struct, json
from msgspec.structs import replace

from moorage.model.demand import Demand, demand_of, resized
from moorage.model.errors import Origin
from moorage.model.kinds import KINDS, qualified
from moorage.model.node import Node
from moorage.model.objects import INTERNAL_GROUP, Key, Object, Owner, RawObject, labels_of
from moorage.model.pod import Pod
from moorage.model.quantity import RawQuantity, amounts, in_scheduler_units
from moorage.model.shape import DISKS, LazyShape, Shape
from moorage.model.taints import Taint, taints_of

AnyObject = TypeVar("AnyObject", bound=Object)
Undecodable = (msgspec.DecodeError, ValueError)
_ABSENT = Raw(b"")


class _Part(Struct, gc=False, rename="camel", omit_defaults=True):
    pass


class _Metadata(_Part):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    labels: Raw = _ABSENT
    annotations: Raw = _ABSENT
    owner_references: Raw = _ABSENT
    finalizers: tuple[str, ...] | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Envelope(_Part):
    """An object with its spec and status still undecoded."""

    api_version: str | None = None
    kind: str | None = None
    metadata: _Metadata | None = None
    spec: Raw = _ABSENT
    status: Raw = _ABSENT


class _Condition(_Part):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None


class _ContainerStatus(_Part):
    name: str = ""
    restart_count: int | None = None
    resources: Raw = _ABSENT
    allocated_resources: Raw = _ABSENT


class _ClaimStatus(_Part):
    name: str = ""
    resource_claim_name: str | None = None


class _PodStatus(_Part):
    phase: str | None = None
    start_time: datetime | None = None
    nominated_node_name: str | None = None
    conditions: list[_Condition] | None = None
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None
    resources: Raw = _ABSENT
    allocated_resources: Raw = _ABSENT
    resource_claim_statuses: list[_ClaimStatus] | None = None


def _raw_fields(name: str, raw: str, /, **typed: Any) -> Any:
    fields: list[Any] = [(field, Raw, _ABSENT) for field in raw.split()]
    fields += [(field, kind | None, None) for field, kind in typed.items()]
    return msgspec.defstruct(name, fields, gc=False, omit_defaults=True)


# What a stored pod's shape keeps. The rest, such as the token volume's random name, would make every pod distinct.
_Container = _raw_fields("_Container", "image resources ports restartPolicy restartPolicyRules", name=str)
_Volume = _raw_fields("_Volume", " ".join(["name emptyDir image", *sorted(DISKS)]))
_StoredSpec = _raw_fields(
    "_StoredSpec",
    "activeDeadlineSeconds affinity hostNetwork hostUsers nodeSelector overhead preemptionPolicy priority "
    "priorityClassName resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates "
    "schedulingGroup terminationGracePeriodSeconds tolerations topologySpreadConstraints workloadRef",
    nodeName=str,
    containers=list[_Container],  # type: ignore[valid-type]
    initContainers=list[_Container],  # type: ignore[valid-type]
    volumes=list[_Volume],  # type: ignore[valid-type]
)


class _NodeSpec(_Part):
    taints: Raw = _ABSENT
    unschedulable: bool | None = None


class _Image(_Part):
    names: list[str] | None = None
    size_bytes: int | None = None


class _NodeInfo(_Part):
    kubelet_version: str | None = None


class _NodeStatus(_Part):
    allocatable: Raw = _ABSENT
    capacity: Raw = _ABSENT
    conditions: list[_Condition] | None = None
    images: list[_Image] | None = None
    declared_features: tuple[str, ...] | None = None
    node_info: _NodeInfo | None = None


_envelope = json.Decoder(Envelope).decode
_fields = json.Decoder(dict[str, Raw] | None).decode
_stored_spec = json.Decoder(_StoredSpec).decode
_pod_status = json.Decoder(_PodStatus | None).decode
_node_spec = json.Decoder(_NodeSpec | None).decode
_node_status = json.Decoder(_NodeStatus | None).decode
_owner_list = json.Decoder(tuple[Owner, ...] | None).decode
_mapping = json.Decoder(dict[str, Any] | None).decode
_encode = json.Encoder().encode
_NO_METADATA = _Metadata()
_NO_STATUS = ("", "", None, None, 0, "")


def parse(
    source: bytes | Raw | RawObject,
    origin: Origin | None = None,
    api_version: str = "",
    kind: str = "",
    home: str = "default",
) -> Object:
    """An Object, Pod or Node. It keeps a dict that it is given. `api_version` and `kind` serve typed lists' items.

    `home` is the namespace of one that names none.
    """
    envelope = _envelope(_encode(source) if isinstance(source, dict) else source)
    metadata = envelope.metadata or _NO_METADATA
    edits: tuple[Any, ...] = ()
    if envelope.kind and envelope.api_version:
        api_version, kind = envelope.api_version, envelope.kind
    else:
        api_version, kind = envelope.api_version or api_version, envelope.kind or kind
        edits = ((_name_kind, api_version, kind),)
    kind, namespaced = _scope(api_version, kind)
    namespace = "" if namespaced is False else metadata.namespace or (home if namespaced else "")
    name, created, deleted = metadata.name or "", metadata.creation_timestamp, metadata.deletion_timestamp
    common = (
        (kind, namespace, name),
        kind,
        namespace,
        name,
        api_version,
        metadata.uid or "",
        labels_of(bytes(metadata.labels)),
        metadata.annotations,
        _owners(bytes(metadata.owner_references)) if metadata.owner_references else (),
        metadata.finalizers or (),
        created.timestamp() if created else None,
        deleted.timestamp() if deleted else None,
        origin,
        source,
        edits,
        0,
        None,
    )
    if kind == "Pod":
        stored = created and metadata.uid and envelope.spec
        shape, node = _stored_shape(envelope.spec) if stored else _written_shape(bytes(envelope.spec))
        if not envelope.status:
            return Pod(*common, shape, None, node, *_NO_STATUS)
        return Pod(*common, shape, *_pod_state(shape, node, _pod_status(envelope.status) or _PodStatus()))
    if kind == "Node":
        return Node(*common, *_node_state(envelope))
    return Object(*common)


def revised(obj: AnyObject, raw: RawObject) -> AnyObject:
    """The object that a changed `obj.copy()` stands for."""
    return cast(AnyObject, parse(raw, obj.origin, home=obj.namespace or "default"))


def annotated(obj: AnyObject, annotations: Mapping[str, str], **parts: RawObject) -> AnyObject:
    """With these annotations added, and another `spec` or `status`."""
    raw, data = obj.raw | parts, obj.annotation_data
    if annotations:
        merged = {**obj.annotations, **annotations}
        raw["metadata"], data = raw["metadata"] | {"annotations": merged}, _encode(merged)
    if type(obj) is Object:  # all its typed fields come from the metadata
        return replace(obj, source=raw, annotation_data=data, version=0, cache=None)
    return revised(obj, raw)


def with_status(obj: AnyObject, status: RawObject) -> AnyObject:
    return obj.restated(status) if type(obj) is Object else revised(obj, obj.raw | {"status": status})


def memo_key(topic: str, namespace: str, name: str) -> Key:
    return f"{topic}.{INTERNAL_GROUP}", namespace, name


def memo(key: Key, **data: Any) -> Object:
    """What a controller must remember, as an object: in the store it is forked, undone and saved with the rest."""
    metadata = {"namespace": key[1], "name": key[2]}
    kind = key[0].partition(".")[0]
    return parse({"apiVersion": f"{INTERNAL_GROUP}/v1", "kind": kind, "metadata": metadata, "spec": data})


def _name_kind(raw: RawObject, api_version: str, kind: str) -> None:
    raw.update(apiVersion=api_version, kind=kind)


@lru_cache(maxsize=1024)
def _scope(api_version: str, kind: str) -> tuple[str, bool | None]:
    """The qualified kind, and whether it is namespaced, if that is known."""
    kind = qualified(api_version, kind)
    return kind, KINDS[kind].namespaced if kind in KINDS else None


@lru_cache(maxsize=16384)
def _owners(data: bytes) -> tuple[Owner, ...]:
    return _owner_list(data) or ()


@lru_cache(maxsize=16384)
def shape_of(spec: bytes) -> Shape:
    return LazyShape(_mapping(spec or b"null") or {})


def _written_shape(spec: bytes) -> tuple[Shape, str]:
    if b'"nodeName"' not in spec:
        return shape_of(spec), ""
    fields = _fields(spec) or {}
    node = json.decode(fields.pop("nodeName", b"null"), type=str | None)
    return shape_of(_encode(fields)), node or ""


def _stored_shape(data: Raw) -> tuple[Shape, str]:
    spec = _stored_spec(data)
    node, spec.nodeName = spec.nodeName, None
    if spec.volumes:
        spec.volumes = [volume for volume in spec.volumes if volume != _Volume(volume.name)]
    return shape_of(_encode(spec)), node or ""


def _pod_state(
    shape: Shape, node: str, status: _PodStatus
) -> tuple[Demand | None, str, str, str, float | None, float | None, int, str, tuple[tuple[str, str], ...]]:
    ready_since, disruption, infeasible = None, "", False
    for condition in status.conditions or ():
        if condition.type == "Ready":
            if condition.status == "True":
                since = condition.last_transition_time
                ready_since = since.timestamp() if since else 0.0
        elif condition.type == "DisruptionTarget" and condition.status == "True":
            disruption = condition.reason or "Unknown"
        elif condition.type == "PodResizePending":
            infeasible = condition.reason == "Infeasible"
    restarts, applied = 0, bool(status.resources)
    containers = (status.container_statuses or []) + (status.init_container_statuses or [])
    for container in containers:
        restarts = max(restarts, container.restart_count or 0)
        container.restart_count = None
        applied = applied or bool(container.resources)
    demand = None
    if applied:
        sizes = _PodStatus(None, None, None, None, containers, None, status.resources, status.allocated_resources)
        demand = _resized_demand(shape, _encode(sizes), infeasible)
    claims = status.resource_claim_statuses
    started = status.start_time.timestamp() if status.start_time else None
    return (
        demand,
        node,
        status.nominated_node_name or "",
        status.phase or "",
        started,
        ready_since,
        restarts,
        disruption,
        tuple([(claim.name, claim.resource_claim_name or "") for claim in claims]) if claims else (),
    )


@lru_cache(maxsize=16384)
def _resized_demand(shape: Shape, sizes: bytes, infeasible: bool) -> Demand | None:
    demand = demand_of(resized(shape.spec, json.decode(sizes), infeasible))
    return None if demand.requests == shape.demand.requests else demand


def _node_state(
    envelope: Envelope,
) -> tuple[dict[str, int], tuple[Taint, ...], bool, bool, float | None, tuple[Any, ...], tuple[str, ...], str]:
    spec = _node_spec(envelope.spec or b"null") or _NodeSpec()
    status = _node_status(envelope.status or b"null") or _NodeStatus()
    ready, heartbeat = True, None
    for condition in status.conditions or ():
        if condition.type == "Ready":
            ready = condition.status == "True"
            heartbeat = condition.last_heartbeat_time.timestamp() if condition.last_heartbeat_time else None
    images = [(name, image.size_bytes or 0) for image in status.images or () for name in image.names or ()]
    return (
        _room(bytes(status.allocatable)) or _room(bytes(status.capacity)),
        _taints(bytes(spec.taints)),
        bool(spec.unschedulable),
        ready,
        heartbeat,
        tuple(images),
        status.declared_features or (),
        (status.node_info and status.node_info.kubelet_version) or "",
    )


@lru_cache(maxsize=4096)
def _room(data: bytes) -> dict[str, int]:
    given = amounts(json.decode(data or b"null", type=dict[str, RawQuantity | None] | None))
    return in_scheduler_units(dict(sorted(given.items())))


@lru_cache(maxsize=4096)
def _taints(data: bytes) -> tuple[Taint, ...]:
    return taints_of(json.decode(data or b"null", type=list[dict[str, str | None]] | None))
