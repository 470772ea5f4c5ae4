"""What an update may not change."""

from typing import Any

from moorage.model.demand import qos_class
from moorage.model.objects import RawObject, clone
from moorage.model.validation.words import Errors, bad, barred

_ANEW = "delete the object and create it again"
_IMMUTABLE = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet"), ("spec.selector",)),
    "Job": ("spec.selector", "spec.completionMode"),
    "PodGroup": ("spec",),
    "ResourceClaim": ("spec",),
    "ResourceClaimTemplate": ("spec",),
    "RuntimeClass": ("handler",),
    "StorageClass": ("provisioner", "volumeBindingMode"),
}
_STATEFUL = (
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
)
_POD_UPDATES = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)
_STEERING = ("nodeSelector", "affinity", "tolerations", "schedulingGates")


def _at(raw: Any, path: str) -> Any:
    for step in path.split("."):
        raw = (raw or {}).get(step)
    return raw


def _without(spec: RawObject, fields: tuple[str, ...], of_containers: tuple[str, ...] = ()) -> RawObject:
    kept = {field: value for field, value in clone(spec).items() if field not in fields}
    for container in (*kept.get("containers", ()), *kept.get("initContainers", ())):
        for field in of_containers:
            container.pop(field, None)
    return kept


def check_update(raw: RawObject, old: RawObject, subresource: str) -> Errors:
    kind, spec, before = raw["kind"], raw.get("spec") or {}, old.get("spec") or {}
    for path in _IMMUTABLE.get(kind, ()):
        if _at(raw, path) != _at(old, path):
            yield bad(path, _at(raw, path), "field is immutable", _ANEW)
    if kind == "Pod":
        yield from _pod(spec, before, subresource)
    elif kind == "Job":
        free: tuple[str, ...] = _STEERING if before.get("suspend") else ()
        new, was = (_without(one["template"]["spec"], free, ("resources",) * bool(free)) for one in (spec, before))
        if new != was:
            yield bad("spec.template", "...", "field is immutable", _ANEW)  # upstream prints it, env values and all
    elif kind == "StatefulSet" and _fixed_part(spec) != _fixed_part(before):
        listed = ", ".join(f"'{field}'" for field in _STATEFUL[:-1])
        why = f"updates to statefulset spec for fields other than {listed} and '{_STATEFUL[-1]}' are forbidden"
        yield barred("spec", why, _ANEW)
    elif kind == "PriorityClass" and raw.get("value") != old.get("value"):
        yield barred("value", "may not be changed in an update.", _ANEW)
    elif kind == "PersistentVolumeClaim":
        free = ("resources", "volumeAttributesClassName", *({"volumeName", "storageClassName"} - before.keys()))
        if _without(spec, free) != _without(before, free):
            why = "spec is immutable after creation except resources.requests and volumeAttributesClassName"
            yield barred("spec", f"{why} for bound claims", _ANEW)


def _fixed_part(spec: RawObject) -> RawObject:
    fixed = _without(spec, _STATEFUL)
    claims = fixed.get("volumeClaimTemplates") or ()
    return fixed | {"volumeClaimTemplates": [(_at(one, "metadata.name"), one.get("spec")) for one in claims]}


def _pod(spec: RawObject, before: RawObject, subresource: str) -> Errors:
    if subresource == "resize":
        if qos_class(spec) != qos_class(before):
            yield bad("spec", qos_class(before), "Pod QOS Class may not change as a result of resizing")
        if _without(spec, ("resources",), ("resources", "resizePolicy")) != _without(
            before, ("resources",), ("resources", "resizePolicy")
        ):
            yield barred("spec", "only cpu and memory resources are mutable")
        return
    for toleration in before.get("tolerations") or ():
        kept = (one | {"tolerationSeconds": 0} for one in spec.get("tolerations") or ())
        if toleration | {"tolerationSeconds": 0} not in kept:
            yield barred("spec.tolerations", "existing toleration can not be modified except its tolerationSeconds")
            break
    for index, gate in enumerate(spec.get("schedulingGates") or ()):
        if gate not in (before.get("schedulingGates") or ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate.get('name')}'"
            yield barred(f"spec.schedulingGates[{index}].name", why)
    free = ("activeDeadlineSeconds", "ephemeralContainers", *_STEERING[0 if before.get("schedulingGates") else 2 :])
    if _without(spec, free, ("image",)) != _without(before, free, ("image",)):
        yield barred("spec", _POD_UPDATES, _ANEW)
