"""ValidatingAdmissionPolicy."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

from moorage.admission.policies.bindings import Bound
from moorage.admission.policies.expressions import Evaluation, Inputs
from moorage.admission.request import Request
from moorage.model.cel import CannotEvaluate, CelError
from moorage.model.errors import FieldError, Refusal
from moorage.model.objects import RawObject

_CODES = {"Forbidden": 403, "Unauthorized": 401, "RequestEntityTooLarge": 413}
_LONGEST_MESSAGE = 5 * 1024


class Denial(Struct):
    bound: Bound
    message: str
    reason: str = "Invalid"

    def refusal(self, request: Request) -> Refusal:
        why = f"ValidatingAdmissionPolicy {self.bound} denied request: {self.message}"
        message, causes = request.forbidden(why).message, [FieldError("", why, reason="")]
        return Refusal(_CODES.get(self.reason, 422), self.reason, message, causes, self.bound.policy.key)


def first_denial(policies: Iterable[Bound], inputs: Inputs) -> Denial | None:
    """Warnings and doubts are left on the request."""
    request = inputs.request
    for bound in policies:
        if bound.selective and not bound.covers_labels(request):
            continue
        try:
            for params in bound.parameters(request):
                for denial in _failures(bound, request, Evaluation(bound.expressions, inputs, params)):
                    if _act(denial, request):
                        return denial
        except CannotEvaluate as reason:
            bound.doubt(request, reason)
        except CelError as error:  # a fault of the binding or of an audit annotation denies whatever the actions are
            if not bound.forgiving:
                return Denial(bound, str(error))
    return None


def _act(denial: Denial, request: Request) -> bool:
    actions = denial.bound.binding.spec.get("validationActions") or ()
    words = f"Validation failed for ValidatingAdmissionPolicy {denial.bound}: {denial.message}"
    if "Warn" in actions:
        request.warn(words)
    elif "Audit" in actions and not request.world.complete:  # a server's clients never see its audit log
        request.warn(f"Audited: {words}")
    return "Deny" in actions


def _failures(bound: Bound, request: Request, evaluation: Evaluation) -> Iterator[Denial]:
    try:
        if bound.conditions and not evaluation.matches(bound.conditions):
            return
    except CelError as error:
        if not bound.forgiving:
            yield Denial(bound, str(error))
        return
    for validation in bound.spec.get("validations") or ():
        try:
            if evaluation.value(validation.get("expression") or "") is not True:
                yield Denial(bound, _message(validation, evaluation), validation.get("reason") or "Invalid")
        except CelError as error:
            if not bound.forgiving:
                yield Denial(bound, str(error))
        except CannotEvaluate as reason:
            bound.doubt(request, reason)
    if not bound.forgiving:
        for annotation in bound.spec.get("auditAnnotations") or ():
            evaluation.value(annotation.get("valueExpression") or "")


def _message(validation: RawObject, evaluation: Evaluation) -> str:
    if validation.get("messageExpression"):
        with suppress(CelError, CannotEvaluate):
            value = evaluation.value(validation["messageExpression"])
            message = value.strip() if isinstance(value, str) else ""
            if message and "\n" not in message and len(message.encode()) <= _LONGEST_MESSAGE:
                return message
    return (validation.get("message") or "").strip() or f"failed expression: {validation['expression'].strip()}"
