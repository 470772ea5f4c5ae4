"""A pod's containers and resources."""

from functools import lru_cache

from moorage.model.defaults.pods import totals
from moorage.model.demand import is_extended, is_pod_level
from moorage.model.errors import FieldError
from moorage.model.objects import RawObject
from moorage.model.quantity import milli, quantity
from moorage.model.validation.placement import PLACEMENT_CHECKS
from moorage.model.validation.words import Errors, bad, barred, dns_label, duplicate, key_fault, one_of, required
from moorage.model.versions import Features

_STANDARD = ("cpu", "memory", "ephemeral-storage")
_POLICIES = ("Always", "OnFailure", "Never")


def validate_pod_spec(spec: RawObject, features: Features, path: str = "spec") -> list[FieldError]:
    errors: list[FieldError] = []
    if not spec.get("containers"):
        errors.append(required(f"{path}.containers", fix="add a container"))
    names: set[str] = set()
    for part in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(part, ())):
            errors += _container(container, f"{path}.{part}[{index}]", spec, names)
    if spec.get("restartPolicy") not in _POLICIES:
        errors += one_of(f"{path}.restartPolicy", spec.get("restartPolicy"), _POLICIES)
    for field in filter(spec.__contains__, _CHECKS):
        errors += _CHECKS[field](spec, f"{path}.{field}", features)
    return errors


@lru_cache(maxsize=4096)
def _is_good_name(name: str) -> bool:
    return not any(dns_label("", name))


def _container(container: RawObject, path: str, spec: RawObject, names: set[str]) -> Errors:
    name = container.get("name") or ""
    if not _is_good_name(name):
        yield from dns_label(f"{path}.name", name) if name else [required(f"{path}.name")]
    elif name in names:
        yield duplicate(f"{path}.name", name)
    names.add(name)
    if not container.get("image"):
        yield required(f"{path}.image")
    if "ports" in container:
        yield from _ports(container["ports"], f"{path}.ports", bool(spec.get("hostNetwork")))
    for index, mount in enumerate(container.get("volumeMounts", ())):
        if all(volume.get("name") != mount.get("name") for volume in spec.get("volumes", ())):
            message, fix = f'Not found: "{mount.get("name")}"', "add a volume of that name"
            yield FieldError(f"{path}.volumeMounts[{index}].name", message, fix, "FieldValueNotFound")
    if resources := container.get("resources"):
        yield from check_resources(resources, f"{path}.resources")
        for index, claim in enumerate(resources.get("claims", ())):
            if all(entry.get("name") != claim.get("name") for entry in spec.get("resourceClaims", ())):
                message = f'Not found: "{claim.get("name")}": must be one of the names in pod.spec.resourceClaims'
                yield FieldError(f"{path}.resources.claims[{index}]", message, "add it there", "FieldValueNotFound")


def _ports(ports: list[RawObject], path: str, on_host: bool) -> Errors:
    taken = set()
    for index, port in enumerate(ports):
        here = f"{path}[{index}]"
        if not port.get("containerPort"):
            yield required(f"{here}.containerPort")
        for field in ("containerPort", "hostPort"):
            if not 0 <= port.get(field, 0) <= 65535:
                yield bad(f"{here}.{field}", port[field], "must be between 1 and 65535, inclusive")
        yield from one_of(f"{here}.protocol", port.get("protocol"), ("SCTP", "TCP", "UDP"))
        if number := port.get("hostPort"):
            if on_host and number != port.get("containerPort"):
                yield bad(f"{here}.hostPort", number, "must match `containerPort` when `hostNetwork` is true")
            if (key := f"{port.get('protocol')}/{port.get('hostIP', '')}/{number}") in taken:
                yield duplicate(f"{here}.hostPort", key)
            taken.add(key)


def check_resources(resources: RawObject, path: str) -> Errors:
    limits = resources.get("limits", {})
    for field in ("limits", "requests"):
        for name, raw in resources.get(field, {}).items():
            if name not in _STANDARD or raw[0] == "-":
                yield from _amount(name, raw, f"{path}.{field}[{name}]")
    for name, raw in resources.get("requests", {}).items():
        if name in _STANDARD or not (is_extended(name) or name.startswith("hugepages-")):
            if name in limits and milli(raw) > milli(limits[name]):
                why, fix = f"must be less than or equal to {name} limit of {limits[name]}", "lower the request"
                yield bad(f"{path}.requests", raw, why, f"{fix} to {limits[name]}, or raise the limit to {raw}")
        elif name not in limits:
            why = "Limit must be set for non overcommitable resources"
            yield required(f"{path}.limits", why, f"add the limit {name}: {raw}")
        elif milli(raw) != milli(limits[name]):
            yield bad(f"{path}.requests", raw, f"must be equal to {name} limit of {limits[name]}", "make them equal")
    named = limits | resources.get("requests", {})
    if "cpu" not in named and "memory" not in named and any(name.startswith("hugepages-") for name in named):
        yield barred(path, "HugePages require cpu or memory", "request CPU or memory too")


def _amount(name: str, raw: str, path: str) -> Errors:
    if fault := key_fault(name):
        yield bad(path, name, fault)
    elif "/" not in name and name not in _STANDARD and not name.startswith("hugepages-"):
        fix = "write cpu, memory, ephemeral-storage, or a full name such as nvidia.com/gpu"
        yield bad(path, name, "must be a standard resource type or fully qualified", fix)
        yield bad(path, name, "must be a standard resource for containers", fix)
    if milli(raw) < 0:
        yield bad(path, raw, "must be greater than or equal to 0")
    if is_extended(name) and milli(raw) % 1000:
        yield bad(path, raw, "must be an integer", "ask for whole units")


def _pod_level(spec: RawObject, path: str, _: Features) -> Errors:
    resources = spec["resources"]
    for field in ("limits", "requests"):
        for name in resources.get(field, ()):
            if not is_pod_level(name):
                yield from one_of(f"{path}.{field}[{name}]", name, ("cpu", "hugepages-", "memory"))
    yield from check_resources(resources, path)
    for name, total in totals(spec, "requests").items():
        if (own := resources.get("requests", {}).get(name)) is not None and total > quantity(own):
            why = f"must be greater than or equal to aggregate container requests of {total}"
            yield bad(f"{path}.requests[{name}]", own, why, f"raise it to {total}")
    for index, container in enumerate(spec.get("containers", ())):
        for name, limit in container["resources"].get("limits", {}).items():
            if (most := resources.get("limits", {}).get(name)) is not None and milli(limit) > milli(most):
                why = f"must be less than or equal to pod limits of {most}"
                yield bad(f"{path}.containers[{index}][{name}].limits", limit, why, f"lower it to {most}")


def _named_once(spec: RawObject, path: str, _: Features) -> Errors:
    seen = set()
    for index, entry in enumerate(spec[path.rpartition(".")[2]]):
        if not (name := entry.get("name")):
            yield required(f"{path}[{index}].name")
        elif name in seen:
            yield duplicate(f"{path}[{index}].name", name)
        seen.add(name)
        if "persistentVolumeClaim" in entry and not entry["persistentVolumeClaim"].get("claimName"):
            yield required(f"{path}[{index}].persistentVolumeClaim.claimName")
        if "ephemeral" in entry and not entry["ephemeral"].get("volumeClaimTemplate"):
            yield required(f"{path}[{index}].ephemeral.volumeClaimTemplate")
        if path.endswith("Claims") and ("resourceClaimName" in entry) == ("resourceClaimTemplateName" in entry):
            why = "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"
            yield bad(f"{path}[{index}]", entry, why, "set exactly one of the two")


def _old_gang(_: RawObject, path: str, __: Features) -> Errors:
    why = "this is the 1.35 form of gang scheduling, which is not modelled"
    yield barred(path, why, "use a PodGroup and spec.schedulingGroup.podGroupName")


_CHECKS = {
    "volumes": _named_once,
    "resourceClaims": _named_once,
    "resources": _pod_level,
    **PLACEMENT_CHECKS,
    "schedulingGates": _named_once,
    "workloadRef": _old_gang,
}
