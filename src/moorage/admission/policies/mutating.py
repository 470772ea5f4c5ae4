"""MutatingAdmissionPolicy. After any mutation, the built-in plugins and the policies that ask for it run once more."""

from collections.abc import Iterable, Sequence
from typing import Any

from moorage.admission.policies.bindings import Bound
from moorage.admission.policies.expressions import SET_AT_CREATION, Evaluation, Inputs, visible
from moorage.admission.request import Plugin, Request, private
from moorage.model.cel import CannotEvaluate, CelError
from moorage.model.defaults import default_object
from moorage.model.errors import FieldError, Refusal
from moorage.model.objects import Object, RawObject, clone
from moorage.model.patch import apply_merge, atomics_in, json_patch
from moorage.model.patch.plain import UnfitPatch

_Turn = tuple[Bound, Object | None]


def mutate(policies: Iterable[Bound], request: Request, built_in: Sequence[Plugin]) -> None:
    turns: list[_Turn] = []
    for bound in policies:
        if bound.covers_labels(request):
            request.repeatable &= not bound.personal
            try:
                turns += [(bound, params) for params in bound.parameters(request)]
            except CannotEvaluate as reason:
                bound.doubt(request, reason)
            except CelError as error:
                _fail(bound, error, "Forbidden")
    untouched = request.raw
    again = [t for t in turns if _take_turn(t, request) and t[0].spec.get("reinvocationPolicy") == "IfNeeded"]
    if request.raw is not untouched:
        for plugin in built_in:
            plugin(request)
        # Upstream counts a policy's own mutation as a reason to run it again, even the last one's.
        for turn in again:
            if turn[0].covers_labels(request):
                _take_turn(turn, request)


def _fail(bound: Bound, error: CelError, reason: str = "Invalid") -> None:
    if not bound.forgiving:
        message = f"policy {bound} denied request: {error}"
        raise Refusal(403, reason, message, [FieldError("", message, reason="")], bound.policy.key)


def _take_turn(turn: _Turn, request: Request) -> bool:
    """Whether the policy's conditions held."""
    bound, params = turn
    try:
        if not Evaluation(bound.expressions, Inputs(request), params).matches(bound.conditions):
            return False
    except CannotEvaluate as reason:
        bound.doubt(request, reason)
        return False
    except CelError as error:
        _fail(bound, error)
        return False
    for mutation in bound.spec.get("mutations") or ():
        evaluation = Evaluation(bound.expressions, Inputs(request), params)
        try:
            if mutation.get("patchType") == "JSONPatch":
                patched = _json_patched(request, evaluation.value(_text(mutation, "jsonPatch")))
            else:
                patched = _merged(request, evaluation.value(_text(mutation, "applyConfiguration")))
            _replace(request, patched, bound)
        except CannotEvaluate as reason:
            bound.doubt(request, reason)
        except CelError as error:
            _fail(bound, error)
    return True


def _text(mutation: RawObject, field: str) -> str:
    return (mutation.get(field) or {}).get("expression") or ""


def _json_patched(request: Request, operations: Any) -> RawObject:
    if not isinstance(operations, list) or not all(isinstance(one, dict) for one in operations):
        raise CelError("type mismatch: JSONPatchType.expression should evaluate to array of JSONPatch")
    before = raw = visible(request)
    for operation in clone(operations):
        if any("/metadata/name".startswith(str(operation.get(end, "-"))) for end in ("path", "from")):
            request.repeatable = False
        try:
            raw = json_patch(raw, [operation])
        except UnfitPatch as unfit:
            if operation.get("op") == "test":
                return before
            raise CelError(f"JSON Patch: {_complaint(operation) or unfit.detail}") from None
    return raw


def _complaint(operation: RawObject) -> str | None:
    verb, path = operation.get("op"), operation.get("path")
    return {
        "add": f'add operation does not apply: doc is missing path: "{path}": missing value',
        "remove": f'remove operation does not apply: doc is missing path: "{path}": missing value',
        "replace": f"replace operation does not apply: doc is missing path: {path}: missing value",
    }.get(str(verb))


def _merged(request: Request, configuration: Any) -> RawObject:
    if not isinstance(configuration, dict):
        raise CelError("unsupported return type from ApplyConfiguration expression")
    raw = visible(request)
    configuration = clone(configuration) | {"apiVersion": raw["apiVersion"], "kind": raw["kind"]}
    try:
        if atomics := atomics_in(raw, configuration):
            why = f"may not mutate atomic arrays, maps or structs: {', '.join(atomics)}"
            raise CelError(f"error applying patch: invalid ApplyConfiguration: {why}")
        return apply_merge(raw, configuration)
    except Refusal as refusal:
        raise CelError(f"error applying patch: {refusal.message}") from None


def _replace(request: Request, patched: RawObject, bound: Bound) -> None:
    own = request.raw["metadata"]
    fixed = {field: own[field] for field in (*SET_AT_CREATION, "name", "namespace") if field in own}
    patched = patched | {"metadata": (patched.get("metadata") or {}) | fixed}
    request.raw = private(default_object(patched, request.world.features))
    request.altered = True
