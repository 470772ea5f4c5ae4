"""The order of admission: mutating plugins and policies, validation, then validating plugins and policies."""

from typing import TYPE_CHECKING

from moorage.admission import groups, limit_ranges, priorities, runtime_classes, storage
from moorage.admission.accounts import check_account
from moorage.admission.namespaces import check_namespace
from moorage.admission.pod_security import WORKLOADS, check_pod_security
from moorage.admission.request import Plugin, Request
from moorage.admission.tolerations import add_default_tolerations
from moorage.model.errors import FieldError
from moorage.model.kinds import invalid
from moorage.model.validation import validate_object, validate_pod_spec, validate_update

if TYPE_CHECKING:
    from moorage.admission.policies import Policies

# For each kind and operation: the mutating plugins, and the validating ones.
_PLUGINS: dict[tuple[str, str], tuple[tuple[Plugin, ...], tuple[Plugin, ...]]] = {
    **{(kind, operation): ((), (check_pod_security,)) for kind in WORKLOADS for operation in ("create", "update")},
    ("Job", "update"): ((), (check_pod_security, groups.check_parallelism)),
    ("PersistentVolume", "create"): ((storage.protect,), ()),
    ("PersistentVolumeClaim", "create"): ((storage.set_default_class, storage.protect), (limit_ranges.check_bounds,)),
    ("PersistentVolumeClaim", "update"): ((), (limit_ranges.check_bounds,)),
    ("Pod", "create"): (
        (
            limit_ranges.set_defaults,
            check_account,
            priorities.set_pod_priority,
            add_default_tolerations,
            runtime_classes.apply_runtime_class,
        ),
        (limit_ranges.check_bounds, check_pod_security, runtime_classes.check_overhead),
    ),
    ("Pod", "update"): ((priorities.set_pod_priority, add_default_tolerations), ()),
    ("Pod", "ephemeralcontainers"): ((), (check_pod_security,)),
    ("Pod", "resize"): ((limit_ranges.set_defaults,), (limit_ranges.check_bounds,)),
    ("PodGroup", "create"): ((priorities.set_group_priority,), (groups.check_workload,)),
    ("PriorityClass", "create"): ((), (priorities.check_single_default,)),
    ("PriorityClass", "update"): ((), (priorities.check_single_default,)),
}


def run_plugins(request: Request, policies: "Policies | None", known: list[FieldError] | None) -> None:
    """`known` are the object's errors as they stand before any plugin has changed it, if those are at hand."""
    kind, features = request.obj.kind, request.world.features
    operation = request.subresource or ("create" if request.old is None else "update")
    mutators, validators = _PLUGINS.get((kind, operation), ((), ()))
    check_namespace(request)
    for plugin in mutators:
        plugin(request)
    if policies is not None:
        policies.mutate(request, mutators)
    request.mutating = False
    if known is not None and not request.altered:
        errors = known
    elif known is not None and kind == "Pod":
        errors = validate_pod_spec(request.raw["spec"], features)
    elif request.old is None:
        errors = validate_object(request.raw, features)
    else:
        errors = validate_update(request.raw, request.old.raw, features, request.subresource)
    if errors:
        raise invalid(kind, request.obj.name, errors)
    for plugin in validators:
        plugin(request)
    if policies is not None:
        policies.validate(request)
