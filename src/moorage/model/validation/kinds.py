"""What each kind must satisfy beyond its metadata."""

import re
from collections.abc import Callable, Iterable

from moorage.model.errors import FieldError
from moorage.model.objects import RawObject
from moorage.model.quantity import milli
from moorage.model.selectors import equal_to, label_selector
from moorage.model.validation.placement import check_node_selector, check_taints
from moorage.model.validation.pods import validate_pod_spec
from moorage.model.validation.words import (
    Errors,
    bad,
    barred,
    check_labels,
    check_selector,
    duplicate,
    not_negative,
    one_of,
    required,
)
from moorage.model.versions import Features

_PERCENT = re.compile(r"[0-9]{1,9}%")
_ACCESS_MODES = ("ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
_HIGHEST_PRIORITY = 1_000_000_000


def _share(path: str, value: int | str | None, capped: bool = True) -> Errors:
    if not isinstance(value, str):
        yield from not_negative(path, value)
    elif not _PERCENT.fullmatch(value):
        why = "a valid percent string must be a numeric string followed by an ending '%'"
        yield bad(path, value, why, 'write a number without quotes, or a percentage such as "25%"')
    elif capped and int(value[:-1]) > 100:
        yield bad(path, value, "must not be greater than 100%")


def _template(template: RawObject, path: str, features: Features, policies: tuple[str, ...]) -> Errors:
    spec = template.get("spec") or {}
    yield from check_labels(template.get("metadata", {}).get("labels") or {}, f"{path}.metadata.labels")
    yield from validate_pod_spec(spec, features, f"{path}.spec")
    yield from one_of(f"{path}.spec.restartPolicy", spec.get("restartPolicy"), policies)


def _own_selector(kind: str, selector: RawObject | None, template: RawObject) -> Errors:
    labels = template.get("metadata", {}).get("labels") or {}
    parsed = equal_to(selector) if kind == "ReplicationController" else label_selector(selector)
    if selector is None:
        yield required("spec.selector", fix="add matchLabels with the labels of the template")
    elif not parsed.requirements:
        yield bad("spec.selector", selector, f"empty selector is invalid for {kind.lower()}", "add matchLabels")
    elif errors := list(check_selector(selector, "spec.selector")):
        yield from errors
    elif not parsed.matches(labels):
        why = "`selector` does not match template `labels`"
        yield bad("spec.template.metadata.labels", labels or None, why, f"add the labels {parsed}")


def _workload(raw: RawObject, features: Features) -> Errors:
    spec, kind = raw["spec"], raw["kind"]
    template = spec.get("template") or {}
    for field in ("replicas", "minReadySeconds", "revisionHistoryLimit"):
        yield from not_negative(f"spec.{field}", spec.get(field))
    yield from _own_selector(kind, spec.get("selector"), template)
    if claims := [{"name": one.get("metadata", {}).get("name")} for one in spec.get("volumeClaimTemplates", ())]:
        own = [volume for volume in template["spec"].get("volumes", ()) if {"name": volume.get("name")} not in claims]
        template = template | {"spec": template["spec"] | {"volumes": claims + own}}
    yield from _template(template, "spec.template", features, ("Always",))
    if kind in _STRATEGIES:
        yield from _strategy(spec, *_STRATEGIES[kind])
    if kind == "StatefulSet":
        yield from one_of("spec.podManagementPolicy", spec.get("podManagementPolicy"), ("OrderedReady", "Parallel"))


_STRATEGIES = {
    "Deployment": ("strategy", "Recreate"),
    "DaemonSet": ("updateStrategy", "OnDelete"),
    "StatefulSet": ("updateStrategy", "OnDelete"),
}


def _strategy(spec: RawObject, field: str, other: str) -> Errors:
    strategy, path = spec[field], f"spec.{field}.rollingUpdate"
    yield from one_of(f"spec.{field}.type", strategy.get("type"), (other, "RollingUpdate"))
    limits = strategy.get("rollingUpdate")
    if limits is not None and strategy.get("type") == "Recreate":
        yield barred(path, "may not be specified when strategy `type` is 'Recreate'")
    elif limits:
        yield from _share(f"{path}.maxUnavailable", limits.get("maxUnavailable"))
        yield from _share(f"{path}.maxSurge", limits.get("maxSurge"), capped=other != "Recreate")
        yield from not_negative(f"{path}.partition", limits.get("partition"))
        if limits.get("maxUnavailable") in (0, "0%") and limits.get("maxSurge") in (0, "0%", None):
            why = "may not be 0 when `maxSurge` is 0"
            yield bad(f"{path}.maxUnavailable", limits["maxUnavailable"], why, "raise one of the two")


def _job_spec(spec: RawObject, path: str, features: Features) -> Errors:
    for field in ("parallelism", "completions", "backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished"):
        yield from not_negative(f"{path}.{field}", spec.get(field))
    yield from one_of(f"{path}.completionMode", spec.get("completionMode", "Indexed"), ("NonIndexed", "Indexed"))
    if spec.get("completionMode") == "Indexed" and "completions" not in spec and "parallelism" in spec:
        yield required(f"{path}.completions", "when completion mode is Indexed")
    yield from _template(spec.get("template") or {}, f"{path}.template", features, ("OnFailure", "Never"))


def _job(raw: RawObject, features: Features) -> Errors:
    spec = raw["spec"]
    if "selector" in spec or spec.get("manualSelector"):
        yield from _own_selector("Job", spec.get("selector"), spec.get("template") or {})
    yield from _job_spec(spec, "spec", features)


def _cron_job(raw: RawObject, features: Features) -> Errors:
    if not raw["spec"].get("schedule"):
        yield required("spec.schedule")
    yield from _job_spec(raw["spec"]["jobTemplate"].get("spec") or {}, "spec.jobTemplate.spec", features)


def _budget(raw: RawObject, _: Features) -> Errors:
    spec = raw["spec"]
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield bad("spec", spec, "minAvailable and maxUnavailable cannot be both set", "keep one of the two")
    for field in ("minAvailable", "maxUnavailable"):
        yield from _share(f"spec.{field}", spec.get(field))
    yield from check_selector(spec.get("selector"), "spec.selector")


def _priority_class(raw: RawObject, _: Features) -> Errors:
    if raw.get("value", 0) > _HIGHEST_PRIORITY and not raw["metadata"].get("name", "").startswith("system-"):
        yield barred("value", f"maximum allowed value of a user defined priority is {_HIGHEST_PRIORITY}", "lower it")
    yield from one_of("preemptionPolicy", raw.get("preemptionPolicy"), ("PreemptLowerPriority", "Never"))


def _volume_or_claim(raw: RawObject, _: Features) -> Errors:
    spec = raw["spec"]
    if not spec.get("accessModes"):
        yield required("spec.accessModes", "at least 1 access mode is required", "add ReadWriteOnce")
    for mode in spec.get("accessModes", ()):
        yield from one_of("spec.accessModes", mode, _ACCESS_MODES)
    if raw["kind"] == "PersistentVolumeClaim" and "storage" not in spec["resources"].get("requests", ()):
        yield required("spec.resources[storage]", fix="add resources.requests.storage")
    if "required" in spec.get("nodeAffinity", ()):
        yield from check_node_selector(spec["nodeAffinity"]["required"], "spec.nodeAffinity.required")


def _limit_range(raw: RawObject, _: Features) -> Errors:
    for index, item in enumerate(raw["spec"].get("limits") or ()):
        path = f"spec.limits[{index}]"
        if "/" not in item.get("type", ""):
            yield from one_of(f"{path}.type", item.get("type"), ("Pod", "Container", "PersistentVolumeClaim"))
        for name, least in item.get("min", {}).items():
            if name in item.get("max", ()) and milli(least) > milli(item["max"][name]):
                why = f"min value {least} is greater than max value {item['max'][name]}"
                yield bad(f"{path}.min[{name}]", least, why)


def _device_claim(spec: RawObject, path: str, flat: bool) -> Errors:
    seen = set()
    for index, request in enumerate(spec.get("devices", {}).get("requests", ())):
        here = f"{path}.devices.requests[{index}]"
        if request.get("name") in seen:
            yield duplicate(f"{here}.name", request.get("name"))
        seen.add(request.get("name"))
        if not flat and ("exactly" in request) == ("firstAvailable" in request):
            yield required(here, "exactly one of `exactly` or `firstAvailable` is required")
        for choice in request.get("firstAvailable") or [request if flat else request.get("exactly")]:
            if choice is not None and not choice.get("deviceClassName"):
                yield required(f"{here}.deviceClassName")
            elif choice is not None and choice.get("count", 1) <= 0:
                yield bad(f"{here}.count", choice["count"], "must be greater than zero")


def _slice(raw: RawObject, features: Features) -> Errors:
    spec = raw["spec"]
    if spec.get("sharedCounters") and spec.get("devices") and features["counters_have_own_slices"]:
        why = "only one of `sharedCounters` or `devices` is allowed"
        yield bad("spec", "", why, "put the counters into a slice of their own, in the same pool")


def _group(raw: RawObject, _: Features) -> Errors:
    policy = raw.get("spec", {}).get("schedulingPolicy") or {}
    if ("basic" in policy) == ("gang" in policy):
        yield bad("spec.schedulingPolicy", "", "must specify one of: `basic`, `gang`", "set exactly one of the two")
    elif "gang" in policy and policy["gang"].get("minCount", 0) < 1:
        yield required("spec.schedulingPolicy.gang.minCount", fix="write 1 or more")


def _is_flat(raw: RawObject) -> bool:
    return bool(raw["apiVersion"].endswith("v1beta1"))


CHECKS: dict[str, Callable[[RawObject, Features], Iterable[FieldError]]] = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"), _workload),
    "CronJob": _cron_job,
    "Job": _job,
    "LimitRange": _limit_range,
    "Node": lambda raw, _: check_taints((raw.get("spec") or {}).get("taints") or [], "spec.taints"),
    "PersistentVolume": _volume_or_claim,
    "PersistentVolumeClaim": _volume_or_claim,
    "Pod": lambda raw, features: validate_pod_spec(raw["spec"], features),
    "PodDisruptionBudget": _budget,
    "PodGroup": _group,
    "PriorityClass": _priority_class,
    "ResourceClaim": lambda raw, _: _device_claim(raw["spec"], "spec", _is_flat(raw)),
    "ResourceClaimTemplate": lambda raw, _: _device_claim(raw["spec"].get("spec") or {}, "spec.spec", _is_flat(raw)),
    "ResourceSlice": _slice,
}
