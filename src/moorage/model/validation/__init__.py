"""What the API server refuses, in its words. The arguments have their defaults, and fit their schema."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from moorage.model.defaults import default_pod_spec
from moorage.model.errors import FieldError
from moorage.model.kinds import qualified
from moorage.model.objects import Labels, Object, RawObject
from moorage.model.shape import Shape
from moorage.model.validation.pods import validate_pod_spec
from moorage.model.validation.words import check_labels, check_name, dns_label
from moorage.model.versions import Features

__all__ = ["prepared", "validate_metadata", "validate_object", "validate_pod_spec", "validate_update"]


class Prepared(Struct, gc=False):
    spec: RawObject
    errors: list[FieldError]


def prepared(shape: Shape, labels: Mapping[str, str], features: Features) -> Prepared:
    spec = default_pod_spec(shape.spec, labels, features)
    return Prepared(spec, validate_pod_spec(spec, features))


def validate_metadata(obj: Object) -> list[FieldError]:
    if not obj.name and obj.raw.get("metadata") and obj.raw["metadata"].get("generateName"):
        return _setting_errors(obj.namespace, obj.labels)
    return check_name(obj.kind, obj.name) + _setting_errors(obj.namespace, obj.labels)


@lru_cache(maxsize=16384)
def _setting_errors(namespace: str, labels: Labels) -> list[FieldError]:
    return [*_namespace_errors(namespace), *check_labels(labels, "metadata.labels")]


@lru_cache(maxsize=4096)
def _namespace_errors(namespace: str) -> list[FieldError]:
    return list(dns_label("metadata.namespace", namespace)) if namespace else []


def validate_object(raw: RawObject, features: Features, metadata: bool = True) -> list[FieldError]:
    from moorage.model.validation.kinds import CHECKS

    errors = []
    if metadata:
        given = raw.get("metadata") or {}
        errors += check_name(raw["kind"], given.get("name") or "")
        errors += _namespace_errors(given.get("namespace") or "")
        errors += check_labels(given.get("labels") or {}, "metadata.labels")
    if (check := CHECKS.get(raw["kind"])) and "." not in _qualified(raw):
        errors += check(raw, features)
    return errors


def validate_update(raw: RawObject, old_raw: RawObject, features: Features, subresource: str = "") -> list[FieldError]:
    from moorage.model.validation.updates import check_update

    changes = [] if "." in _qualified(raw) else list(check_update(raw, old_raw, subresource))
    return validate_object(raw, features) + changes


def _qualified(raw: RawObject) -> str:
    return qualified(raw["apiVersion"], raw["kind"])
