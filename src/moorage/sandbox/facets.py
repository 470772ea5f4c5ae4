"""The part of an object that a write may change: all but its status, or just what its subresource names."""

from moorage.model.defaults.stored_form import stored_form
from moorage.model.dotted import dig, with_value
from moorage.model.objects import RawObject
from moorage.model.patch.fields import Path
from moorage.model.schema import type_of
from moorage.model.selectors import equal_to, label_selector
from moorage.sandbox.catalog import Resource, Target

EDITABLE = ("", "approval", "ephemeralcontainers", "finalize", "resize", "scale", "status")
UNADMITTED = ("approval", "finalize", "status")
_PARTS = {
    "approval": "status.conditions",
    "ephemeralcontainers": "spec.ephemeralContainers",
    "finalize": "spec.finalizers",
}
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
# A write to the status of another built-in kind also changes its metadata.
_STATUS_ALONE = ("DeviceTaintRule", "PodGroup", "ResourceClaim", "ValidatingAdmissionPolicy", "VolumeAttachment")
_RESIZABLE = ("resources", "resizePolicy")


def kind_of(target: Target) -> tuple[str, str]:
    """The apiVersion and kind that the client sends and gets."""
    if target.subresource == "scale":
        return "autoscaling/v1", "Scale"
    return target.resource.api_version, target.resource.name


def seen(target: Target, raw: RawObject) -> RawObject:
    if target.subresource != "scale":
        return raw
    resource = target.resource
    if resource.custom is not None:
        selector = dig(raw, _scale_path(resource, "labelSelectorPath", ""), "")
    else:
        selector = str((equal_to if resource.group == "" else label_selector)(dig(raw, "spec.selector")))
    wanted = dig(raw, _scale_path(resource, "specReplicasPath", "spec.replicas"))
    replicas = dig(raw, _scale_path(resource, "statusReplicasPath", "status.replicas"), 0)
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {name: value for name, value in raw["metadata"].items() if name in _IDENTITY},
        "spec": {"replicas": wanted} if wanted else {},
        "status": {"replicas": replicas} | ({"selector": selector} if selector else {}),
    }


def written(target: Target, live: RawObject, given: RawObject) -> RawObject:
    """What `live` becomes when the client sends `given`."""
    resource, part = target.resource, target.subresource
    if not part:
        if resource.kind == "Namespace":
            given = with_value(given, "spec.finalizers", dig(live, "spec.finalizers"))
        return with_value(given, "status", live.get("status")) if "status" in resource.subresources else given
    if part == "scale":
        path = _scale_path(resource, "specReplicasPath", "spec.replicas")
        return with_value(live, path, dig(given, "spec.replicas", 0))
    if part == "resize":
        return _resized(live, given)
    if part != "status":
        return with_value(live, _PARTS[part], dig(given, _PARTS[part]))
    if resource.custom is None and resource.kind not in _STATUS_ALONE:
        for path in ("metadata.annotations", "metadata.finalizers", "metadata.labels"):
            if (resource.kind, path) != ("Deployment", "metadata.labels"):
                live = with_value(live, path, dig(given, path))
    return with_value(live, "status", stored_status(given))


def stored_status(raw: RawObject) -> RawObject | None:
    known = type_of(raw["apiVersion"], raw["kind"])
    return stored_form(known.fields["status"].type)(raw.get("status") or {}) if known else raw.get("status")


def may_own(target: Target, path: Path) -> bool:
    if target.resource.kind == "Namespace" and path[:1] == ("f:spec",):
        return target.subresource == "finalize"
    if "status" not in target.resource.subresources or path[:1] == ("f:metadata",):
        return True
    return (path[:1] == ("f:status",)) == (target.subresource in ("approval", "status"))


def _scale_path(resource: Resource, name: str, default: str) -> str:
    return str(dig(resource.custom, f"subresources.scale.{name}", default)).lstrip(".")


def _resized(live: RawObject, given: RawObject) -> RawObject:
    for path in ("spec.containers", "spec.initContainers"):
        sizes, containers = {one.get("name"): one for one in dig(given, path, ())}, []
        for container in dig(live, path, ()):
            size = sizes.get(container.get("name"), container)
            kept = {name: value for name, value in container.items() if name not in _RESIZABLE}
            containers.append(kept | {name: size[name] for name in _RESIZABLE if name in size})
        live = with_value(live, path, containers or None)
    return with_value(live, "spec.resources", dig(given, "spec.resources"))
