"""What pods use, in scheduler units: by their annotation, else their PodMetrics, else those of their workload.

`current_usage(world, pod)` and `node_usage(world, name)` give it after limits and after the sharing of CPU.
"""

from collections.abc import Iterable
from typing import TypeAlias

from moorage.controllers import Effects
from moorage.controllers.memos import remember
from moorage.controllers.nodes.memos import TYPICAL_USAGE
from moorage.controllers.nodes.script import DISK, Appetite, Ramp, script_of
from moorage.controllers.workloads.rosters import controller_in, deployment_key
from moorage.controllers.workloads.templates import TEMPLATE_HASH
from moorage.model.demand import is_sidecar, pod_level, stated
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import amounts, in_scheduler_units
from moorage.model.running import STATUS_FIELDS
from moorage.model.timestamps import seconds
from moorage.store import World

Usage: TypeAlias = dict[str, dict[str, int]]  # container -> resource -> amount
_LEAST_WEIGHT = 2  # of a pod that requests no CPU


def limits_of(spec: RawObject) -> Usage:
    """Of each container that keeps running, the first first. One without a limit has the pod's."""
    lasting = [*(spec.get("containers") or ()), *filter(is_sidecar, spec.get("initContainers") or ())]
    shared = pod_level(spec, "limits")
    return {one.get("name", ""): in_scheduler_units(shared | stated(one, "limits")) for one in lasting}


def _measured(metrics: Object) -> Usage:
    containers = metrics.raw.get("containers") or ()
    return {one.get("name", ""): in_scheduler_units(amounts(one.get("usage"))) for one in containers}


def _steady(source: Object) -> Appetite:
    usage: Usage = source.spec["usage"] if source.kind == TYPICAL_USAGE else _measured(source)
    return {name: {resource: Ramp(amount, amount) for resource, amount in use.items()} for name, use in usage.items()}


def _typical_key(pod: Pod) -> Key | None:
    if not (named := controller_in(pod.owners, pod.namespace)):
        return None
    kind, namespace, name = deployment_key(named[0]) if TEMPLATE_HASH in pod.labels else named[0]
    return TYPICAL_USAGE, namespace, f"{kind}/{name}"


def learn(world: World, pods: list[Pod]) -> Effects:
    """A workload's later pods are taken to use the mean of what its measured ones do."""
    samples: dict[Key, dict[str, list[dict[str, int]]]] = {}
    for pod in pods:
        metrics, key = world.store.find("PodMetrics", pod.name, pod.namespace), _typical_key(pod)
        for name, use in _measured(metrics).items() if metrics else ():
            if key:
                samples.setdefault(key, {}).setdefault(name, []).append(use)
    for key, containers in samples.items():
        mean = {
            name: {r: sum(u.get(r, 0) for u in uses) // len(uses) for r in uses[0]} for name, uses in containers.items()
        }
        yield from remember(world, key, usage=mean)


def appetite_of(world: World, pod: Pod) -> Appetite:
    """What each of its containers would use if nothing held it back."""
    names = pod.shape.view(limits_of)
    appetite = script_of(pod).appetite
    if not appetite:
        key = _typical_key(pod) if (found := world.store.find("PodMetrics", pod.name, pod.namespace)) is None else None
        source = world.store.get(key) if key else found
        appetite = source.view(_steady) if source else {}
    elif "" in appetite and names:
        first = next(iter(names))
        appetite = appetite | {first: appetite[""] | appetite.get(first, {})}
    return {name: ramps for name, ramps in appetite.items() if name in names}


def _start_times(pod: Pod) -> dict[str, float | None]:
    """None for a container that is not running."""
    states = {one.get("name"): one.get("state") or {} for part in STATUS_FIELDS for one in pod.status.get(part) or ()}
    times = {name: (state.get("running") or {}).get("startedAt") for name, state in states.items()}
    return {
        name: seconds(time) if time else None for name, time in times.items() if time or "running" not in states[name]
    }


class Tenant:
    """A running pod, with what it uses over time."""

    def __init__(self, world: World, pod: Pod) -> None:
        self.pod, self.script, self.appetite = pod, script_of(pod), appetite_of(world, pod)
        self.limits = pod.shape.view(limits_of)
        # Decoding a status is dear, and a Ready pod's steady use needs none.
        needs_times = self.script.appetite or self.script.runs_for is not None or (self.appetite and not pod.ready)
        known = pod.view(_start_times) if needs_times else {}
        times = {name: known.get(name, pod.started or pod.created or 0.0) for name in self.limits}
        self.started = {name: time for name, time in times.items() if time is not None}

    def wants(self, at: float) -> Usage:
        return {
            name: {resource: ramp.after(max(at - self.started[name], 0)) for resource, ramp in ramps.items()}
            for name, ramps in self.appetite.items()
            if name in self.started
        }

    def uses(self, at: float) -> Usage:
        """Within its limits. Nothing caps a disk: the kubelet can only evict."""
        return {
            name: {
                r: amount if r == DISK else min(amount, self.limits[name].get(r) or amount) for r, amount in use.items()
            }
            for name, use in self.wants(at).items()
        }

    def beyond_limit(self, resource: str, at: float) -> list[str]:
        wanted = ((name, use.get(resource, 0)) for name, use in self.wants(at).items())
        return [name for name, amount in wanted if amount > (self.limits[name].get(resource) or amount)]

    def ramp_ends(self) -> Iterable[float]:
        ramps = ((name, ramp) for name in self.started for ramp in self.appetite.get(name, {}).values())
        return [self.started[name] + ramp.seconds for name, ramp in ramps if ramp.seconds]


def total(usage: Usage, resource: str) -> int:
    return sum(use.get(resource, 0) for use in usage.values())


def tenants_of(world: World, node: str) -> list[Tenant]:
    return [Tenant(world, pod) for pod in world.store.pods_on(node) if pod.phase == "Running"]


def share_cpu(wanted: dict[Pod, int], room: int | None) -> dict[Pod, int]:
    """When there is too little, it is shared by requests, and what one pod leaves goes to the others."""
    if room is None or sum(wanted.values()) <= room:
        return wanted
    weights = {pod: max(pod.demand.requests.get("cpu", 0), _LEAST_WEIGHT) for pod in wanted}
    rest, shares = sum(weights.values()), {}
    for pod in sorted(wanted, key=lambda pod: wanted[pod] / weights[pod]):
        shares[pod] = min(wanted[pod], room * weights[pod] // rest)
        room, rest = room - shares[pod], rest - weights[pod]
    return shares


def node_usage(world: World, name: str) -> dict[Pod, Usage]:
    """Of each running pod on the node whose use is known."""
    node = world.store.node(name)
    usages = {tenant.pod: tenant.uses(world.now) for tenant in tenants_of(world, name) if tenant.appetite}
    wanted = {pod: total(usage, "cpu") for pod, usage in usages.items()}
    for pod, share in share_cpu(wanted, node.allocatable.get("cpu") if node else None).items():
        for use in usages[pod].values() if share < wanted[pod] else ():
            use["cpu"] = use.get("cpu", 0) * share // wanted[pod]
    return usages


def current_usage(world: World, pod: Pod) -> Usage:
    """Empty if it is not known. For many pods, `node_usage` is cheaper."""
    return next((usage for other, usage in node_usage(world, pod.node).items() if other.key == pod.key), {})
