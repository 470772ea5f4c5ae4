"""Request bodies in Kubernetes' protobuf form, read into the JSON form by the schema's field numbers."""

import struct
from base64 import b64encode
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from msgspec import DecodeError, json

from moorage.model.objects import RawObject
from moorage.model.schema import Field, Type, type_named, type_of
from moorage.sandbox.wire import bad_request

_MAGIC = b"k8s\x00"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIXED_SIZES = {1: 8, 5: 4}
_SCHEMA = "apiextensions.v1.JSONSchemaProps"
_Numbering = dict[int, "tuple[str, Field] | _Numbering"]


def decode(body: bytes) -> RawObject:
    try:
        if not body.startswith(_MAGIC):
            raise ValueError("it lacks the prefix k8s")
        envelope = dict(_entries(body[len(_MAGIC) :]))
        names = dict(_entries(envelope.get(1, b"")))
        api_version, kind = names.get(1, b"").decode(), names.get(2, b"").decode()
        known = type_named("meta.v1.DeleteOptions") if kind == "DeleteOptions" else type_of(api_version, kind)
        if known is None:
            raise ValueError(f'no kind "{kind}" is registered for version "{api_version}"')
        return {"apiVersion": api_version, "kind": kind} | _message(envelope.get(2, b""), _numbering(known))
    except (ValueError, IndexError, TypeError, AttributeError, OverflowError, DecodeError, struct.error) as error:
        # A value of the wrong wire type shows as one of these.
        raise bad_request(f"the protobuf body cannot be read: {error}") from None


def _entries(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number with its value: an integer for a varint, else bytes."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        wire = tag & 7
        if wire == 0:
            value, at = _varint(data, at)
            yield tag >> 3, value
            continue
        size, at = _varint(data, at) if wire == 2 else (_FIXED_SIZES.get(wire, -1), at)
        if not 0 <= size <= len(data) - at:
            raise ValueError("a field is cut short")
        yield tag >> 3, data[at : at + size]
        at += size


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        byte = data[start + place]
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value - (value >> 63 << 64), start + place + 1
    raise ValueError("a number is too long")


@cache
def _numbering(known: Type) -> _Numbering:
    root: _Numbering = {}
    for name, field in known.fields.items():
        level: Any = root
        for number in field.numbers[:-1]:
            level = level.setdefault(number, {})
        if field.numbers:
            level[field.numbers[-1]] = name, field
    return root


def _message(data: bytes, numbering: _Numbering) -> RawObject:
    raw: RawObject = {}
    for number, value in _entries(data):
        known = numbering.get(number)
        if known is None:
            if value:
                raise ValueError(f"field number {number} is newer than the sandbox's tables: send JSON instead")
        elif isinstance(known, dict):
            raw |= _message(value, known)
        elif known[1].layers[:1] == ("list",):
            raw.setdefault(known[0], []).append(_value(value, *known))
        elif known[1].layers:
            entry = dict(_entries(value))
            held = entry.get(2, b"")
            nested = len(known[1].layers) > 1
            decoded = [_value(item, *known) for _, item in _entries(held)] if nested else _value(held, *known)
            raw.setdefault(known[0], {})[entry.get(1, b"").decode()] = decoded
        elif (decoded := _value(value, *known)) or (decoded is not None and known[1].zero != "omitted"):
            raw[known[0]] = decoded
    return raw


def _value(value: Any, name: str, field: Field) -> Any:
    if known := field.message:
        return _message(value, _numbering(known))
    match field.type:
        case "string":
            return value.decode()
        case "bytes":
            return b64encode(value).decode()
        case "boolean":
            return value > 0
        case "int32" | "int64":
            return value + 0
        case "number":
            return struct.unpack("<d", value)[0]
    parts = dict(_entries(value))
    match field.type:
        case "quantity":
            return parts.get(1, b"0").decode()
        case "int-or-string":
            return parts.get(3, b"").decode() if parts.get(1) else parts.get(2, 0) + 0
        case "time" | "micro-time":
            moment = _EPOCH + timedelta(seconds=parts.get(1, 0), microseconds=parts.get(2, 0) // 1000)
            spelling = "%Y-%m-%dT%H:%M:%SZ" if field.type == "time" else "%Y-%m-%dT%H:%M:%S.%fZ"
            return moment.strftime(spelling) if parts else None
    # What is left is embedded JSON, but for the places where a CRD's schema holds a schema or something else.
    if name == "items":
        return _message(parts.get(1, b""), _numbering(type_named(_SCHEMA)))
    if name in ("additionalProperties", "additionalItems"):
        return _message(parts[2], _numbering(type_named(_SCHEMA))) if 2 in parts else bool(parts.get(1))
    return json.decode(parts.get(1) or b"null")
