"""When pods use more memory or disk than the node can give them, the kubelet evicts until they don't."""

from moorage.controllers import Effects
from moorage.controllers.nodes.editing import reported
from moorage.controllers.nodes.lifecycle import HEALTHY, condition
from moorage.controllers.nodes.script import DISK
from moorage.controllers.nodes.turning_away import is_critical
from moorage.controllers.nodes.usage import Tenant, total
from moorage.model.demand import stated
from moorage.model.effects import Event, Write
from moorage.model.node import Node
from moorage.model.objects import condition_of
from moorage.model.quantity import in_scheduler_units, spell
from moorage.store import World

LINGERS = 300.0  # seconds for which the condition outlasts the pressure
CONDITIONS = {"memory": "MemoryPressure", DISK: "DiskPressure"}
_PRESSED = {
    "MemoryPressure": ("True", "KubeletHasInsufficientMemory", "kubelet has insufficient memory available"),
    "DiskPressure": ("True", "KubeletHasDiskPressure", "kubelet has disk pressure"),
}
_MEMORY_THRESHOLD = 100 * 2**20  # kept back from allocatable


def pressures_of(node: Node) -> list[str]:
    kinds = (*_PRESSED, "PIDPressure")
    return [kind for kind in kinds if (condition_of(node.status, kind) or {}).get("status") == "True"]


def excess(node: Node, tenants: list[Tenant], resource: str, at: float) -> int:
    """By how much the pods exceed allocatable, if they do."""
    room = node.allocatable.get(resource)
    return 0 if room is None else max(sum(total(tenant.uses(at), resource) for tenant in tenants) - room, 0)


def first_to_go(tenants: list[Tenant], resource: str, now: float) -> Tenant | None:
    """Those above their requests come first, then the lowest priority, then the furthest above."""

    def rank(tenant: Tenant) -> tuple[bool, int, int]:
        above = total(tenant.uses(now), resource) - tenant.pod.demand.requests.get(resource, 0)
        return above <= 0, tenant.pod.shape.priority, -above

    users = [tenant for tenant in tenants if total(tenant.uses(now), resource) and not is_critical(tenant.pod)]
    return min(users, key=rank, default=None)


def eviction_message(tenant: Tenant, resource: str, beyond: int, now: float) -> str:
    message, usage = f"The node was low on resource: {resource}. ", tenant.uses(now)
    if resource == "memory":
        available = spell(resource, max(_MEMORY_THRESHOLD - beyond, 0))
        message += f"Threshold quantity: {spell(resource, _MEMORY_THRESHOLD)}, available: {available}. "
    spec = tenant.pod.shape.spec
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        name, request = container["name"], in_scheduler_units(stated(container)).get(resource, 0)
        if (used := usage.get(name, {}).get(resource, 0)) > request:
            amounts = f"was using {spell(resource, used)}, request is {spell(resource, request)}"
            message += f"Container {name} {amounts}, has larger consumption of {resource}. "
    return message


def report(world: World, name: str, kind: str, pressed: bool) -> Effects:
    node = world.store.node(name)
    if node is not None and (kind in pressures_of(node)) != pressed:
        state = (_PRESSED if pressed else HEALTHY)[kind]
        node = yield Write(reported(node, world.now, [condition(kind, state)]), state[2])
        reason = state[1].replace("Kubelet", "Node")
        yield Event(node, reason, f"Node {name} status is now: {reason}")
