"""What a pod asks of a node: containers, sidecars, init containers, pod-level requests and overhead, summed."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from moorage.model.objects import RawObject
from moorage.model.quantity import Amounts, amounts, in_scheduler_units

# Scoring pretends that a container without a request has these, so that such pods spread too.
_STAND_INS = {"cpu": 100, "memory": 200 * 2**20 * 1000}


class Demand(Struct, eq=False, gc=False):
    """In scheduler units: millicores, and whole units of the rest."""

    requests: dict[str, int]
    held: tuple[int, int]  # CPU and memory with stand-ins, as the pod weighs on its node's later scores
    scored: tuple[int, int]  # the same for the pod's own score, which ignores pod-level requests
    padded: bool = True  # whether either of those may differ from the requests


def all_containers(spec: RawObject) -> list[RawObject]:
    """In the order in which they start."""
    containers: list[RawObject] = spec.get("containers") or []
    return spec["initContainers"] + containers if spec.get("initContainers") else containers


def is_sidecar(container: RawObject) -> bool:
    return container.get("restartPolicy") == "Always"


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def stated(holder: RawObject, field: str = "requests") -> Amounts:
    """The requests or limits of one container, or of a pod spec as a whole."""
    resources = holder.get("resources")
    return amounts(resources.get(field)) if resources else {}


def add(total: Amounts, more: Mapping[str, int]) -> Amounts:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount
    return total


def raise_to(total: Amounts, floor: Mapping[str, int]) -> Amounts:
    for name, amount in floor.items():
        total[name] = max(total.get(name, 0), amount)
    return total


def over_containers(spec: RawObject, each: Callable[[RawObject], Amounts]) -> Amounts:
    """The most that the containers need at once: all that run, or one init container and the sidecars before it.

    What `each` returns may be overwritten.
    """
    total: Amounts = {}
    for container in spec.get("containers") or ():
        total = add(total, each(container)) if total else each(container)
    if spec.get("initContainers"):
        sidecars: Amounts = {}
        peak: Amounts = {}
        for container in spec["initContainers"]:
            if is_sidecar(container):
                add(sidecars, each(container))
            else:
                raise_to(peak, add(dict(sidecars), each(container)))
        raise_to(add(total, sidecars), peak)
    return total


def pod_level(spec: RawObject, field: str = "requests") -> Amounts:
    return {name: amount for name, amount in stated(spec, field).items() if is_pod_level(name)}


def pod_requests(spec: RawObject, each: Callable[[RawObject], Amounts] = stated) -> Amounts:
    total = over_containers(spec, each)
    if "resources" in spec:
        total |= pod_level(spec)
    return add(total, amounts(spec["overhead"])) if "overhead" in spec else total


def pod_limits(spec: RawObject) -> Amounts:
    total = over_containers(spec, lambda container: stated(container, "limits")) | pod_level(spec, "limits")
    return add(total, {name: amount for name, amount in amounts(spec.get("overhead")).items() if total.get(name)})


def demand_of(spec: RawObject) -> Demand:
    requests = in_scheduler_units(pod_requests(spec))
    if "resources" in spec and pod_level(spec):
        unstated = {name: amount for name, amount in _STAND_INS.items() if name not in requests}
        return Demand(requests, _padded(spec, unstated), _padded(spec | {"resources": None}, _STAND_INS))
    for container in all_containers(spec):
        named = (container.get("resources") and container["resources"].get("requests")) or ()
        if "cpu" not in named or "memory" not in named:
            both = _padded(spec, _STAND_INS)
            return Demand(requests, both, both)
    both = requests.get("cpu", 0), requests.get("memory", 0)
    return Demand(requests, both, both, False)


def _padded(spec: RawObject, stand_ins: Amounts) -> tuple[int, int]:
    total = in_scheduler_units(pod_requests(spec, lambda container: stand_ins | stated(container)))
    return total.get("cpu", 0), total.get("memory", 0)


def resized(spec: RawObject, status: RawObject, infeasible: bool) -> RawObject:
    """The spec with the requests that count while a resize is under way: the most of wanted, granted and applied."""

    def merged(holder: RawObject, state: RawObject | None) -> RawObject:
        if not state or state.get("resources") is None:
            return holder
        most = raise_to(stated(state), amounts(state.get("allocatedResources")))
        most = most if infeasible else raise_to(most, stated(holder))
        return holder | {"resources": {"requests": {name: f"{amount}m" for name, amount in most.items()}}}

    states = {
        s.get("name"): s for part in ("containerStatuses", "initContainerStatuses") for s in status.get(part) or ()
    }
    init = [merged(c, states.get(c["name"])) if is_sidecar(c) else c for c in spec.get("initContainers") or ()]
    containers = [merged(container, states.get(container["name"])) for container in spec.get("containers") or ()]
    result = spec | {"containers": containers, "initContainers": init}
    if wanted := pod_level(spec):
        most = stated(merged(spec, status))
        result["resources"] = {"requests": {name: f"{most.get(name, 0)}m" for name in wanted}}
    return result


def qos_class(spec: RawObject) -> str:
    whole = pod_level(spec) or pod_level(spec, "limits")
    holders = [spec] if whole else all_containers(spec)
    requests: Amounts = {}
    limits: Amounts = {}
    all_limited = True
    for holder in holders:
        asked, capped = (
            {name: amount for name, amount in stated(holder, field).items() if amount > 0 and name in _STAND_INS}
            for field in ("requests", "limits")
        )
        add(requests, asked)
        add(limits, capped)
        all_limited &= len(capped) == 2
    if not requests and not limits:
        return "BestEffort"
    return "Guaranteed" if all_limited and requests == limits else "Burstable"
