"""Webhooks are programs that we cannot call, so one that would see a new pod is a doubt."""

from contextlib import suppress

from moorage.admission.policies.expressions import IDENTITY, Evaluation, Expressions, Inputs, overlap, reads_of
from moorage.admission.policies.matching import scope_of
from moorage.admission.request import Request
from moorage.model.cel import CannotEvaluate, CelError
from moorage.model.errors import Doubt
from moorage.model.objects import Object, RawObject
from moorage.store import Store

_EFFECTS = {
    "MutatingWebhookConfiguration": "may add containers, change requests, tolerations and selectors, or refuse them",
    "ValidatingWebhookConfiguration": "may refuse them",
}


class Webhook:
    def __init__(self, configuration: Object, raw: RawObject) -> None:
        self._configuration, self._name = configuration, raw.get("name", "")
        self._scope, self._conditions = scope_of(raw, "rules"), raw.get("matchConditions") or ()
        self._expressions = Expressions()
        self.personal = overlap(reads_of(one.get("expression") or "" for one in self._conditions), *IDENTITY)

    def __call__(self, request: Request) -> None:
        if not (self._scope.rules and self._scope.covers_resource(request) and self._scope.covers_labels(request)):
            return
        with suppress(CelError, CannotEvaluate):
            if not Evaluation(self._expressions, Inputs(request), None).matches(self._conditions):
                return
        effect = _EFFECTS[self._configuration.kind]
        message = f"its webhook {self._name} sees new pods in {request.obj.namespace}, and {effect}"
        request.doubt(Doubt(self._configuration.title, message))


def webhooks_in(store: Store) -> list[Webhook]:
    return [Webhook(one, raw) for kind in _EFFECTS for one in store.all(kind) for raw in one.raw.get("webhooks") or ()]
