"""The order of admission: defaults, mutating plugins and policies, validation, validating plugins and policies, quota.

A new pod's way through all but the quota is kept as a verdict, which serves every like pod until something that
admission reads changes.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, json

from moorage.admission import groups, limit_ranges, priorities, runtime_classes, storage
from moorage.admission.accounts import ACCOUNT, check_account
from moorage.admission.namespaces import check_namespace
from moorage.admission.outlines import filled_in, outline_of
from moorage.admission.pod_security import WORKLOADS, check_pod_security
from moorage.admission.quotas import check_quotas
from moorage.admission.request import Plugin, Request, private
from moorage.admission.tolerations import add_default_tolerations
from moorage.model.decoding import revised, shape_of
from moorage.model.defaults import default_object
from moorage.model.defaults.pods import template_spec
from moorage.model.errors import Doubt, FieldError, Refusal
from moorage.model.kinds import invalid
from moorage.model.objects import INTERNAL_GROUP, Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.shape import LazyShape, Shape
from moorage.model.validation import prepared, validate_metadata, validate_object, validate_pod_spec, validate_update
from moorage.model.versions import Features
from moorage.store import World

if TYPE_CHECKING:
    from moorage.admission.policies import Policies

_POLICY_KINDS = (
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
)
_READ_FOR_PODS = (ACCOUNT, "LimitRange", "Namespace", "PriorityClass", "RuntimeClass")
ADMISSION_KINDS = frozenset((*_READ_FOR_PODS, *_POLICY_KINDS, "ConfigMap", "ResourceQuota", "Workload"))
_MOST_VERDICTS = 32768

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
_FIRST_PHASE = {"Namespace": "Active", "PersistentVolume": "Pending", "PersistentVolumeClaim": "Pending"}


class Admitted(Struct, gc=False):
    obj: Object
    warnings: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()


class _Verdict(Struct, gc=False):
    shape: Shape
    annotations: dict[str, str] | None = None
    metadata: RawObject | None = None  # the fields that a policy changed
    node: str = ""  # if a policy set one
    warnings: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    deferred: tuple[Plugin, ...] = ()
    model: RawObject | None = None  # the spec as it was given, if others of its outline may follow it


class Admission:
    def __init__(self, world: World) -> None:
        self.world = world
        self._verdicts: dict[Hashable, _Verdict] = {}
        self._facts: dict[Hashable, Shape] = {}
        self._templates: dict[Key, RawObject | None] = {}  # the pod spec that each Deployment was last admitted with
        self._policies: Policies | None = None
        self._policies_stale = True
        self._followed: set[str] = set()
        self._follow(_READ_FOR_PODS)
        for kind in _POLICY_KINDS:
            world.store.follow(kind, self._forget_policies)

    def _follow(self, kinds: Sequence[str]) -> None:
        for kind in set(kinds) - self._followed:
            self._followed.add(kind)
            self.world.store.follow(kind, self._forget)

    def _forget(self, *_: object) -> None:
        self._verdicts.clear()
        self._facts.clear()
        if self._policies is not None:
            self._policies.forget()

    def _forget_policies(self, *_: object) -> None:
        self._policies_stale = True
        self._forget()

    def _load_policies(self) -> None:
        self._policies, self._policies_stale = None, False
        if any(map(self.world.store.all, _POLICY_KINDS)):
            from moorage.admission.policies import Policies

            self._policies = Policies(self.world)
            self._follow(self._policies.parameter_kinds)

    def admit(self, obj: Object, old: Object | None, user: str, subresource: str = "") -> Admitted:
        """The object as it would be stored. Raises Refusal, and writes nothing."""
        if self._policies_stale:
            self._load_policies()
        if old is None and type(obj) is Pod:
            admitted = self._admit_pod(obj, user)
        elif obj.kind.endswith(INTERNAL_GROUP):
            return Admitted(obj)
        else:
            derived = user == "deployment-controller" and self._has_admitted_template(obj)
            raw = private(obj.raw) if derived else self._defaulted(obj, new=old is None)
            request = Request(self.world, obj, raw, old, user, subresource)
            self._run(request, validate_metadata(obj) if derived else None)
            for check in request.deferred:
                check(request)
            stored = obj if derived and not request.altered else revised(obj, request.raw)
            admitted = Admitted(stored, request.warnings, request.doubts)
            if obj.kind == "Deployment" and (obj.key in self._templates or len(self._templates) < _MOST_VERDICTS):
                self._templates[obj.key] = template_spec(request.raw)
        check_quotas(self.world, admitted.obj, old, subresource)
        return admitted

    def _has_admitted_template(self, replica_set: Object) -> bool:
        """What a Deployment hands down has its defaults and is valid, if it came through here."""
        owner = replica_set.controller
        known = owner and self._templates.get((owner.kind, replica_set.namespace, owner.name))
        return known is not None and known is template_spec(replica_set.raw)

    def admit_deletion(self, obj: Object, user: str) -> Admitted:
        """Raises Refusal if a validating policy forbids deleting the object."""
        if self._policies_stale:
            self._load_policies()
        request = Request(self.world, obj, obj.raw, obj, user, mutating=False, deleting=True)
        if self._policies is not None:
            self._policies.validate(request)
        for check in request.deferred:
            check(request)
        return Admitted(obj, request.warnings, request.doubts)

    def adopt(self, obj: Object) -> Object:
        """A fact, with the defaults and the priority that it must have got. It is never refused."""
        if obj.kind.endswith(INTERNAL_GROUP):
            return obj
        if obj.kind == "Node":  # no default bears on its typed fields, so they can wait until someone reads it
            return obj.edited((_set_defaults, self.world.features))
        if not isinstance(obj, Pod):
            request = Request(self.world, obj, self._defaulted(obj, new=False))
            if obj.kind == "PodGroup":
                with suppress(Refusal):
                    priorities.set_group_priority(request)
            return revised(obj, request.raw)
        key = (obj.shape, _copies_labels(obj.shape) and obj.labels)
        shape = self._facts.get(key)
        if shape is None:
            spec = dict(prepared(obj.shape, obj.labels, self.world.features).spec)
            request = Request(self.world, obj, {"metadata": {}, "spec": spec})
            for plugin in (priorities.set_pod_priority, add_default_tolerations, runtime_classes.apply_runtime_class):
                with suppress(Refusal):
                    plugin(request)
            if len(self._facts) >= _MOST_VERDICTS:
                self._facts.clear()
            shape = self._facts[key] = LazyShape(spec)
        return obj.admitted(shape)

    def _defaulted(self, obj: Object, new: bool) -> RawObject:
        raw = private(default_object(obj.raw, self.world.features))
        if new and obj.kind != "Node" and "." not in obj.kind and "status" in raw:
            raw["status"] = {}
        if new and obj.kind in _FIRST_PHASE:
            raw["status"] = {"phase": _FIRST_PHASE[obj.kind]}
        return raw

    def _admit_pod(self, pod: Pod, user: str) -> Admitted:
        if pod.phase and (self.world.complete or self.world.loaded):
            pod = revised(pod, pod.raw | {"status": {}}).admitted(pod.shape)
        shape = pod.shape
        setting: Hashable
        if self._policies is not None:
            setting = pod.namespace, pod.labels, user, pod.node, bytes(pod.annotation_data), pod.owners, pod.finalizers
        else:
            # Pod Security reads one sort of annotation.
            confined = bool(pod.annotation_data) and b"apparmor" in bytes(pod.annotation_data) and pod.annotations
            setting = pod.namespace, _copies_labels(shape) and pod.labels, confined
        verdict = self._verdicts.get((shape, setting)) or self._verdict(pod, user, setting)
        if errors := validate_metadata(pod):
            raise invalid("Pod", pod.name, errors)
        if verdict.metadata or verdict.node:
            raw = pod.copy()
            raw["metadata"] |= verdict.metadata or {}
            raw["spec"] |= {"nodeName": verdict.node} if verdict.node else {}
            pod = revised(pod, raw)
        pod = pod.admitted(verdict.shape, verdict.annotations)
        if not verdict.deferred:
            return Admitted(pod, verdict.warnings, verdict.doubts)
        request = Request(self.world, pod, pod.copy(), None, user, "", verdict.warnings, verdict.doubts, mutating=False)
        for check in verdict.deferred:
            check(request)
        return Admitted(pod, request.warnings, request.doubts)

    def _verdict(self, pod: Pod, user: str, setting: Hashable) -> _Verdict:
        verdicts, spec = self._verdicts, pod.shape.spec
        if len(verdicts) >= _MOST_VERDICTS:
            verdicts.clear()
        limited = bool(self.world.store.in_namespace("LimitRange", pod.namespace))
        outline = outline_of(spec, limited) if self._policies is None else None  # a policy may read anything
        like = verdicts.get((outline, setting))
        if like is not None and like.model and (shape := filled_in(like.shape, like.model, spec)):
            verdict = _Verdict(shape, like.annotations, None, "", like.warnings, like.doubts)
        else:
            verdict, repeatable = self._judge(pod, user)
            if not repeatable:
                return verdict
            if outline:
                verdict.model, verdicts[outline, setting] = spec, verdict
        verdicts[pod.shape, setting] = verdict
        return verdict

    def _judge(self, pod: Pod, user: str) -> tuple[_Verdict, bool]:
        ready = prepared(pod.shape, pod.labels, self.world.features)
        spec = dict(ready.spec)
        if self._policies is None:
            # The built-in plugins read no raw metadata, so the pod's JSON can stay undecoded.
            request = Request(self.world, pod, {"metadata": {}, "spec": spec}, None, user)
            self._run(request, ready.errors)
            annotations = request.raw["metadata"].get("annotations")
            verdict = _Verdict(Shape(spec), annotations, None, "", request.warnings, request.doubts)
        else:
            raw = pod.copy() | {"spec": spec | ({"nodeName": pod.node} if pod.node else {}), "status": {}}
            request = Request(self.world, pod, private(raw), None, user)
            self._run(request, ready.errors)
            spec, before, after = dict(request.raw["spec"]), raw["metadata"], request.raw["metadata"]
            node = spec.pop("nodeName", "")
            changed = {field: after.get(field) for field in before | after if before.get(field) != after.get(field)}
            verdict = _Verdict(shape_of(json.encode(spec)), None, changed, "" if node == pod.node else node)
            verdict.warnings, verdict.doubts, verdict.deferred = request.warnings, request.doubts, request.deferred
        return verdict, request.repeatable

    def _run(self, request: Request, known: list[FieldError] | None) -> None:
        """`known` are the object's errors as they stand before any plugin has changed it, if those are at hand."""
        kind, policies, features = request.obj.kind, self._policies, self.world.features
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


def _set_defaults(raw: RawObject, features: Features) -> None:
    raw.update(default_object(raw, features))


def _copies_labels(shape: Shape) -> bool:
    """Whether defaulting merges some of the pod's labels into its selectors."""
    return ("affinity" in shape.spec or "topologySpreadConstraints" in shape.spec) and shape.view(_names_label_keys)


def _names_label_keys(spec: RawObject) -> bool:
    return b'atchLabelKeys"' in json.encode((spec.get("affinity"), spec.get("topologySpreadConstraints")))
