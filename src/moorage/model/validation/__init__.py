"""What the API server refuses, in its words."""

from collections.abc import Mapping

from msgspec import Struct

from moorage.model.defaults import default_pod_spec
from moorage.model.errors import FieldError
from moorage.model.objects import Object, RawObject
from moorage.model.shape import Shape
from moorage.model.versions import Features


class Prepared(Struct, gc=False):
    spec: RawObject
    errors: list[FieldError]


def prepared(shape: Shape, labels: Mapping[str, str], features: Features) -> Prepared:
    spec = default_pod_spec(shape.spec, labels, features)
    return Prepared(spec, validate_pod_spec(spec, features))


def validate_pod_spec(spec: RawObject, features: Features, path: str = "spec") -> list[FieldError]:
    return [] if spec.get("containers") else [FieldError(f"{path}.containers", "Required value")]


def validate_metadata(obj: Object) -> list[FieldError]:
    return [] if obj.name else [FieldError("metadata.name", "Required value: name or generateName is required")]


def validate_object(raw: RawObject, features: Features) -> list[FieldError]:
    return validate_pod_spec(raw.get("spec") or {}, features) if raw["kind"] == "Pod" else []


def validate_update(raw: RawObject, old_raw: RawObject, features: Features) -> list[FieldError]:
    return validate_object(raw, features)
