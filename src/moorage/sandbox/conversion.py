"""Kinds that are served in two versions of different shape. The store holds core events and v2 autoscalers."""

from moorage.model.dotted import dig, with_value
from moorage.model.objects import RawObject

_EVENT_FIELDS = {
    "deprecatedCount": "count",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedSource": "source",
    "note": "message",
    "regarding": "involvedObject",
    "reportingController": "reportingComponent",
}
_CORE_EVENT_FIELDS = {core: new for new, core in _EVENT_FIELDS.items()}
_STORED_AS = {"autoscaling/v1": "autoscaling/v2", "events.k8s.io/v1": "v1"}
_CPU_TARGET = "spec.targetCPUUtilizationPercentage"


def stored_version(api_version: str) -> str:
    return _STORED_AS.get(api_version, api_version)


def converted(raw: RawObject, api_version: str) -> RawObject:
    given = raw["apiVersion"]
    if given == api_version:
        return raw
    if "events.k8s.io/v1" in (given, api_version):
        names = _EVENT_FIELDS if api_version == "v1" else _CORE_EVENT_FIELDS
        raw = {names.get(name, name): value for name, value in raw.items()}
    elif given == "autoscaling/v1":
        raw = _with_metrics(raw)
    elif api_version == "autoscaling/v1":
        raw = _with_cpu_target(raw)
    return raw | {"apiVersion": api_version}


def _with_metrics(raw: RawObject) -> RawObject:
    percent = dig(raw, _CPU_TARGET)
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}}
    metrics = [with_value(cpu, "resource.target.averageUtilization", percent)] if percent else None
    raw = with_value(raw, "status.currentCPUUtilizationPercentage", None)
    return with_value(with_value(raw, _CPU_TARGET, None), "spec.metrics", metrics)


def _with_cpu_target(raw: RawObject) -> RawObject:
    cpu = next((metric for metric in dig(raw, "spec.metrics", ()) if dig(metric, "resource.name") == "cpu"), None)
    for path in ("spec.metrics", "spec.behavior", "status.currentMetrics", "status.conditions"):
        raw = with_value(raw, path, None)
    return with_value(raw, _CPU_TARGET, dig(cpu, "resource.target.averageUtilization"))
