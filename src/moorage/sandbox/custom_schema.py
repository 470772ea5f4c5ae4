"""A custom resource against its CRD's openAPIV3Schema: pruning, defaults and validation."""

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import json

from moorage.model.errors import FieldError
from moorage.model.objects import RawObject
from moorage.model.validation.words import required

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_EMBEDDED = ("apiVersion", "kind", "metadata")
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "chars long"),
    list: ("Items", "items"),
    dict: ("Properties", "properties"),
}


def schema_of(name: str, schema: RawObject) -> RawObject | None:
    declared, others = (schema.get("properties") or {}).get(name), schema.get("additionalProperties")
    return declared if declared is not None else others if isinstance(others, dict) else None


def pruned(value: Any, schema: RawObject, path: str, unknown: list[str], defaults: bool) -> Any:
    if isinstance(value, list) and isinstance(items := schema.get("items"), dict):
        return [pruned(item, items, f"{path}[{place}]", unknown, defaults) for place, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    declared = schema.get("properties") or {}
    value = {k: v for k, v in value.items() if v is not None or k not in declared or declared[k].get("nullable")}
    if defaults:
        value = {name: part["default"] for name, part in declared.items() if "default" in part} | value
    keeps_all = schema.get("x-kubernetes-preserve-unknown-fields") or schema.get("additionalProperties") is True
    kept = {}
    for name, part in value.items():
        inner, below = schema_of(name, schema), f"{path}.{name}".lstrip(".")
        if (name in _EMBEDDED and schema.get("x-kubernetes-embedded-resource")) or (inner is None and keeps_all):
            kept[name] = part
        elif inner is None:
            unknown.append(below)
        else:
            kept[name] = pruned(part, inner, below, unknown, defaults)
    return kept


def violations(value: Any, schema: RawObject, path: str = "") -> Iterator[FieldError]:
    if value is None and schema.get("nullable"):
        return
    found = _TYPES.get(type(value), "null")
    wanted = ["integer", "string"] if schema.get("x-kubernetes-int-or-string") else [schema.get("type") or found]
    if found not in wanted and (found, wanted) != ("integer", ["number"]):
        yield _invalid(path, found, f'must be of type {",".join(wanted)}: "{found}"')
        return
    if schema.get("enum") and value not in schema["enum"]:
        supported = ", ".join(_spelled(str(choice)) for choice in schema["enum"])
        message = f"Unsupported value: {_spelled(value)}: supported values: {supported}"
        yield FieldError(path, message, reason="FieldValueNotSupported")
    yield from (_invalid(path, value, complaint) for complaint in _out_of_bounds(value, schema))
    if isinstance(value, list) and isinstance(items := schema.get("items"), dict):
        for place, item in enumerate(value):
            yield from violations(item, items, f"{path}[{place}]")
    elif isinstance(value, dict):
        for name, part in value.items():
            if inner := schema_of(name, schema):
                yield from violations(part, inner, f"{path}.{name}".lstrip("."))
        for name in schema.get("required") or ():
            if name not in value:
                yield required(f"{path}.{name}".lstrip("."))


def _out_of_bounds(value: Any, schema: RawObject) -> Iterator[str]:
    if type(value) in (int, float):
        for bound, word, within in (("minimum", "greater", operator.gt), ("maximum", "less", operator.lt)):
            limit, strict = schema.get(bound), schema.get(f"exclusive{bound.title()}")
            if isinstance(limit, int | float) and not (within(value, limit) or (value == limit and not strict)):
                yield f"should be {word} than {'' if strict else 'or equal to '}{limit:g}"
    elif type(value) in _SIZES:
        (suffix, unit), verb = _SIZES[type(value)], "be" if type(value) is str else "have"
        for prefix, word, beyond in (("min", "least", operator.lt), ("max", "most", operator.gt)):
            if (limit := schema.get(prefix + suffix)) is not None and beyond(len(value), limit):
                yield f"should {verb} at {word} {limit} {unit}"
    if type(value) is str and (pattern := schema.get("pattern")):
        with suppress(re.error):  # Go's syntax has a few forms that Python's lacks
            if not re.search(pattern, value):
                yield f"should match '{pattern}'"


def _invalid(path: str, value: Any, complaint: str) -> FieldError:
    return FieldError(path, f"Invalid value: {_spelled(value)}: {path} in body {complaint}")


def _spelled(value: Any) -> str:
    return json.encode(value).decode()
