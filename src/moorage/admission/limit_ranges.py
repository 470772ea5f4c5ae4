"""LimitRanger: default requests and limits, and the bounds on containers, pods and claims."""

import re
from collections.abc import Iterator

from msgspec import Struct

from moorage.admission.request import Request
from moorage.model.demand import over_containers, stated
from moorage.model.errors import aggregate
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import Quantity
from moorage.model.quota import Quantities, own_quantities, pod_quantities, quantities
from moorage.store import World

ANNOTATION = "kubernetes.io/limit-ranger"
_PREAMBLE = "LimitRanger plugin set: "
_PARTS = {"containers": "container", "initContainers": "init container"}
_NOTE = re.compile(r"(.+) (request|limit) for (?:init )?container (.+)")


class InjectedDefault(Struct, frozen=True):
    limit_range: Key
    container: str
    field: str  # "requests" or "limits"
    resource: str
    amount: str


def _ranges(request: Request) -> list[Object]:
    if request.old is not None and request.old.deleted is not None:
        return []
    return request.world.store.in_namespace("LimitRange", request.obj.namespace)


def _defaults(limit_range: Object) -> dict[str, RawObject]:
    items = [item for item in limit_range.spec.get("limits") or () if item.get("type") == "Container"]
    return {
        field: {name: amount for item in items for name, amount in (item.get(source) or {}).items()}
        for field, source in (("requests", "defaultRequest"), ("limits", "default"))
    }


def set_defaults(request: Request) -> None:
    spec = request.raw["spec"]
    for limit_range in _ranges(request):
        notes = []
        for part, label in _PARTS.items():
            containers = list(spec.get(part) or ())
            for index, container in enumerate(containers):
                resources = container.get("resources") or {}
                for field, defaults in limit_range.view(_defaults).items():
                    given = resources.get(field) or {}
                    if missing := sorted(defaults.keys() - given.keys()):
                        resources = resources | {field: dict(sorted((defaults | given).items()))}
                        containers[index], spec[part] = container | {"resources": resources}, containers
                        notes.append(f"{', '.join(missing)} {field[:-1]} for {label} {container.get('name', '')}")
        if notes:
            request.annotate(ANNOTATION, _PREAMBLE + "; ".join(notes))
            request.altered = True


def injected_defaults(world: World, pod: Pod) -> list[InjectedDefault]:
    """What a LimitRange put into an admitted or dumped pod, as far as the pod's annotation records it."""
    ranges = world.store.in_namespace("LimitRange", pod.namespace)
    notes = map(_NOTE.fullmatch, pod.annotations.get(ANNOTATION, "").removeprefix(_PREAMBLE).split("; "))
    found = []
    for names, word, container in (note.groups() for note in notes if note):
        field = f"{word}s"
        for name in names.split(", "):
            if source := next((one for one in ranges if name in one.view(_defaults)[field]), None):
                found.append(InjectedDefault(source.key, container, field, name, source.view(_defaults)[field][name]))
    return found


def check_bounds(request: Request) -> None:
    for limit_range in _ranges(request):
        complaints = [
            complaint
            for item in limit_range.spec.get("limits") or ()
            for asked, capped in _subjects(request, item.get("type"))
            for complaint in _breaches(item, asked, capped)
        ]
        if complaints:
            raise request.forbidden(aggregate(complaints), limit_range.key)


def _subjects(request: Request, scope: str | None) -> list[tuple[Quantities, Quantities | None]]:
    """The requests and limits of each thing that an item of this type bounds. A claim has no limits."""
    spec = request.raw["spec"]
    if request.obj.kind != "Pod":
        return [(own_quantities(spec, "requests"), None)] if scope == request.obj.kind else []
    if scope == "Container":
        containers = [container for part in _PARTS for container in spec.get(part) or ()]
        return [(own_quantities(one, "requests"), own_quantities(one, "limits")) for one in containers]
    return [(_total(spec, "requests"), _total(spec, "limits"))] if scope == "Pod" else []


def _total(spec: RawObject, field: str) -> Quantities:
    """Unlike a quota or the scheduler, a LimitRange leaves the overhead out."""
    whole = {name: amount for name, amount in stated(spec, field).items() if name in ("cpu", "memory")}
    return pod_quantities(spec, field, over_containers(spec, lambda container: stated(container, field)) | whole)


def _breaches(item: RawObject, asked: Quantities, capped: Quantities | None) -> Iterator[str]:
    scope = item["type"]
    sides = {"request": asked} if capped is None else {"request": asked, "limit": capped}
    # A minimum needs a request, and a maximum a limit; the other one is judged only if it is there.
    for bound, word, sign, order in (("min", "minimum", -1, [*sides]), ("max", "maximum", 1, [*reversed(sides)])):
        for name, edge in sorted(quantities(item.get(bound)).items()):
            rule = f"{word} {name} usage per {scope} is {edge}"
            beyond = [
                side for side in order if name in sides[side] and sign * (sides[side][name].milli - edge.milli) > 0
            ]
            if name not in sides[order[0]]:
                yield f"{rule}.  No {order[0]} is specified"
            elif beyond:
                yield f"{rule}, but {beyond[0]} is {sides[beyond[0]][name]}"
    if capped is not None:
        for name, most in sorted(quantities(item.get("maxLimitRequestRatio")).items()):
            rule = f"{name} max limit to request ratio per {scope} is {most}"
            amounts = {side: sides[side].get(name, Quantity(0)).milli for side in sides}
            if unset := next((side for side in sides if not amounts[side]), None):
                yield f"{rule}, but no {unset} is specified or {unset} is 0"
            elif (ratio := amounts["limit"] / amounts["request"]) * 1000 > most.milli:
                yield f"{rule}, but provided ratio is {ratio:f}"
