"""KubeSchedulerConfiguration: which plugins each profile runs at each point, in which order and with which weight."""

from collections.abc import Iterable

from msgspec import Struct

from moorage.model.objects import RawObject
from moorage.model.rules import DEFAULT_SCHEDULER
from moorage.model.versions import Features

# The default plugins in order: their weight, and the points of ours that they serve.
_DEFAULTS = {
    "SchedulingGates": (0, "preEnqueue"),
    "PrioritySort": (0, "queueSort"),
    "NodeUnschedulable": (0, "filter"),
    "NodeName": (0, "filter"),
    "TaintToleration": (3, "filter score"),
    "NodeAffinity": (2, "preFilter filter score"),
    "NodePorts": (0, "preFilter filter"),
    "NodeResourcesFit": (1, "preFilter filter score"),
    "VolumeRestrictions": (0, "preFilter filter"),
    "NodeVolumeLimits": (0, "preFilter filter"),
    "VolumeBinding": (0, "preFilter filter score reserve"),
    "VolumeZone": (0, "preFilter filter"),
    "PodTopologySpread": (2, "preFilter filter score"),
    "InterPodAffinity": (2, "preFilter filter score"),
    "DynamicResources": (2, "preEnqueue preFilter filter postFilter score reserve"),
    "DefaultPreemption": (0, "postFilter"),
    "NodeResourcesBalancedAllocation": (1, "score"),
    "ImageLocality": (1, "score"),
    "DefaultBinder": (0, ""),
    "NodeDeclaredFeatures": (0, "preFilter filter"),
    "GangScheduling": (0, "preEnqueue permit"),
    "TopologyPlacementGenerator": (0, ""),
    "PodGroupPodsCount": (1, ""),
}
_GATED = {
    "DynamicResources": "DynamicResourceAllocation",
    "NodeDeclaredFeatures": "NodeDeclaredFeatures",
    "GangScheduling": "GangScheduling",
    "TopologyPlacementGenerator": "TopologyAwareWorkloadScheduling",
    "PodGroupPodsCount": "TopologyAwareWorkloadScheduling",
}
POINTS = ("preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "score", "reserve", "permit", "preBind")
BUILT_IN = frozenset(_DEFAULTS)


class Layout(Struct):
    """One profile, as configured."""

    name: str
    points: dict[str, dict[str, int]]  # point -> its plugins in order, with their weights
    args: dict[str, RawObject]
    path: str  # of the profile in the file


def layouts(config: RawObject, features: Features) -> list[Layout]:
    profiles: list[RawObject] = config.get("profiles") or [{}]
    return [_layout(raw, f"profiles[{n}]", features) for n, raw in enumerate(profiles)]


def _names(entries: Iterable[RawObject] | None) -> dict[str, int]:
    return {entry.get("name") or "": entry.get("weight") or 1 for entry in entries or ()}


def _layout(raw: RawObject, path: str, features: Features) -> Layout:
    plugins = raw.get("plugins") or {}
    everywhere = plugins.get("multiPoint") or {}
    off = _names(everywhere.get("disabled"))
    defaults = {
        name: weight or 1
        for name, (weight, _) in _DEFAULTS.items()
        if "*" not in off and name not in off and (name not in _GATED or features[_GATED[name]])
    }
    common = defaults | _names(everywhere.get("enabled"))
    points = {}
    for point in POINTS:
        chosen = plugins.get(point) or {}
        on, off = _names(chosen.get("enabled")), _names(chosen.get("disabled"))
        inherited = {n: w for n, w in common.items() if "*" not in off and n not in off and _serves(n, point)}
        # Those named both here and for all points come first, then the rest for all points, then the rest here.
        repeated = {name: weight for name, weight in on.items() if name in inherited}
        points[point] = repeated | inherited | on
    if not features["devices_are_scored"]:
        points["score"].pop("DynamicResources", None)
    args = {entry.get("name") or "": entry.get("args") or {} for entry in raw.get("pluginConfig") or ()}
    return Layout(raw.get("schedulerName") or DEFAULT_SCHEDULER, points, args, path)


def _serves(name: str, point: str) -> bool:
    return name not in _DEFAULTS or point in _DEFAULTS[name][1].split()
