"""Whether JSON data has the fields and types of a schema, as strict decoding in the API server asks."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, TypeAlias

from msgspec import json

from moorage.model.errors import FieldError
from moorage.model.quantity import quantity
from moorage.model.schema import Field, Type, type_named

# None if the value fits; else errors whose paths are relative to it. Paths are spelled only for what fails.
_Check: TypeAlias = Callable[[Any], list[FieldError] | None]
_NAMES = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "a map"}
_PRIVATE = re.compile(r"\b(env|args|command|data|stringData)\b")  # their values may be secret, and logs are not
_BYTE_UNIT = re.compile(r"([\d.]+) ?([kmgtp])(i?)(b?)", re.IGNORECASE)


def misfits_in(value: Any, schema: Type) -> list[FieldError]:
    return [_told(error) for error in _message(schema.name)(value) or ()]


def _told(error: FieldError) -> FieldError:
    path = error.path.lstrip(".")
    if error.reason == "TypeInvalid" and _PRIVATE.search(path):
        return FieldError(path, error.message.partition(" (")[0], error.fix.partition(":")[0], error.reason)
    return FieldError(path, error.message, error.fix, error.reason)


def _below(step: str, errors: list[FieldError]) -> list[FieldError]:
    return [FieldError(step + error.path, error.message, error.fix, error.reason) for error in errors]


def _wrong(value: Any, wanted: str, fix: str) -> list[FieldError]:
    shown = "" if isinstance(value, dict | list) else f" ({json.encode(value).decode()[:60]})"
    return [FieldError("", f"it must be {wanted}, and is {_NAMES[type(value)]}{shown}", fix, "TypeInvalid")]


@cache
def _message(name: str) -> _Check:
    fields = type_named(name).fields
    texts = {key for key, field in fields.items() if field.type == "string" and not field.layers}
    checks: dict[str, _Check] = {}

    def check(value: Any) -> list[FieldError] | None:
        if type(value) is not dict:
            return _wrong(value, "a map", "remove the dash before it" if type(value) is list else "give its fields")
        errors: list[FieldError] | None = None
        for key, item in value.items():
            if type(item) is str and key in texts:
                continue
            if key not in checks:
                if key not in fields:
                    errors = [*(errors or ()), _unknown(key, fields)]
                    continue
                checks[key] = _field(fields[key], fields[key].layers)
            if item is not None and (found := checks[key](item)):
                errors = (errors or []) + _below(f".{key}", found)
        return errors

    return check


def _unknown(key: str, fields: dict[str, Field]) -> FieldError:
    from difflib import get_close_matches

    lowered = {name.lower(): name for name in fields}
    close = [lowered[name] for name in get_close_matches(key.lower(), lowered, 1, 0.75)]
    inside = [name for name, field in fields.items() if field.message and key in field.message.fields]
    fix = f"write {close[0]}" if close else f"move it into {inside[0]}" if inside else "remove it, or check its indent"
    return FieldError(f".{key}", f'unknown field "{key}"', fix, "UnknownField")


def _field(field: Field, layers: tuple[str, ...]) -> _Check:
    if not layers:
        return _message(field.type) if "." in field.type else _SCALARS.get(field.type, _anything)
    inner, is_list = _field(field, layers[1:]), layers[0] == "list"

    def check(value: Any) -> list[FieldError] | None:
        if type(value) is not (list if is_list else dict):
            if is_list:
                return _wrong(value, "a list", "put a dash before each item")
            return _wrong(value, "a map", "write each entry as key: value, without a dash")
        errors: list[FieldError] | None = None
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            if item is not None and (found := inner(item)):
                errors = (errors or []) + _below(f"[{key}]", found)
        return errors

    return check


def _anything(_: Any) -> None:
    return None


def _text(value: Any) -> list[FieldError] | None:
    if type(value) is str:
        return None
    quoted = f'put it in quotes: "{json.encode(value).decode()}"'
    return _wrong(value, "text", "give one value" if isinstance(value, dict | list) else quoted)


def _boolean(value: Any) -> list[FieldError] | None:
    return None if type(value) is bool else _wrong(value, "true or false", "write true or false, without quotes")


def _integer(bits: int) -> _Check:
    def check(value: Any) -> list[FieldError] | None:
        if type(value) is int and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            return None
        return _wrong(value, f"a whole number of {bits} bits", "write a whole number, without quotes")

    return check


def _quantity(value: Any) -> list[FieldError] | None:
    if type(value) not in (str, int, float):
        return _wrong(value, "a quantity", "write it as 500m, 2 or 512Mi")
    try:
        quantity(value)
    except ValueError:
        found = _BYTE_UNIT.fullmatch(str(value))
        fix = f"write {found[1]}{found[2].upper()}i" if found else "write it as 500m, 2 or 512Mi"
        return [FieldError("", f'"{str(value)[:60]}" is not a quantity', fix, "TypeInvalid")]
    return None


def _time(value: Any) -> list[FieldError] | None:
    try:
        if datetime.fromisoformat(value).tzinfo and "T" in value:
            return None
    except (TypeError, ValueError):
        pass
    return _wrong(value, "a time", "write it as 2026-01-31T12:00:00Z")


_INT32 = _integer(32)
_SCALARS: dict[str, _Check] = {
    "string": _text,
    "bytes": _text,
    "boolean": _boolean,
    "int32": _INT32,
    "int64": _integer(64),
    "quantity": _quantity,
    "int-or-string": lambda value: None if type(value) is str else _INT32(value),
    "time": _time,
    "micro-time": _time,
}
