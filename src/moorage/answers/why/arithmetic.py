"""How a pod's requests add up, and what admission put into them."""

from collections.abc import Iterator

from moorage.admission import injected_defaults
from moorage.model.demand import is_sidecar, pod_level, stated
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import amounts, in_scheduler_units, spell
from moorage.store import World


def sums(pod: Pod) -> Iterator[str]:
    spec = pod.shape.spec
    for resource, total in pod.demand.requests.items():
        if total:
            overhead = in_scheduler_units(amounts(spec.get("overhead"))).get(resource)
            extra = f" + overhead {spell(resource, overhead)}" if overhead else ""
            yield f"{resource} {spell(resource, total)} = {_terms(spec, resource)}{extra}"


def holding(pod: Pod, resource: str) -> str:
    terms = _terms(pod.shape.spec, resource)
    return f"{pod.path} {spell(resource, pod.demand.requests[resource])}{f' ({terms})' * ('whole life' in terms)}"


def _terms(spec: RawObject, resource: str) -> str:
    def asked(holder: RawObject) -> int:
        return in_scheduler_units(stated(holder)).get(resource, 0)

    def added(containers: list[RawObject]) -> str:
        kinds = {id(one): "sidecar " if is_sidecar(one) else "init " for one in init}
        return " + ".join(
            f"{kinds.get(id(c), '')}{c['name']} {spell(resource, asked(c))}" for c in containers if asked(c)
        )

    if resource in pod_level(spec):
        return f"the pod's own request {spell(resource, asked(spec))}"
    init = spec.get("initContainers") or []
    running = [*spec["containers"], *filter(is_sidecar, init)]
    phases = [[*filter(is_sidecar, init[:index]), one] for index, one in enumerate(init) if not is_sidecar(one)]
    peak = max([running, *phases], key=lambda containers: sum(map(asked, containers)))
    if peak is running:
        return added(running) or "0"
    return (
        f"{added(peak)}, held for the pod's whole life although it runs on {spell(resource, sum(map(asked, running)))}"
    )


def injections(world: World, pod: Pod) -> Iterator[str]:
    for one in injected_defaults(world, pod):
        yield f"LimitRange {one.limit_range[2]} gave {one.container} the {one.resource} {one.field[:-1]} {one.amount}"
    if pod.shape.spec.get("hostNetwork") and pod.shape.rules.ports:
        yield "with hostNetwork, every containerPort is a host port"


def default_limits(world: World, namespace: str) -> Iterator[tuple[str, str, str]]:
    """Each LimitRange's name, with a resource and the limit that it gives containers without one."""
    for limit_range in world.store.in_namespace("LimitRange", namespace):
        for item in limit_range.spec.get("limits") or ():
            for resource, amount in (item.get("default") or {}).items():
                yield limit_range.name, resource, amount
