"""A policy's expressions, and what they see of a request."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct, json

from moorage.admission.policies.matching import doubt_namespace
from moorage.admission.request import Request
from moorage.model.cel import CannotEvaluate, CelError, Program, compile_cel
from moorage.model.cel.program import Sight
from moorage.model.cel.syntax import Path, substituted
from moorage.model.demand import qos_class
from moorage.model.errors import aggregate
from moorage.model.kinds import describe
from moorage.model.objects import Object, RawObject
from moorage.store.world import NAMESPACE_LABEL

_NAMES = ("object", "oldObject", "params", "request", "namespaceObject", "variables", "authorizer")
_VARIABLE = "variable__"  # a variable that fails is left out, and this tells its absence from a missing field
_ACCOUNTS = {"daemonset-controller": "daemon-set-controller"}
SET_AT_CREATION = ("uid", "creationTimestamp", "generation")
IDENTITY: tuple[Path, ...] = (
    *(("object", "metadata", field) for field in ("name", "generateName", "uid", "creationTimestamp")),
    ("request", "name"),
)


def reads_of(texts: Iterable[str]) -> frozenset[Path]:
    return frozenset(path for text in texts for path in compile_cel(text, _NAMES).reads)


def overlap(reads: Iterable[Path], *paths: Path) -> bool:
    return any(read[: len(path)] == path[: len(read)] for read in reads for path in paths)


def visible(request: Request) -> RawObject:
    """The object as it stands at this point of the chain."""
    raw = request.raw
    if request.old is not None:
        return raw
    if request.mutating:
        unset = SET_AT_CREATION if request.name == request.obj.name else (*SET_AT_CREATION, "name")
        return raw | {"metadata": {field: value for field, value in raw["metadata"].items() if field not in unset}}
    if request.obj.kind == "Pod":
        return raw | {"status": {"phase": "Pending", "qosClass": qos_class(raw["spec"])}}
    return raw


class _Seen(Sight):
    """One distinct thing that expressions see, and what each made of it. The values are shared."""

    __slots__ = ("outcomes",)

    def __init__(self, text: bytes) -> None:
        super().__init__(json.decode(text))
        self.outcomes: dict[Program, Any] = {}


_seen = lru_cache(maxsize=2048)(_Seen)


class Inputs:
    """What every policy is shown of one state of a request."""

    def __init__(self, request: Request) -> None:
        self.request, self.data = request, _data_of(request)
        self.seen: dict[frozenset[Path], _Seen] = {}  # by what is read, where that is nothing of a policy's own


def _data_of(request: Request) -> dict[str, Any]:
    obj, kind = request.obj, describe(request.obj.kind)
    seen, before = visible(request), request.old and request.old.raw
    version = {"group": kind.group, "version": obj.api_version.rpartition("/")[2]}
    typed, resource = version | {"kind": kind.name}, version | {"resource": kind.plural}
    if request.subresource == "scale" and before:
        seen, before = _scale(seen), _scale(before)
        typed = {"group": "autoscaling", "version": "v1", "kind": "Scale"}
    optional = {
        "name": seen["metadata"].get("name"),
        "namespace": obj.name if obj.kind == "Namespace" else obj.namespace,
        "subResource": request.subresource,
        "requestSubResource": request.subresource,
        "userInfo": _user(request),
    }
    attributes = {"kind": typed, "requestKind": typed, "resource": resource, "requestResource": resource}
    attributes |= {field: value for field, value in optional.items() if value}
    return {
        "object": None if request.deleting else seen,
        "oldObject": before,
        "request": attributes | {"operation": request.operation, "dryRun": False},
        "namespaceObject": _namespace(request) if obj.namespace else None,
    }


def _scale(raw: RawObject) -> RawObject:
    metadata = {field: raw["metadata"].get(field) for field in ("name", "namespace", "uid")}
    counts = {part: {"replicas": (raw.get(part) or {}).get("replicas") or 0} for part in ("spec", "status")}
    return {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": metadata} | counts


def _user(request: Request) -> RawObject | None:
    """None for whoever will apply the files: they don't say who that is."""
    if request.user.endswith("-controller"):
        groups = ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"]
        account = _ACCOUNTS.get(request.user, request.user)
        return {"username": f"system:serviceaccount:kube-system:{account}", "groups": groups}
    if request.world.complete:
        return {"username": request.user, "groups": ["system:masters", "system:authenticated"]}
    return None


def _namespace(request: Request) -> RawObject:
    name = request.obj.namespace
    stored = request.world.store.find("Namespace", name)
    raw: RawObject = stored.raw if stored else {"metadata": {"name": name}}
    labels = (raw["metadata"].get("labels") or {}) | {NAMESPACE_LABEL: name}
    return {"spec": {}, "status": {"phase": "Active"}} | raw | {"metadata": raw["metadata"] | {"labels": labels}}


class _Compiled(Struct):
    program: Program
    variables: list[str]  # the policy's that it uses
    common: bool  # it reads neither those nor a parameter
    reads_namespace: bool
    reads_user: bool


def _compiled(program: Program) -> _Compiled:
    reads = program.reads
    return _Compiled(
        program,
        sorted({path[1] for path in reads if path[0] == "variables" and _VARIABLE in "".join(path[1:2])}),
        not overlap(reads, ("variables",), ("params",)),
        overlap(reads, *(("namespaceObject", "metadata", part) for part in ("labels", "annotations"))),
        overlap(reads, ("request", "userInfo")),
    )


class Expressions:
    """The expressions of one policy, which share its variables."""

    def __init__(self, variables: Iterable[RawObject] = ()) -> None:
        self.variables = {one.get("name") or "": one.get("expression") or "" for one in variables}
        self._compiled: dict[str, _Compiled] = {}

    def compiled(self, text: str, before: str | None = None) -> _Compiled:
        """`before` is the variable that the text defines: it may use only earlier ones."""
        if text not in self._compiled:
            used, stand_ins = {path[1:2] for path in reads_of([text]) if path[0] == "variables"}, {}
            for name, definition in self.variables.items():
                if name == before:
                    break
                if (name,) in used:
                    inner = self.compiled(definition, name).program
                    stand_ins[name] = f"({inner.text})" if inner.is_optional() else f"variables.{_VARIABLE}{name}"
            self._compiled[text] = _compiled(compile_cel(substituted(text, "variables", stand_ins), _NAMES))
        return self._compiled[text]


class Evaluation(Struct):
    """One policy's look at one state of a request, with one parameter object."""

    expressions: Expressions
    inputs: Inputs
    params: Object | None
    _values: dict[str, Any] = {}
    _failures: dict[str, CelError | CannotEvaluate] = {}

    def value(self, text: str) -> Any:
        """Raises CelError, in the words of a policy's failure, or CannotEvaluate."""
        try:
            return self._run(self.expressions.compiled(text))
        except CelError as error:
            raise CelError(f"expression '{text}' resulted in error: {error}") from None

    def matches(self, conditions: Iterable[RawObject]) -> bool:
        """One false condition settles it, whatever becomes of the others."""
        errors: list[Exception] = []
        for condition in conditions:
            try:
                if self.value(condition.get("expression") or "") is False:
                    return False
            except (CelError, CannotEvaluate) as error:
                errors.append(error)
        if errors:
            unknown = (error for error in errors if isinstance(error, CannotEvaluate))
            raise next(unknown, CelError(aggregate(map(str, errors))))
        return True

    def _run(self, compiled: _Compiled) -> Any:
        program, inputs = compiled.program, self.inputs
        for key in compiled.variables:
            self._evaluate_variable(key)
        if compiled.reads_namespace:
            doubt_namespace(inputs.request)
        seen = inputs.seen.get(program.reads) or self._look(compiled)
        if program not in seen.outcomes:
            try:
                seen.outcomes[program] = program.run(seen)
            except CelError as error:
                seen.outcomes[program] = error.with_traceback(None)
        value = seen.outcomes[program]
        failed = type(value) is CelError
        if (
            compiled.reads_user
            and "userInfo" not in inputs.data["request"]
            and (failed or "? userInfo" in program.text)
        ):
            raise CannotEvaluate("it asks who makes the request")
        if failed:
            raise self._cause(compiled, str(value))
        return value

    def _evaluate_variable(self, key: str) -> None:
        if key not in self._values and key not in self._failures:
            name = key.removeprefix(_VARIABLE)
            try:
                self._values[key] = self._run(self.expressions.compiled(self.expressions.variables[name], name))
            except (CelError, CannotEvaluate) as error:
                self._failures[key] = error

    def _look(self, compiled: _Compiled) -> _Seen:
        own = {"params": self.params and self.params.raw, "variables": self._values}
        seen = _seen(json.encode(compiled.program.part_read(self.inputs.data | own)))
        if compiled.common:
            self.inputs.seen[compiled.program.reads] = seen
        return seen

    def _cause(self, compiled: _Compiled, error: str) -> CelError | CannotEvaluate:
        """What we lack shows as an error, unless the rest of the expression decides without it."""
        if overlap(compiled.program.reads, ("authorizer",)):
            return CannotEvaluate("it asks the authorizer")
        for key in compiled.variables:
            if isinstance(self._failures.get(key), CannotEvaluate):
                return self._failures[key]
        if (found := re.fullmatch(rf"no such key: ({_VARIABLE}(\w+))", error)) and found[1] in self._failures:
            return CelError(f'composited variable "{found[2]}" fails to evaluate: {self._failures[found[1]]}')
        return CelError(error)
