"""What the API server would refuse in a manifest, as problems with a file, a line, a field and a fix."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import DecodeError, json

from moorage.manifests.configuration import configuration_misfits
from moorage.manifests.files import is_too_deep, with_whole_numbers
from moorage.manifests.limits import Unreadable
from moorage.model.decoding import parse
from moorage.model.defaults import default_object
from moorage.model.errors import FieldError, Origin, Problem
from moorage.model.kinds import CONFIGURATION, KINDS
from moorage.model.objects import INTERNAL_GROUP, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.schema import api_versions, type_named, type_of
from moorage.model.schema.fitting import misfits_in
from moorage.model.validation import prepared, validate_metadata, validate_object
from moorage.model.versions import Features

_WORKLOADS = "CronJob DaemonSet Deployment Job Pod ReplicaSet ReplicationController StatefulSet"
_SETTING = "LimitRange Namespace Node PodDisruptionBudget PriorityClass ResourceQuota RuntimeClass PodGroup Workload"
_STORAGE = "CSIDriver CSINode CSIStorageCapacity PersistentVolume PersistentVolumeClaim StorageClass VolumeAttachment"
_DEVICES = "DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice"
_POLICIES = " ".join(f"{a}AdmissionPolicy{b}" for a in ("Mutating", "Validating") for b in ("", "Binding"))
PLACEMENT_KINDS = frozenset(f"{_WORKLOADS} {_SETTING} {_STORAGE} {_DEVICES} {_POLICIES}".split())
# What code raises that meets data of another form than its schema says.
MISREADINGS = (TypeError, ValueError, AttributeError, LookupError, RecursionError)
_OLD_GANGS = "this is the 1.35 form of gang scheduling, which is not modelled"
_NEW_GANGS = "use a PodGroup of scheduling.k8s.io/v1alpha2, and spec.schedulingGroup.podGroupName in its pods"


_ANY_DIGIT = bytes.maketrans(b"123456789", b"000000000")
# Where the digits decide whether a text has its form: long integers, times, escapes, exponents, and fieldsV1.
_TELLING_DIGITS = re.compile(rb'0{10}|0T0|\\u|0[eE][-+]?0|V0"')


def _likeness(obj: Object) -> bytes:
    """Its text without its own name and its node's: replicas and like nodes are checked once."""
    text = json.encode(obj.source) if isinstance(obj.source, dict) else bytes(obj.source)
    text = text.replace(b'"%s"' % obj.name.encode(), b"\0") if obj.name else text
    return text.replace(b'"%s"' % obj.node.encode(), b"\1") if type(obj) is Pod and obj.node else text


class Checker:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._passed: set[Hashable] = set()
        self._passed_with_any_digits: set[Hashable] = set()

    def checked(self, obj: Object) -> Object | None:
        """The manifest, if it has the form of its kind. Raises Undecodable or RecursionError."""
        likeness = obj.api_version, obj.kind, _likeness(obj)
        outline = obj.api_version, obj.kind, likeness[2].translate(_ANY_DIGIT)
        if outline in self._passed_with_any_digits or likeness in self._passed:
            return obj
        errors = [_TOO_DEEP] if is_too_deep(bytes(obj.source)) else _form(obj.copy())  # type: ignore[arg-type]
        if errors and errors[0] is not _TOO_DEEP:
            data = with_whole_numbers(bytes(obj.source))  # type: ignore[arg-type]
            obj = parse(data, obj.origin, obj.api_version, obj.kind.partition(".")[0], obj.namespace)
            if not (errors := _form(obj.copy())):
                return obj
        if errors:
            self.problems += [Problem.about(obj, error.message, error.fix, error.path) for error in errors]
        elif obj.kind in PLACEMENT_KINDS and not _TELLING_DIGITS.search(outline[2]):
            self._passed_with_any_digits.add(outline)
        else:
            self._passed.add(likeness)
        return None if errors else obj

    def explain(self, data: bytes, origin: Origin | None, api_version: str, kind: str, error: Exception) -> None:
        """Find the words for what could not be decoded."""
        try:
            raw = json.decode(data)
        except (DecodeError, RecursionError, UnicodeError) as why:
            raw, errors = {}, [_undecodable(why)]
        else:
            if isinstance(raw, dict):
                raw = {"apiVersion": api_version, "kind": kind} | raw
                errors = _form(raw) or [FieldError("", str(error), "correct the value")]
            else:
                raw, errors = {}, [] if raw is None else [_NO_OBJECT]
        name = raw["metadata"].get("name") if isinstance(raw.get("metadata"), dict) else None
        subject = f"{raw.get('kind') or ''} {name or ''}".strip()
        self.problems += [Problem.at(origin, subject, one.message, one.fix, one.path) for one in errors]


_TOO_DEEP = FieldError("", Unreadable.too_deep().problem, "flatten it")
_NO_OBJECT = FieldError(
    "", "this is not a Kubernetes object", "give manifests with apiVersion and kind, or kubectl get ... -o json"
)


def _undecodable(error: Exception) -> FieldError:
    return _TOO_DEEP if isinstance(error, RecursionError) else FieldError("", str(error), "correct the value")


def _form(raw: RawObject) -> list[FieldError]:
    api_version, kind = raw.get("apiVersion"), raw.get("kind")
    if not (api_version and kind and isinstance(api_version, str) and isinstance(kind, str)):
        if not (api_version or kind):
            return [_NO_OBJECT]
        field = "kind" if api_version and isinstance(api_version, str) else "apiVersion"
        known = api_versions(kind) if isinstance(kind, str) else []
        return [FieldError(field, f"{field} is not set", f"add {field}{': ' + known[0] if known else ''}")]
    schema, metadata = type_of(api_version, kind), raw.get("metadata") or {}
    if schema and isinstance(metadata, dict) and not (metadata.get("name") or metadata.get("generateName")):
        return [FieldError("metadata.name", "it has no name", "give it one")]
    if kind == CONFIGURATION:
        return configuration_misfits(raw)
    if schema is None:
        return _unserved(api_version, kind) or _misfits_of_metadata(raw)
    if kind == "HorizontalPodAutoscaler":
        return misfits_in(raw, schema) or _misfits_of_limits(raw.get("spec") or {})
    if kind not in PLACEMENT_KINDS:
        return _misfits_of_metadata(raw) + _misfits_of_selector(raw)
    if kind == "Workload" and api_version.endswith("v1alpha1"):
        return [FieldError("apiVersion", _OLD_GANGS, _NEW_GANGS)]
    return misfits_in(raw, schema)


def _misfits_of_metadata(raw: RawObject) -> list[FieldError]:
    found = misfits_in({"metadata": raw.get("metadata")}, type_named("core.v1.Namespace"))
    return [error for error in found if error.reason != "UnknownField"]


def _misfits_of_selector(raw: RawObject) -> list[FieldError]:
    """A Service's selector bears on the default spread."""
    spec: Any = raw.get("spec")
    if raw["kind"] != "Service" or spec is None:
        return []
    part = {"selector": spec.get("selector")} if isinstance(spec, dict) else spec
    return misfits_in({"spec": part}, type_named("core.v1.Service"))


def _misfits_of_limits(spec: RawObject) -> list[FieldError]:
    most = spec.get("maxReplicas") or 0
    if most >= max(spec.get("minReplicas") or 1, 1):
        return []
    message = f"Invalid value: {most}: must be greater than or equal to `minReplicas`"
    return [FieldError("spec.maxReplicas", message, "set it to minReplicas or more")]


def _unserved(api_version: str, kind: str) -> list[FieldError]:
    """A built-in kind under a name or a version that no supported Kubernetes serves."""
    group = api_version.rpartition("/")[0]
    if group and group != "extensions" and all(group != known.group for known in KINDS.values()) and "." in group:
        return []
    message = f'no matches for kind "{kind}" in version "{api_version}"'
    if kind in PLACEMENT_KINDS:
        return [FieldError("apiVersion", message, f"use {api_versions(kind)[0]}")]
    if kind in KINDS or api_version.startswith(INTERNAL_GROUP):
        return []
    from difflib import get_close_matches
    from unicodedata import normalize

    names = {name.lower(): name for name in sorted(PLACEMENT_KINDS)}
    return [
        FieldError("kind", message, f"write {names[name]}")
        for name in get_close_matches(normalize("NFKC", kind).strip().lower(), names, 1, 0.85)
    ]


def misfits(objects: Iterable[Object]) -> list[Problem]:
    """Values of the wrong type. A dump is trusted until something in it fails, and may have fields that are new."""
    return [
        Problem.about(obj, error.message, error.fix, error.path)
        for obj in objects
        for error in _damage(obj)
        if error.reason != "UnknownField"
    ]


def _damage(obj: Object) -> list[FieldError]:
    try:
        raw = obj.copy()
    except (DecodeError, UnicodeError, RecursionError) as error:
        return [_undecodable(error)]
    if is_too_deep(json.encode(raw)):
        return [_TOO_DEEP]
    schema = type_of(obj.api_version, obj.kind)
    errors = misfits_in(raw, schema) if schema else _form(raw)
    if obj.kind == "ControllerRevision" and not errors:
        errors = _misfits_of_revision(raw)
    return errors + (list(_null_items(raw, "")) if schema and obj.uid else [])


def _misfits_of_revision(raw: RawObject) -> list[FieldError]:
    found = misfits_in(raw.get("data") or {}, type_named("apps.v1.DaemonSet"))
    return [FieldError(f"data.{one.path}".rstrip("."), one.message, one.fix, one.reason) for one in found]


def _null_items(value: Any, path: str) -> Iterator[FieldError]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _null_items(item, f"{path}.{key}".lstrip("."))
    for index, item in enumerate(value) if isinstance(value, list) else ():
        if item is None:
            yield FieldError(f"{path}[{index}]", "a list's item is null", "remove it")
        yield from _null_items(item, f"{path}[{index}]")


def blame(objects: Sequence[Object]) -> list[Problem]:
    """What in these objects may have led to one of `MISREADINGS`."""
    return misfits(objects) or invalidities(objects, Features().with_every_gate())


def invalidities(objects: Iterable[Object], features: Features) -> list[Problem]:
    """What is wrong with each object on its own, before any admission plugin has changed it."""
    problems, known = [], dict[Hashable, list[FieldError]]()
    for obj in objects:
        if obj.kind not in PLACEMENT_KINDS:
            continue
        errors = known.get(likeness := (obj.kind, _likeness(obj)))
        if errors is None:
            errors = known[likeness] = _invalid(obj, features)
        for error in errors + validate_metadata(obj):
            problems.append(Problem.about(obj, error.message, error.fix, error.path))
    return problems


def _invalid(obj: Object, features: Features) -> list[FieldError]:
    if isinstance(obj, Pod):
        return prepared(obj.shape, obj.labels, features).errors
    stamped = obj.stamped(obj.name or "generated", obj.uid or "0", 0)
    return validate_object(default_object(stamped.copy(), features), features, metadata=False)
