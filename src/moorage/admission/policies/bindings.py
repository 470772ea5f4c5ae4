"""A policy together with one binding of it, which is the unit that judges a request."""

from collections.abc import Iterator
from typing import Any

from moorage.admission.policies.expressions import IDENTITY, Expressions, overlap, reads_of
from moorage.admission.policies.matching import scope_of
from moorage.admission.request import Request
from moorage.model.cel import CannotEvaluate, CelError
from moorage.model.errors import Doubt
from moorage.model.kinds import KINDS, describe, qualified
from moorage.model.objects import Object
from moorage.model.selectors import label_selector
from moorage.store import Store


class Bound:
    def __init__(self, policy: Object, binding: Object) -> None:
        self.policy, self.binding, self.spec = policy, binding, policy.spec
        self.scopes = scope_of(self.spec.get("matchConstraints")), scope_of(binding.spec.get("matchResources"))
        self.expressions = Expressions(self.spec.get("variables") or ())
        self.conditions = self.spec.get("matchConditions") or ()
        self.forgiving = self.spec.get("failurePolicy") == "Ignore"
        wanted = self.spec.get("paramKind") if binding.spec.get("paramRef") else None
        self.parameter_kind = qualified(wanted.get("apiVersion") or "", wanted.get("kind") or "") if wanted else None
        labels = [one.key for scope in self.scopes for one in scope.objects.requirements]
        self.reads = reads_of(_expressions_in(self.spec)) | {
            (side, "metadata", "labels", key) for side in ("object", "oldObject") for key in labels
        }
        self.selective = any(scope.objects.requirements or scope.namespaces.requirements for scope in self.scopes)
        self.names_objects = any(scope.names_objects for scope in self.scopes)
        self.personal = self.names_objects or overlap(self.reads, *IDENTITY)  # it can tell replicas apart

    def __str__(self) -> str:
        return f"'{self.policy.name}' with binding '{self.binding.name}'"

    def covers_resource(self, request: Request) -> bool:
        return bool(self.scopes[0].rules) and all(scope.covers_resource(request) for scope in self.scopes)

    def covers_labels(self, request: Request) -> bool:
        return self.scopes[0].covers_labels(request) and self.scopes[1].covers_labels(request)

    def parameters(self, request: Request) -> list[Object | None]:
        """The policy is evaluated once for each. Raises CelError or CannotEvaluate."""
        if (kind := self.parameter_kind) is None:
            return [None]
        store = request.world.store
        reference, candidates = self.binding.spec["paramRef"], store.all(kind)
        if not candidates and not request.world.complete and self.binding.raw["metadata"].get("resourceVersion"):
            raise CannotEvaluate(f"its parameters are of the kind {kind}, which the dump lacks")
        namespace = reference.get("namespace") or request.obj.namespace
        if kind in KINDS and KINDS[kind].namespaced and not namespace:
            raise _misconfigured(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources"
            )
        if kind in KINDS and not KINDS[kind].namespaced and reference.get("namespace"):
            raise _misconfigured("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")
        found: list[Object | None]
        if name := reference.get("name"):
            found = [*filter(None, [store.find(kind, name, namespace) or store.find(kind, name)])]
        else:
            selector = label_selector(reference.get("selector"))
            found = [one for one in candidates if one.namespace in ("", namespace) and selector.matches(one.labels)]
        if not found and reference.get("parameterNotFoundAction") != "Allow":
            raise _misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction")
        return found

    def doubt(self, request: Request, reason: CannotEvaluate) -> None:
        effect = "change" if "mutations" in self.spec else "refuse"
        where = f" in {request.obj.namespace}" if request.obj.namespace else ""
        message = f"it may {effect} {describe(request.obj.kind).plural}{where}, but cannot be evaluated: {reason}"
        request.doubt(Doubt(self.policy.title, message))


def _misconfigured(why: str) -> CelError:
    return CelError(f"failed to configure binding: {why}")


def _expressions_in(part: Any) -> Iterator[str]:
    if isinstance(part, list):
        for item in part:
            yield from _expressions_in(item)
    elif isinstance(part, dict):
        for field, value in part.items():
            if field in ("expression", "messageExpression", "valueExpression") and isinstance(value, str):
                yield value
            else:
                yield from _expressions_in(value)


def bound_policies(store: Store, kind: str) -> list[Bound]:
    """Upstream's order is left to chance. Ours is by name, the same however the files are arranged."""
    pairs = [(store.find(kind, one.spec.get("policyName") or ""), one) for one in store.all(f"{kind}Binding")]
    bound = [Bound(policy, binding) for policy, binding in pairs if policy is not None]
    return sorted(bound, key=lambda one: (one.policy.name, one.binding.name))
