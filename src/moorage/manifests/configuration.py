"""The fields of a KubeSchedulerConfiguration, which no API server's schema has. kube-scheduler reads it strictly."""

from collections.abc import Iterator
from typing import Any

from moorage.model.errors import FieldError
from moorage.model.objects import RawObject


def _fields(unchecked: str, **checked: Any) -> dict[str, Any]:
    """A form is a map of fields, a list of one form, a type, or None for anything."""
    return dict.fromkeys(unchecked.split()) | checked


_WEIGHTED = [_fields("", name=str, weight=int)]
_POINTS = (
    "preEnqueue queueSort preFilter filter postFilter preScore score reserve permit preBind bind postBind multiPoint "
    "placementGenerate placementScore"
)
_PROFILE = _fields(
    "percentageOfNodesToScore",
    schedulerName=str,
    plugins=dict.fromkeys(_POINTS.split(), _fields("", enabled=_WEIGHTED, disabled=_WEIGHTED)),
    pluginConfig=[_fields("", name=str, args=dict)],
)
_WHOLE = _fields(
    "apiVersion kind metadata parallelism leaderElection clientConnection enableProfiling enableContentionProfiling "
    "percentageOfNodesToScore podInitialBackoffSeconds podMaxBackoffSeconds delayCacheUntilActive",
    profiles=[_PROFILE],
    extenders=[dict],
)
_SHAPE = _fields("", shape=[_fields("", utilization=int, score=int)])
_ARGUMENTS = {
    "DefaultPreemption": _fields("minCandidateNodesPercentage minCandidateNodesAbsolute"),
    "DynamicResources": _fields("filterTimeout bindingTimeout"),
    "InterPodAffinity": _fields("", hardPodAffinityWeight=int, ignorePreferredTermsOfExistingPods=bool),
    "NodeAffinity": _fields("", addedAffinity=dict),
    "NodeResourcesBalancedAllocation": _fields("", resources=_WEIGHTED),
    "NodeResourcesFit": _fields(
        "",
        ignoredResources=[str],
        ignoredResourceGroups=[str],
        scoringStrategy=_fields("", type=str, resources=_WEIGHTED, requestedToCapacityRatio=_SHAPE),
    ),
    "PodTopologySpread": _fields("", defaultConstraints=[dict], defaultingType=str),
    "VolumeBinding": _fields("bindTimeoutSeconds shape"),
}
_NAMES = {dict: "a map", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


def configuration_misfits(raw: RawObject) -> list[FieldError]:
    if raw["apiVersion"] != (served := "kubescheduler.config.k8s.io/v1"):
        return [FieldError("apiVersion", "kube-scheduler does not read this version", f"use {served}")]
    return list(_misfits(raw, _WHOLE, "")) or [
        error
        for number, profile in enumerate(raw.get("profiles") or ())
        for index, entry in enumerate(profile.get("pluginConfig") or ())
        if (form := _ARGUMENTS.get(entry.get("name")))
        for error in _misfits(
            entry.get("args"), _fields("apiVersion kind") | form, f"profiles[{number}].pluginConfig[{index}].args"
        )
    ]


def _misfits(value: Any, form: Any, path: str) -> Iterator[FieldError]:
    wanted = form if isinstance(form, type) else type(form)
    if form is None or (value is None and not path.endswith("]")):
        return
    fits = type(value) is wanted
    if not fits:
        yield FieldError(path, f"it must be {_NAMES[wanted]}", f"give {_NAMES[wanted]}", "TypeInvalid")
    elif isinstance(form, list):
        for index, item in enumerate(value):
            yield from _misfits(item, form[0], f"{path}[{index}]")
    elif isinstance(form, dict):
        for key, item in value.items():
            if key in form:
                yield from _misfits(item, form[key], f"{path}.{key}".lstrip("."))
            else:
                from difflib import get_close_matches

                fix = next((f"write {name}" for name in get_close_matches(key, form, 1)), "remove it")
                yield FieldError(f"{path}.{key}".lstrip("."), f'unknown field "{key}"', fix, "UnknownField")
