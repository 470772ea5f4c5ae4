"""A running pod's new requests: granted, deferred until there is room, or infeasible on this node."""

from collections.abc import Generator
from typing import Any

from msgspec.structs import replace

from moorage.controllers import Effects
from moorage.controllers.memos import recall, remember
from moorage.controllers.nodes.admitting import lack, shortfall
from moorage.controllers.nodes.containers import with_statuses
from moorage.controllers.nodes.memos import TENDED
from moorage.model.decoding import revised
from moorage.model.demand import demand_of, resized
from moorage.model.effects import Effect, Event, Write
from moorage.model.node import Node
from moorage.model.objects import RawObject, condition_of, set_condition
from moorage.model.pod import Pod
from moorage.model.running import STATUS_FIELDS
from moorage.store import World

_PENDING = "PodResizePending"


def notice(world: World, pods: list[Pod]) -> Effects:
    """These are the pods as they were. Their status goes on showing that size until the new one is granted."""
    for old in pods:
        pod = world.store.pod(old.key)
        if pod is not None and pod.uid == old.uid and pod.phase == "Running":
            raw = with_statuses(pod, world.now)
            if not condition_of(pod.status, _PENDING):
                _show_sizes(raw, old.shape.spec)
            yield Write(revised(pod, raw))
            key = (TENDED, "", pod.node)
            known = recall(world, key)
            yield from remember(world, key, **known | {"resizing": [*known.get("resizing", ()), pod.uid]})


def _show_sizes(raw: RawObject, spec: RawObject) -> None:
    containers = (one for part in ("containers", "initContainers") for one in spec.get(part) or ())
    sizes = {one["name"]: one.get("resources") or {} for one in containers}
    holders = [(one, sizes.get(one["name"], {})) for part in STATUS_FIELDS for one in raw["status"].get(part) or ()]
    for holder, size in holders + ([(raw["status"], spec["resources"])] if spec.get("resources") else []):
        holder.update(resources=size, allocatedResources=size.get("requests") or {})


def _as_granted(pod: Pod) -> Pod:
    if not condition_of(pod.status, _PENDING):
        return pod
    return replace(pod, resized=demand_of(resized(pod.shape.spec, pod.status, infeasible=True)))


def grant(world: World, node: Node, uids: list[str]) -> Generator[Effect, Any, list[str]]:
    """Judge these pods' resizes, the highest priority first. Returns those that are deferred."""
    deferred = []
    waiting = [pod for pod in world.store.pods_on(node.name) if pod.uid in uids and pod.active]
    for pod in sorted(waiting, key=lambda pod: -pod.shape.priority):
        others = [_as_granted(one) for one in world.store.pods_on(node.name) if one.uid != pod.uid and not one.finished]
        requests, raw = pod.shape.demand.requests, pod.copy()
        impossible, short = shortfall(node, requests, ()), shortfall(node, requests, others)
        resource = next((one for one in (*impossible, *short) if one in ("cpu", "memory")), None)
        if resource is None:
            _show_sizes(raw, pod.shape.spec)
            raw["status"]["conditions"] = [c for c in raw["status"].get("conditions") or () if c["type"] != _PENDING]
            yield Event((yield Write(revised(pod, raw))), "ResizeCompleted", "Pod resize completed")
            continue
        if resource in impossible:
            numbers = f"requested: {requests[resource]}, capacity: {node.allocatable.get(resource, 0)}"
            reason, message = "Infeasible", f"Node didn't have enough capacity: {resource}, {numbers}"
        else:
            reason, message = "Deferred", lack(node, resource, requests[resource], short[resource])
            deferred.append(pod.uid)
        if (condition_of(pod.status, _PENDING) or {}).get("message") != message:
            set_condition(raw, {"type": _PENDING, "status": "True", "reason": reason, "message": message}, world.now)
            yield Event((yield Write(revised(pod, raw))), f"Resize{reason}", message, warning=True)
    return deferred
