"""The defaults that a pod gets and a template doesn't. Each function edits a private spec in its stored form."""

from collections.abc import Iterator, Mapping

from moorage.model.defaults.stored_form import stored_form
from moorage.model.demand import all_containers, is_pod_level, is_sidecar
from moorage.model.objects import RawObject
from moorage.model.quantity import Quantity, quantity
from moorage.model.rules import PREFERRED, REQUIRED
from moorage.model.versions import Features

TEMPLATE_PATHS = {
    **dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"), ("spec", "template")
    ),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "PodTemplate": ("template",),
}
_GATED = {
    "resourceClaims": "DynamicResourceAllocation",
    "resources": "PodLevelResources",
    "schedulingGroup": "GenericWorkload",
    "workloadRef": "GenericWorkload",
}
_GATED_FIELDS = frozenset((*_GATED, "volumes"))


def template_spec(raw: RawObject) -> RawObject | None:
    if raw["kind"] not in TEMPLATE_PATHS:
        return None
    for step in TEMPLATE_PATHS[raw["kind"]]:
        raw = raw.get(step) or {}
    return raw.get("spec")


def drop_disabled(spec: RawObject, features: Features) -> None:
    """The API server drops the fields of a gate that is off, without a word."""
    if _GATED_FIELDS.isdisjoint(spec):
        return
    for field, gate in _GATED.items():
        if field in spec and not features[gate]:
            del spec[field]
            for container in all_containers(spec) if field == "resourceClaims" else ():
                container["resources"].pop("claims", None)
    for volume in spec.get("volumes", ()):
        if "image" in volume and not features["ImageVolume"]:
            del volume["image"]


def complete_pod_spec(spec: RawObject) -> None:
    spec.setdefault("enableServiceLinks", True)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in all_containers(spec):
        _request_limits(container["resources"])
        if "hostNetwork" in spec:
            for port in container.get("ports", ()):
                port.setdefault("hostPort", port["containerPort"])
    if spec.get("resources"):
        _complete_pod_level(spec, spec["resources"])


def _request_limits(resources: RawObject) -> RawObject:
    if "limits" in resources:
        resources["requests"] = resources["limits"] | resources.get("requests", {})
    return resources


def stored_resources(given: RawObject | None) -> RawObject:
    """One container's, in a pod that is being created."""
    return _request_limits(stored_form("core.v1.ResourceRequirements")(given or {}))


def _complete_pod_level(spec: RawObject, resources: RawObject) -> None:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    if not requests and not limits:
        return
    huge = {name: str(total) for name, total in totals(spec, "limits").items() if name.startswith("hugepages-")}
    if limits := {name: total for name, total in huge.items() if name not in requests} | limits:
        summed = {name: str(total) for name, total in totals(spec, "requests").items() if name in ("cpu", "memory")}
        requests = {name: limit for name, limit in limits.items() if is_pod_level(name)} | summed | requests
        resources.update({"limits": limits} | ({"requests": requests} if requests else {}))


def totals(spec: RawObject, field: str) -> dict[str, Quantity]:
    """What the containers need at once. Unlike a `Demand`, it keeps the style that stored sums and messages show."""

    def plus(total: dict[str, Quantity], container: RawObject) -> dict[str, Quantity]:
        stated = (container.get("resources") or {}).get(field) or {}
        return total | {name: total.get(name, Quantity(0)) + quantity(amount) for name, amount in stated.items()}

    running: dict[str, Quantity] = {}
    sidecars: dict[str, Quantity] = {}
    moments = []
    for container in spec.get("containers") or ():
        running = plus(running, container)
    for container in spec.get("initContainers") or ():
        moments.append(plus(sidecars, container))
        if is_sidecar(container):
            running, sidecars = plus(running, container), moments[-1]
    for moment in moments:
        running |= {name: need for name, need in moment.items() if name not in running or need > running[name]}
    return running


def pod_terms(spec: RawObject) -> Iterator[tuple[str, RawObject]]:
    """Each pod affinity and anti-affinity term, with its path below `affinity`."""
    for side in ("podAffinity", "podAntiAffinity"):
        rules = (spec.get("affinity") or {}).get(side) or {}
        for index, term in enumerate(rules.get(REQUIRED) or ()):
            yield f"{side}.{REQUIRED}[{index}]", term
        for index, weighted in enumerate(rules.get(PREFERRED) or ()):
            yield f"{side}.{PREFERRED}[{index}].podAffinityTerm", weighted.get("podAffinityTerm") or {}


def merge_label_keys(spec: RawObject, labels: Mapping[str, str]) -> None:
    """Write the pod's own values of matchLabelKeys and mismatchLabelKeys into the selectors."""
    if "affinity" not in spec and "topologySpreadConstraints" not in spec:
        return
    for holder in (*(term for _, term in pod_terms(spec)), *spec.get("topologySpreadConstraints", ())):
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            for key in holder.get(field, ()) if "labelSelector" in holder else ():
                if key in labels:
                    expressions = holder["labelSelector"].setdefault("matchExpressions", [])
                    expression = {"key": key, "operator": operator, "values": [labels[key]]}
                    if expression not in expressions:
                        expressions.append(expression)
