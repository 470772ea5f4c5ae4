"""Changes to a node. A real one is large, so these leave its raw form alone until someone reads it."""

from collections.abc import Iterable

from moorage.model.node import Node
from moorage.model.objects import RawObject, set_condition
from moorage.model.taints import Taint
from moorage.model.timestamps import timestamp

PREFIX = "node.kubernetes.io/"
NOT_READY, UNREACHABLE = f"{PREFIX}not-ready", f"{PREFIX}unreachable"


def retainted(node: Node, now: float, add: Iterable[Taint] = (), remove: Iterable[Taint] = ()) -> Node:
    """A new taint takes the place of one with its key and effect. The answer is `node` itself if nothing changes."""
    new = [taint for taint in add if taint not in node.taints]
    gone = {(taint.key, taint.effect) for taint in (*new, *remove)}
    taints = (*(taint for taint in node.taints if (taint.key, taint.effect) not in gone), *new)
    return node if taints == node.taints else node.edited((_set_taints, gone, new, now), taints=taints)


def cordoned(node: Node, on: bool) -> Node:
    return node.edited((_set_unschedulable, on), unschedulable=on)


def reported(node: Node, now: float, conditions: list[RawObject]) -> Node:
    ready = next((c["status"] == "True" for c in conditions if c["type"] == "Ready"), node.ready)
    return node.edited((_set_conditions, conditions, now), ready=ready)


def _set_taints(raw: RawObject, gone: set[tuple[str, str]], new: list[Taint], now: float) -> None:
    spec = raw["spec"] = raw.get("spec") or {}
    taints = [t for t in spec.pop("taints", None) or () if (t.get("key"), t.get("effect")) not in gone]
    for taint in new:
        fields = {"key": taint.key, "value": taint.value, "effect": taint.effect, "timeAdded": timestamp(now)}
        taints.append({name: value for name, value in fields.items() if value})
    if taints:
        spec["taints"] = taints


def _set_unschedulable(raw: RawObject, on: bool) -> None:
    spec = raw["spec"] = raw.get("spec") or {}
    spec["unschedulable"] = on
    if not on:
        del spec["unschedulable"]


def _set_conditions(raw: RawObject, conditions: list[RawObject], now: float) -> None:
    for condition in conditions:
        set_condition(raw, condition, now)
