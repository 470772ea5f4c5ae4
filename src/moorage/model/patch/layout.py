"""How each place in an object merges: read from the built-in tables, or from a custom resource's schema."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.defaults.stored_form import ZEROS
from moorage.model.objects import RawObject
from moorage.model.schema import Field, Type, type_named, type_of

_KEY_DEFAULTS = {"core.v1.ContainerPort": {"protocol": "TCP"}, "core.v1.ServicePort": {"protocol": "TCP"}}


class Layout(Struct, frozen=True, eq=False):
    declared: Callable[[str], "Layout | None"] = lambda _: None
    inner: "Layout | None" = None  # of a list's items, or a map's values
    keys: tuple[str, ...] = ()
    key_defaults: Mapping[str, Any] = {}
    is_set: bool = False
    atomic: bool = False
    strategy: str = ""
    merge_key: str = ""

    @property
    def item(self) -> "Layout":
        return self.inner or UNKNOWN

    def child(self, name: str) -> "Layout":
        return self.declared(name) or self.item


UNKNOWN = Layout()


def layout_of(raw: RawObject) -> Layout | None:
    """None unless the object is of a built-in kind."""
    known = type_of(str(raw.get("apiVersion")), str(raw.get("kind")))
    return _of_type(known.name) if known else None


@cache
def _of_type(name: str) -> Layout:
    known = type_named(name)
    fields = known.fields
    return Layout(lambda field: _of_field(fields[field]) if field in fields else None, atomic=known.atomic)


@cache
def _of_field(field: Field) -> Layout:
    layout = _of_type(field.type) if field.message else UNKNOWN
    for _ in field.layers:
        layout = Layout(inner=layout)
    return replace(
        layout,
        keys=field.keys,
        key_defaults=_KEY_DEFAULTS.get(field.type, {}),
        is_set=field.is_set,
        atomic=field.atomic or layout.atomic,
        strategy=field.strategy,
        merge_key=field.merge_key,
    )


def blank_like(raw: RawObject) -> RawObject:
    """What an object of this kind holds before anyone has set a field."""
    known = type_of(str(raw.get("apiVersion")), str(raw.get("kind")))
    return {"metadata": {}} | (_blank(known) if known else {})


@cache
def _blank(known: Type) -> RawObject:
    return {
        name: None if field.layers else _blank(field.message) if field.message else ZEROS.get(field.type)
        for name, field in known.fields.items()
        if field.zero == "written"
    }


def custom_layout(schema: RawObject) -> Layout:
    """Of a custom resource with this openAPIV3Schema."""
    root, metadata = _of_schema(schema), _of_type("meta.v1.ObjectMeta")
    return Layout(lambda name: metadata if name == "metadata" else root.declared(name))


def _of_schema(schema: RawObject) -> Layout:
    properties, inner = schema.get("properties") or {}, schema.get("items") or schema.get("additionalProperties")
    inner = inner if isinstance(inner, dict) else {}
    return Layout(
        lambda name: _of_schema(properties[name]) if name in properties else None,
        _of_schema(inner) if inner else None,
        tuple(schema.get("x-kubernetes-list-map-keys") or ()),
        {name: part["default"] for name, part in (inner.get("properties") or {}).items() if "default" in part},
        is_set=schema.get("x-kubernetes-list-type") == "set",
        atomic=schema.get("x-kubernetes-map-type") == "atomic",
    )
