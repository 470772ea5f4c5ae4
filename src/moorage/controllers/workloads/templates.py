"""Pod templates: comparing and naming them, and making pods of them."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any, cast
from zlib import crc32

from msgspec import json, to_builtins

from moorage.model.decoding import parse
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import amounts

TEMPLATE_HASH = "pod-template-hash"
_NO_HASH = {TEMPLATE_HASH: ""}
_SAFE_DIGITS = str.maketrans("0123456789", "456789bcdf")
_MEANINGFUL_IF_EMPTY = ("labelSelector", "namespaceSelector")
# What the API server and the scheduler add to a pod, and would add again to its replacement.
_ASSIGNED = ("nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers")


def labels_in(template: RawObject) -> dict[str, str]:
    return (template.get("metadata") or {}).get("labels") or {}


def labelled(template: RawObject, labels: Mapping[str, str]) -> RawObject:
    metadata = template.get("metadata") or {}
    return template | {"metadata": metadata | {"labels": {**(metadata.get("labels") or {}), **labels}}}


def same_template(one: RawObject, other: RawObject) -> bool:
    """Equal as the API's types are, to which an empty field is an absent one. The hash label doesn't count."""
    return _alike(one.get("spec") or {}, other.get("spec") or {}) and _alike(_unhashed(one), _unhashed(other))


def _unhashed(template: RawObject) -> RawObject:
    metadata = template.get("metadata") or {}
    return metadata | {"labels": (metadata.get("labels") or {}) | _NO_HASH}


def _alike(one: Any, other: Any) -> bool:
    if one == other:
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return False
    for field in one | other:
        ours, theirs = one.get(field), other.get(field)
        if ours != theirs and not _alike(ours, theirs) and not (_is_absent(field, ours) and _is_absent(field, theirs)):
            return False
    return True


def _is_absent(field: str, value: Any) -> bool:
    if value is None or field in _MEANINGFUL_IF_EMPTY:
        return value is None
    return all(starmap(_is_absent, value.items())) if isinstance(value, dict) else value == []


def short_hash(value: Any, collisions: int = 0) -> str:
    """It looks like upstream's, but is not the same: that one hashes Go's memory layout."""
    return str(crc32(json.encode(value, order="sorted"), collisions)).translate(_SAFE_DIGITS)


def pod_of(
    owner: Object, template: RawObject, spec: RawObject | None = None, name: str = "", prefix: str = "", **more: Any
) -> Pod:
    """A pod for the API to create. `spec` replaces fields of the template's spec, and `more` fields of its metadata."""
    given = template.get("metadata") or {}
    metadata = {field: given[field] for field in ("labels", "annotations", "finalizers") if given.get(field)}
    metadata.update(generateName=prefix or f"{owner.name}-", namespace=owner.namespace)
    metadata["ownerReferences"] = [owner.reference()]
    metadata.update(more, **({"name": name} if name else {}))
    raw = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": (template.get("spec") or {}) | (spec or {})}
    return cast(Pod, parse(json.encode(raw), owner.origin))


def template_of(pod: Pod) -> RawObject:
    """The best guess at the template of a pod whose own is not in the sources."""
    raw = pod.copy()
    metadata = {field: raw["metadata"][field] for field in ("labels", "annotations") if raw["metadata"].get(field)}
    spec = {field: value for field, value in raw["spec"].items() if field not in _ASSIGNED}
    return {"metadata": metadata, "spec": spec}


def twin_of(pod: Pod, keep_name: bool) -> Pod:
    """A pod like this one and with its owners, for the API to create."""
    template = template_of(pod)
    metadata = template["metadata"] | {"namespace": pod.namespace, "ownerReferences": to_builtins(pod.owners)}
    metadata |= {"name": pod.name} if keep_name else {}
    raw = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    return cast(Pod, parse(json.encode(raw), pod.origin))


def could_have_made(owner: Object, pod: Pod) -> bool:
    """Whether a pod may be of the owner's present template, where no record says.

    A status shows that the two come from one cluster, and outweighs images that a webhook has rewritten.
    """
    if owner.status.get("observedGeneration"):
        return bool(owner.status["observedGeneration"] >= owner.generation)
    running = {container.get("name"): container for container in pod.shape.spec.get("containers") or ()}
    for container in owner.spec["template"]["spec"]["containers"]:
        twin = running.get(container.get("name"))
        if twin is None or twin.get("image") != container.get("image"):
            return False
        wanted, given = (amounts((c.get("resources") or {}).get("requests")) for c in (container, twin))
        if not wanted.items() <= given.items():
            return False
    return True
