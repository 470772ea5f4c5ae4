"""Admission of one write: its defaults, the plugins and policies in their order, and last the quota."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from moorage.admission import priorities
from moorage.admission.accounts import ACCOUNT
from moorage.admission.order import run_plugins
from moorage.admission.quotas import check_quotas
from moorage.admission.request import Admitted, Request, private
from moorage.admission.verdicts import Verdicts
from moorage.model.decoding import revised
from moorage.model.defaults import default_object
from moorage.model.defaults.pods import template_spec
from moorage.model.errors import Refusal
from moorage.model.objects import INTERNAL_GROUP, Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.validation import validate_metadata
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
_MOST_TEMPLATES = 32768

_FIRST_PHASE = {"Namespace": "Active", "PersistentVolume": "Pending", "PersistentVolumeClaim": "Pending"}


class Admission:
    def __init__(self, world: World) -> None:
        self.world = world
        self._pods = Verdicts(world)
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
        self._pods.forget()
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
        self._pods.policies = self._policies

    def admit(self, obj: Object, old: Object | None, user: str, subresource: str = "") -> Admitted:
        """The object as it would be stored. Raises Refusal, and writes nothing."""
        if self._policies_stale:
            self._load_policies()
        if old is None and type(obj) is Pod:
            admitted = self._pods.admit(obj, user)
        elif obj.kind.endswith(INTERNAL_GROUP):
            return Admitted(obj)
        else:
            derived = user == "deployment-controller" and self._has_admitted_template(obj)
            raw = private(obj.raw) if derived else self._defaulted(obj, new=old is None)
            request = Request(self.world, obj, raw, old, user, subresource)
            run_plugins(request, self._policies, validate_metadata(obj) if derived else None)
            for check in request.deferred:
                check(request)
            stored = obj if derived and not request.altered else revised(obj, request.raw)
            admitted = Admitted(stored, request.warnings, request.doubts)
            if obj.kind == "Deployment" and (obj.key in self._templates or len(self._templates) < _MOST_TEMPLATES):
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
        return self._pods.adopt(obj)

    def _defaulted(self, obj: Object, new: bool) -> RawObject:
        raw = private(default_object(obj.raw, self.world.features))
        if new and obj.kind != "Node" and "." not in obj.kind and "status" in raw:
            raw["status"] = {}
        if new and obj.kind in _FIRST_PHASE:
            raw["status"] = {"phase": _FIRST_PHASE[obj.kind]}
        return raw


def _set_defaults(raw: RawObject, features: Features) -> None:
    raw.update(default_object(raw, features))
