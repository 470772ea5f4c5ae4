"""Pods that differ only in their containers' resources, as under a vertical autoscaler, share the rest of a verdict."""

from msgspec import json

from moorage.model.defaults.pods import stored_resources
from moorage.model.objects import RawObject
from moorage.model.shape import Shape
from moorage.model.validation.pods import check_resources

_PARTS = ("containers", "initContainers")
_UNSIZED = {"resources": None}


def unsized(spec: RawObject) -> bytes | None:
    """The spec's text without those resources. None if other fields are judged against them."""
    if "resources" in spec or "resourceClaims" in spec:
        return None
    rest = spec.copy()
    for part in _PARTS:
        if spec.get(part):
            rest[part] = [container and container | _UNSIZED for container in spec[part]]
    return json.encode(rest)


def sized(admitted: Shape, given: RawObject) -> Shape | None:
    """What admission made of one spec, with the resources of a like one. None if those are at fault."""
    spec = admitted.spec.copy()
    for part in _PARTS:
        if part in spec:
            containers = spec[part] = []
            for container, written in zip(admitted.spec[part], given[part], strict=True):
                resources = stored_resources(written.get("resources"))
                if "claims" in resources or any(check_resources(resources, "")):
                    return None
                containers.append(container | {"resources": resources})
    return Shape(spec, admitted.rules)
