"""metrics.k8s.io, from the simulated usage."""

from moorage.controllers.nodes.kubelet import is_silent
from moorage.controllers.nodes.usage import Usage, limits_of, node_usage, total
from moorage.model.kinds import not_found
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.timestamps import timestamp
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import METRICS, Target
from moorage.sandbox.selection import selection_of
from moorage.sandbox.showing import show_raw, show_raw_list
from moorage.sandbox.wire import Reply


def serve(call: Call) -> Reply:
    target, world = call.target, call.engine.world
    measured = Target(call.sandbox.catalog.resources["v1"][call.resource.plural], target.namespace, target.name)
    objects = [obj for obj in selection_of(measured, call.request).among(world.store) if _is_measured(call, obj)]
    if target.name and not objects:
        raise not_found(call.resource.kind, target.name)
    nodes = {obj.node if isinstance(obj, Pod) else obj.name for obj in objects}
    usages = {pod: usage for name in nodes for pod, usage in node_usage(world, name).items()}
    items, unknown = [], 0
    for obj in objects:
        pods = [obj] if isinstance(obj, Pod) else [p for p in world.store.pods_on(obj.name) if p.phase == "Running"]
        unknown += sum(pod not in usages for pod in pods)
        if isinstance(obj, Pod):
            own = usages.get(obj, {})
            named = [{"name": name, "usage": _sum([{name: own.get(name, {})}])} for name in obj.shape.view(limits_of)]
            items.append(_head(call, obj) | {"containers": named})
        else:
            items.append(_head(call, obj) | {"usage": _sum([usages.get(pod, {}) for pod in pods])})
    if unknown:
        call.warnings.append(f"{unknown} pod(s) count as using nothing: they have no moorage/usage annotation")
    return Reply(show_raw(call, items[0])) if target.name else show_raw_list(call, items, {})


def _is_measured(call: Call, obj: Object) -> bool:
    if isinstance(obj, Pod):
        return obj.phase == "Running" and not is_silent(call.engine.world, obj.node)
    return not is_silent(call.engine.world, obj.name)


def _sum(usages: list[Usage]) -> RawObject:
    cpu, memory = (sum(total(usage, resource) for usage in usages) for resource in ("cpu", "memory"))
    return {"cpu": f"{cpu}m", "memory": f"{memory // 1024}Ki"}


def _head(call: Call, obj: Object) -> RawObject:
    now = timestamp(call.engine.now)
    metadata = {"name": obj.name, "namespace": obj.namespace, "labels": obj.labels, "creationTimestamp": now}
    metadata = {field: value for field, value in metadata.items() if value}
    return {"apiVersion": METRICS, "kind": call.resource.name, "metadata": metadata, "timestamp": now, "window": "15s"}
