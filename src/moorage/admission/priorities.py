"""Priority: from the name of a PriorityClass to the number that pods and pod groups queue by."""

from msgspec import Struct

from moorage.admission.request import Request
from moorage.model.kinds import SYSTEM_PRIORITIES
from moorage.store import Store

_PREEMPTS = "PreemptLowerPriority"


class _Class(Struct, frozen=True, gc=False):
    name: str
    value: int
    policy: str = _PREEMPTS


def _classes(store: Store) -> dict[str, _Class]:
    """By name. Under "" is the default one: of several, the lowest."""
    classes = {name: _Class(name, value) for name, value in ({"": 0} | SYSTEM_PRIORITIES).items()}
    for obj in store.all("PriorityClass"):
        found = _Class(obj.name, obj.raw.get("value") or 0, obj.raw.get("preemptionPolicy") or _PREEMPTS)
        classes[obj.name] = found
        if obj.raw.get("globalDefault") and (not classes[""].name or found.value < classes[""].value):
            classes[""] = found
    return classes


def _class_named(request: Request, name: str | None) -> _Class:
    found = request.world.store.derived(_classes, "PriorityClass").get(name or "")
    if found is None:
        raise request.forbidden(f"no PriorityClass with name {name} was found", ("PriorityClass", "", name or ""))
    return found


def set_pod_priority(request: Request) -> None:
    spec = request.raw["spec"]
    if request.old is not None:
        for field in ("priority", "preemptionPolicy"):
            if spec.get(field) is None and field in request.old.spec:
                spec[field] = request.old.spec[field]
        return
    found = _class_named(request, spec.get("priorityClassName"))
    for field, what, value in (
        ("priority", "integer value of priority", found.value),
        ("preemptionPolicy", "string value of PreemptionPolicy", found.policy),
    ):
        if spec.get(field) not in (None, value):
            why = (
                f"the {what} ({spec[field]}) must not be provided in pod spec; "
                f"priority admission controller computed {value} from the given PriorityClass name"
            )
            raise request.forbidden(why, ("PriorityClass", "", found.name) if found.name else ())
        spec[field] = value
    if found.name:
        spec["priorityClassName"] = found.name


def set_group_priority(request: Request) -> None:
    if request.old is not None or not request.world.features["WorkloadAwarePreemption"]:
        return
    spec = request.raw["spec"]
    found = _class_named(request, spec.get("priorityClassName"))
    if spec.get("priority") not in (None, found.value):
        raise request.forbidden(
            f"priority set in the pod group ({spec['priority']}) must match the priority computed ({found.value}) "
            "based on the priority class set in the spec"
        )
    spec["priority"] = found.value
    if found.name:
        spec["priorityClassName"] = found.name


def check_single_default(request: Request) -> None:
    default = _class_named(request, None).name
    if request.raw.get("globalDefault") and default and (request.old is None or default != request.obj.name):
        why = f"PriorityClass {default} is already marked as default. Only one default can exist"
        raise request.forbidden(why, ("PriorityClass", "", default))
