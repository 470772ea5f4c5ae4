"""What a ResourceQuota covers, and what each object counts towards one."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

from moorage.model.demand import is_extended, pod_limits, pod_requests, qos_class
from moorage.model.kinds import describe
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import Amounts, Quantity, quantity
from moorage.model.selectors import Requirement

Quantities: TypeAlias = dict[str, Quantity]
Traits: TypeAlias = frozenset[tuple[str, str]]  # each scope that an object falls in, with its value if it has one

ZERO, ONE = Quantity(0), quantity(1)
DEVICES_OF_CLASS = ".deviceclass.resource.k8s.io/devices"
REQUESTS_OF_CLASS = "requests.deviceclass.resource.kubernetes.io/"
COMPUTE = ("cpu", "memory", "ephemeral-storage")
_OF_STORAGE_CLASS = ".storageclass.storage.k8s.io/"
_COUNTED_BY_BARE_NAME = ("ConfigMap", "ReplicationController", "ResourceQuota", "Secret")
_MOST_DEVICES = 32  # what a request for all devices is charged
_NO_TRAITS: Traits = frozenset()


class Usage(Struct, gc=False):
    amounts: Quantities
    traits: Traits = _NO_TRAITS
    until: float | None = None  # a pod that is stuck terminating stops counting after this time


class Quota(Struct, gc=False):
    hard: Quantities
    scopes: tuple[Requirement, ...]

    def covers(self, traits: Traits) -> bool:
        return not self.scopes or _in_scopes(self.scopes, traits)


@lru_cache(maxsize=4096)
def _in_scopes(scopes: tuple[Requirement, ...], traits: Traits) -> bool:
    kind = dict(traits).get("kind")
    return all(
        kind == ("PersistentVolumeClaim" if scope.key == "VolumeAttributesClass" else "Pod")
        and any(map(scope.accepts, [value for key, value in traits if key == scope.key] or (None,)))
        for scope in scopes
    )


def quota_of(obj: Object) -> Quota:
    scopes = [Requirement(name, "Exists") for name in obj.spec.get("scopes") or ()]
    for term in (obj.spec.get("scopeSelector") or {}).get("matchExpressions") or ():
        scopes.append(Requirement(term["scopeName"], term["operator"], tuple(term.get("values") or ())))
    return Quota(quantities(obj.spec.get("hard")), tuple(scopes))


def quantities(resources: RawObject | None) -> Quantities:
    return {name: quantity(raw or 0) for name, raw in (resources or {}).items()}


def own_quantities(holder: RawObject, field: str) -> Quantities:
    """The requests or limits of one container, or of a claim's or a pod's spec as a whole."""
    return quantities((holder.get("resources") or {}).get(field))


def pod_quantities(spec: RawObject, field: str, totals: Amounts) -> Quantities:
    """A pod's total requests or limits, in the style (Gi or G) that upstream's sums would take from the parts."""
    holders = (spec, *(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    parts = [*(own_quantities(holder, field) for holder in holders), quantities(spec.get("overhead"))]
    result = {}
    for name, total in totals.items():
        written = [part[name] for part in parts if part.get(name, ZERO).nanos] or [ZERO]
        model = next((one for one in written if one.milli == total), written[0])
        result[name] = Quantity(total * 10**6, model.style)
    return result


@lru_cache(maxsize=1024)
def count_name(kind: str) -> str:
    return f"count/{describe(kind).resource}"


def usage_of(obj: Object) -> Usage:
    if not isinstance(obj, Pod):
        return _SPECIAL.get(obj.kind, _count)(obj)
    usage = obj.shape.view(_pod_usage)
    if obj.finished:
        return Usage({"count/pods": ONE}, usage.traits)
    if obj.resized:
        requests = {name: units * (1 if name == "cpu" else 1000) for name, units in obj.resized.requests.items()}
        usage = _pod_usage(obj.shape.spec, requests)
    if obj.deleted is None:
        return usage
    grace = obj.raw["metadata"].get("deletionGracePeriodSeconds") or 0 if obj.finalizers else obj.shape.grace
    return Usage(usage.amounts, usage.traits, obj.deleted + grace)


def _pod_usage(spec: RawObject, requests: Amounts | None = None) -> Usage:
    amounts = {"count/pods": ONE, "pods": ONE}
    for name, amount in pod_quantities(spec, "requests", requests or pod_requests(spec)).items():
        if name in COMPUTE or name.startswith("hugepages-"):
            amounts[name] = amounts[f"requests.{name}"] = amount
        elif is_extended(name) or f"requests.{name}".startswith(REQUESTS_OF_CLASS):
            amounts[f"requests.{name}"] = amount
    limits = pod_quantities(spec, "limits", pod_limits(spec))
    amounts |= {f"limits.{name}": limits[name] for name in COMPUTE if name in limits}
    return Usage(amounts, _pod_traits(spec))


def _pod_traits(spec: RawObject) -> Traits:
    traits = {
        "kind": "Pod",
        "NotTerminating" if spec.get("activeDeadlineSeconds") is None else "Terminating": "",
        "BestEffort" if qos_class(spec) == "BestEffort" else "NotBestEffort": "",
    }
    if spec.get("priorityClassName"):
        traits["PriorityClass"] = spec["priorityClassName"]
    for field in ("podAffinity", "podAntiAffinity"):
        for entries in ((spec.get("affinity") or {}).get(field) or {}).values():
            terms = [entry.get("podAffinityTerm") or entry for entry in entries or ()]
            if any(term.get("namespaces") or term.get("namespaceSelector") is not None for term in terms):
                traits["CrossNamespacePodAffinity"] = ""
    return frozenset(traits.items())


def _count(obj: Object) -> Usage:
    bare = {describe(obj.kind).plural: ONE} if obj.kind in _COUNTED_BY_BARE_NAME else {}
    return Usage({count_name(obj.kind): ONE} | bare)


def _volume_claim_usage(claim: Object) -> Usage:
    spec, status = claim.spec, claim.status
    amounts = {"persistentvolumeclaims": ONE}
    if size := own_quantities(spec, "requests").get("storage"):
        granted = quantities(status.get("allocatedResources")).get("storage", ZERO)
        size = granted if granted.nanos > size.nanos else size
        amounts["requests.storage"] = Quantity(size.value * ONE.nanos, size.style)
    if name := claim.annotations.get("volume.beta.kubernetes.io/storage-class", spec.get("storageClassName")):
        amounts |= {f"{name}{_OF_STORAGE_CLASS}{resource}": amount for resource, amount in amounts.items()}
    attribute_classes = (
        spec.get("volumeAttributesClassName"),
        status.get("currentVolumeAttributesClassName"),
        (status.get("modifyVolumeStatus") or {}).get("targetVolumeAttributesClassName"),
    )
    traits = [("kind", claim.kind), *(("VolumeAttributesClass", name) for name in attribute_classes if name)]
    return Usage(amounts | {count_name(claim.kind): ONE}, frozenset(traits))


def _service_usage(service: Object) -> Usage:
    kind, ports = service.spec.get("type"), service.spec.get("ports") or []
    if kind == "LoadBalancer" and service.spec.get("allocateLoadBalancerNodePorts") is False:
        ports = [port for port in ports if port.get("nodePort")]
    counts = {
        "count/services": 1,
        "services": 1,
        "services.loadbalancers": int(kind == "LoadBalancer"),
        "services.nodeports": len(ports) if kind in ("NodePort", "LoadBalancer") else 0,
    }
    return Usage(quantities(counts))


def _device_claim_usage(claim: Object) -> Usage:
    by_class: dict[str, int] = {}
    for request in (claim.spec.get("devices") or {}).get("requests") or ():
        most: dict[str, int] = {}
        for option in request.get("firstAvailable") or [request.get("exactly") or request]:
            count = _MOST_DEVICES if option.get("allocationMode") == "All" else option.get("count") or 1
            name = option.get("deviceClassName") or ""
            most[name] = max(most.get(name, 0), count)
        by_class |= {name: by_class.get(name, 0) + count for name, count in most.items()}
    counts = {count_name(claim.kind): 1} | {f"{name}{DEVICES_OF_CLASS}": count for name, count in by_class.items()}
    # A claim that stands for a pod's extended resources was charged as that pod's requests.
    if claim.annotations.get("resource.kubernetes.io/extended-resource-claim") != "true":
        counts |= {f"{REQUESTS_OF_CLASS}{name}": count for name, count in by_class.items()}
    return Usage(quantities(counts))


_SPECIAL: Mapping[str, Callable[[Object], Usage]] = {
    "PersistentVolumeClaim": _volume_claim_usage,
    "ResourceClaim": _device_claim_usage,
    "Service": _service_usage,
}


@lru_cache(maxsize=1024)
def kind_behind(resource: str) -> str | None:
    """The kind whose objects use up this entry of a quota; None for a `count/`, or a name that nothing uses."""
    if resource in ("persistentvolumeclaims", "requests.storage") or _OF_STORAGE_CLASS in resource:
        return "PersistentVolumeClaim"
    if resource in ("services", "services.loadbalancers", "services.nodeports"):
        return "Service"
    if resource.endswith(DEVICES_OF_CLASS):
        return "ResourceClaim"
    asked = resource.removeprefix("requests.")
    if resource == "pods" or asked in COMPUTE or resource.removeprefix("limits.") in COMPUTE:
        return "Pod"
    if asked.startswith("hugepages-") or resource.startswith(REQUESTS_OF_CLASS):
        return "Pod"
    if asked != resource and is_extended(asked):
        return "Pod"
    return next((kind for kind in _COUNTED_BY_BARE_NAME if describe(kind).plural == resource), None)
