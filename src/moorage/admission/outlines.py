"""Pods with one outline share a verdict, and only what each has of its own is judged again.

That is a container's resources, as under a vertical autoscaler; its command and environment, as among batch workers; a
StatefulSet pod's host name and claims; and a daemon's node. No built-in plugin reads these, but for a LimitRange.
"""

from msgspec import json
from msgspec.structs import replace

from moorage.model.defaults.pods import stored_resources
from moorage.model.defaults.stored_form import stored_form
from moorage.model.objects import RawObject
from moorage.model.rules import REQUIRED, node_affinity_of
from moorage.model.shape import Shape
from moorage.model.validation.placement import check_node_selector
from moorage.model.validation.pods import check_resources

_PARTS = ("containers", "initContainers")
_INVOCATION = frozenset(("args", "command", "env"))
_CLAIM = "persistentVolumeClaim"


def outline_of(spec: RawObject, limited: bool) -> bytes:
    """The spec's text, with True for each part that is the pod's own. `limited` if a LimitRange reads its resources."""
    rest = spec.copy()
    sizes = {} if limited or "resources" in spec or "resourceClaims" in spec else {"resources": True}
    for part in _PARTS:
        if spec.get(part):
            rest[part] = [one and one | sizes | _blanks(one) for one in spec[part]]
    if spec.get("hostname"):
        rest["hostname"] = True
    if spec.get("volumes"):
        rest["volumes"] = [_naming(one, True) if _claim_in(one) else one for one in spec["volumes"]]
    if _pin_in(spec):
        rest["affinity"] = _pinning(spec["affinity"], True)
    return json.encode(rest)


def filled_in(admitted: Shape, model: RawObject, given: RawObject) -> Shape | None:
    """What admission made of `model`, with the own parts of a spec of its outline. None if those are at fault."""
    spec, rules = admitted.spec.copy(), admitted.rules
    for part in _PARTS:
        if part in spec:
            spec[part] = list(map(_container, spec[part], model[part], given[part]))
            if None in spec[part]:
                return None
    if "hostname" in spec:
        spec["hostname"] = given["hostname"]
    if admitted.volumes:
        claims = map(_claim_in, given["volumes"])
        spec["volumes"] = [
            _naming(one, name) if name else one for one, name in zip(spec["volumes"], claims, strict=True)
        ]
    if (pin := _pin_in(given)) and pin != _pin_in(model):
        pin = stored_form("core.v1.NodeSelector")(pin)
        if any(check_node_selector(pin, "")):
            return None
        spec["affinity"] = _pinning(spec["affinity"], pin)
        rules = replace(rules, node_affinity=node_affinity_of(spec["affinity"]["nodeAffinity"]))
    return Shape(spec, rules)


def _blanks(container: RawObject) -> RawObject:
    return {} if _INVOCATION.isdisjoint(container) else {field: True for field in _INVOCATION if container.get(field)}


def _container(admitted: RawObject, model: RawObject, given: RawObject) -> RawObject | None:
    if given.get("resources") != model.get("resources"):
        resources = stored_resources(given.get("resources"))
        if "claims" in resources or any(check_resources(resources, "")):
            return None
        admitted = admitted | {"resources": resources}
    for field in _INVOCATION.intersection(given):
        if given[field] != model[field]:
            admitted = admitted | {field: stored_form("core.v1.Container")({field: given[field]})[field]}
    return admitted


def _claim_in(volume: RawObject | None) -> str | None:
    return volume[_CLAIM].get("claimName") if volume and volume.get(_CLAIM) else None


def _naming(volume: RawObject, claim: object) -> RawObject:
    return volume | {_CLAIM: volume[_CLAIM] | {"claimName": claim}}


def _pin_in(spec: RawObject) -> RawObject | None:
    """Its required node affinity, if that names a node."""
    if not spec.get("affinity"):
        return None
    required: RawObject = (spec["affinity"].get("nodeAffinity") or {}).get(REQUIRED) or {}
    terms = required.get("nodeSelectorTerms")
    return required if terms and terms[0] and terms[0].get("matchFields") else None


def _pinning(affinity: RawObject, required: object) -> RawObject:
    return affinity | {"nodeAffinity": affinity["nodeAffinity"] | {REQUIRED: required}}
