"""The admission that a cluster's admins have added: CEL policies and webhooks."""

from collections.abc import Hashable, Sequence
from functools import partial

from msgspec import Struct, json
from msgspec.structs import replace

from moorage.admission.policies.bindings import Bound, bound_policies
from moorage.admission.policies.expressions import Inputs
from moorage.admission.policies.mutating import mutate
from moorage.admission.policies.validating import Denial, first_denial
from moorage.admission.policies.webhooks import webhooks_in
from moorage.admission.request import Plugin, Request
from moorage.model.cel.program import Outline, outline_of, within
from moorage.model.errors import Doubt
from moorage.model.kinds import describe
from moorage.store import World

_MOST_OUTCOMES = 8192


class _Concerned(Struct):
    """The policies that may apply to one sort of request."""

    mutating: list[Bound]
    impersonal: list[Bound]  # validating, and blind to the name and uid
    outline: Outline  # all that those can see
    personal: list[Bound]


class Policies:
    def __init__(self, world: World) -> None:
        store, mutable = world.store, world.features["MutatingAdmissionPolicy"]
        self._mutating = bound_policies(store, "MutatingAdmissionPolicy") if mutable else []
        self._validating = bound_policies(store, "ValidatingAdmissionPolicy")
        self._webhooks = webhooks_in(store)
        self._concerned: dict[Hashable, _Concerned] = {}
        self._outcomes: dict[Hashable, tuple[Denial | None, tuple[str, ...], tuple[Doubt, ...]]] = {}
        self.parameter_kinds = [one.parameter_kind for one in self._mutating + self._validating if one.parameter_kind]

    def forget(self) -> None:
        """A namespace or a parameter has changed."""
        self._outcomes.clear()

    def mutate(self, request: Request, built_in: Sequence[Plugin]) -> None:
        policies = self._concerning(request).mutating
        if policies and request.subresource != "scale":
            request.repeatable &= not any(one.names_objects for one in policies)
            mutate(_named(policies, request), request, built_in)

    def validate(self, request: Request) -> None:
        """The checks that can tell replicas apart are left in `request.deferred`."""
        concerned = self._concerning(request)
        if concerned.impersonal:
            self._validate_once(concerned, request)
        if concerned.personal:
            request.deferred += (partial(_validate, concerned.personal),)
        if request.obj.kind == "Pod" and request.old is None:
            request.deferred += tuple(webhook for webhook in self._webhooks if webhook.personal)
            for webhook in self._webhooks:
                if not webhook.personal:
                    webhook(request)

    def _validate_once(self, concerned: _Concerned, request: Request) -> None:
        blank = replace(request, warnings=(), doubts=())
        inputs = Inputs(blank)
        place = request.raw["metadata"] if request.obj.kind == "Namespace" else request.obj.namespace
        key = _sort_of(request), request.user, json.encode((place, within(concerned.outline, inputs.data)))
        if key not in self._outcomes:
            if len(self._outcomes) >= _MOST_OUTCOMES:
                self._outcomes.clear()
            self._outcomes[key] = first_denial(concerned.impersonal, inputs), blank.warnings, blank.doubts
        denial, warnings, doubts = self._outcomes[key]
        if denial:
            raise denial.refusal(request)
        request.warnings += warnings
        request.doubts += doubts

    def _concerning(self, request: Request) -> _Concerned:
        sort = _sort_of(request)
        if sort not in self._concerned:
            # Nothing may lock an admin out of the policies themselves.
            exempt = describe(request.obj.kind).group == "admissionregistration.k8s.io"
            mutating, validating = (
                [one for one in policies if not exempt and (one.names_objects or one.covers_resource(request))]
                for policies in (self._mutating, self._validating)
            )
            impersonal = [one for one in validating if not one.personal]
            outline = outline_of(path for one in impersonal for path in one.reads)
            self._concerned[sort] = _Concerned(mutating, impersonal, outline, [v for v in validating if v.personal])
        return self._concerned[sort]


def _sort_of(request: Request) -> Hashable:
    obj = request.obj
    return obj.kind, obj.api_version, bool(obj.namespace), request.operation, request.subresource


def _named(policies: list[Bound], request: Request) -> list[Bound]:
    return [one for one in policies if not one.names_objects or one.covers_resource(request)]


def _validate(policies: list[Bound], request: Request) -> None:
    if denial := first_denial(_named(policies, request), Inputs(request)):
        raise denial.refusal(request)
