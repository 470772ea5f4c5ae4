"""RuntimeClass: its overhead, node selector and tolerations become the pod's."""

from moorage.admission.request import Request
from moorage.admission.tolerations import without_redundant
from moorage.model.objects import RawObject
from moorage.model.quantity import amounts

_MISMATCH = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"


def _runtime_class(request: Request) -> tuple[RawObject, tuple[str, ...]]:
    name = request.raw["spec"].get("runtimeClassName")
    if name is None:
        return {}, ()
    key = ("RuntimeClass", "", name)
    found = request.world.store.get(key)
    if found is None:
        raise request.forbidden(f'pod rejected: RuntimeClass "{name}" not found', key)
    return found.raw, key


def apply_runtime_class(request: Request) -> None:
    runtime, key = _runtime_class(request)
    if not runtime:
        return
    spec = request.raw["spec"]
    if runtime.get("overhead") is not None:
        fixed = runtime["overhead"].get("podFixed")
        if spec.get("overhead") and amounts(spec["overhead"]) != amounts(fixed):
            raise request.forbidden(_MISMATCH, key)
        if fixed:
            spec["overhead"] = fixed
    if (scheduling := runtime.get("scheduling")) is not None:
        own, imposed = spec.get("nodeSelector") or {}, scheduling.get("nodeSelector") or {}
        for label, value in imposed.items():
            if own.get(label, value) != value:
                raise request.forbidden(
                    f"conflict: runtimeClass.scheduling.nodeSelector[{label}] = {value}; "
                    f"pod.spec.nodeSelector[{label}] = {own[label]}",
                    key,
                )
        if imposed:
            spec["nodeSelector"] = own | imposed
        spec["tolerations"] = without_redundant((spec.get("tolerations") or []) + (scheduling.get("tolerations") or []))


def check_overhead(request: Request) -> None:
    runtime, key = _runtime_class(request)
    overhead = request.raw["spec"].get("overhead")
    if runtime.get("overhead") is not None:
        if amounts(overhead) != amounts(runtime["overhead"].get("podFixed")):
            raise request.forbidden(_MISMATCH, key)
    elif overhead:
        why = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        raise request.forbidden(why, key)
