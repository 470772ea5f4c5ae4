"""Request bodies: decoded from JSON, YAML or protobuf, and held to the schema of their kind."""

import re
from typing import Any

from msgspec import DecodeError, json

from moorage.manifests import documents
from moorage.manifests.files import is_too_deep
from moorage.model.errors import FieldError, InputError, Refusal
from moorage.model.objects import RawObject
from moorage.model.schema import Type, type_named, type_of
from moorage.model.schema.fitting import misfits_in
from moorage.sandbox import custom_schema, protobuf
from moorage.sandbox.call import Call
from moorage.sandbox.wire import JSON, LARGEST_BODY, Request, bad_request, too_large

PROTOBUF = "application/vnd.kubernetes.protobuf"
_MEDIA = (JSON, "application/yaml", PROTOBUF)
_STEP = re.compile(r"\[(.*?)\](?=[.\[]|$)|([^.\[]+)", re.DOTALL)
_JSON_NAMES = {bool: "bool", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_GO_NAMES = {"boolean": "bool", "bytes": "[]uint8", "int-or-string": "int32", "number": "float64"}
_QUANTITY = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"


class Misfit(Refusal):
    """The body does not decode as its kind."""

    def __init__(self, api_version: str, kind: str, detail: str) -> None:
        version = api_version.rpartition("/")[2]
        super().__init__(400, "BadRequest", f'{kind} in version "{version}" cannot be handled as a {kind}: {detail}')
        self.detail = detail


def unsupported_media(accepted: tuple[str, ...]) -> Refusal:
    message = f"the body of the request was in an unknown format - accepted media types include: {', '.join(accepted)}"
    return Refusal(415, "UnsupportedMediaType", message)


def decoded(request: Request) -> Any:
    try:
        if request.content_type == PROTOBUF:
            return protobuf.decode(request.body)
        if request.content_type.endswith("yaml"):
            return next(iter(documents(request.body)), None)
        return json.decode(request.body)
    except (DecodeError, UnicodeError, InputError) as error:
        raise bad_request(f"the body cannot be read: {error}") from None


def body_of(call: Call, api_version: str, kind: str) -> RawObject:
    if (call.request.content_type or JSON) not in _MEDIA:
        raise unsupported_media(_MEDIA)
    return fitted(call, decoded(call.request), api_version, kind)


def fitted(call: Call, given: Any, api_version: str, kind: str, partial: bool = False) -> RawObject:
    """As an object of this kind, without the fields that it does not know. A `partial` one gets no defaults."""
    if not isinstance(given, dict):
        raise Misfit(api_version, kind, "the body is not an object")
    data = json.encode(given)
    if len(data) > LARGEST_BODY:
        raise too_large()
    if is_too_deep(data):
        raise RecursionError
    for field, wanted in (("apiVersion", api_version), ("kind", kind)):
        if (given.get(field) or wanted) != wanted:
            word = "API version" if field == "apiVersion" else field
            raise bad_request(f"the {word} in the data ({given[field]}) does not match the expected {word} ({wanted})")
    head = {"apiVersion": api_version, "kind": kind, "metadata": given.get("metadata") or {}}
    unknown: list[str] = []
    minor = call.engine.world.features.minor
    if known := type_of(api_version, kind):
        raw = checked = _pruned(given | head, known, minor, "", unknown)
    else:
        known = type_named("core.v1.Namespace")  # for its metadata
        checked = _pruned(head, known, minor, "", unknown)
        rest = {name: value for name, value in given.items() if name not in head}
        raw = checked | custom_schema.pruned(rest, call.resource.schema, "", unknown, defaults=not partial)
    if errors := misfits_in(checked, known):
        raise Misfit(api_version, kind, _as_go_says(errors[0], checked, known))
    complaints = [f'unknown field "{path}"' for path in unknown]
    strictness = call.option("fieldValidation", "Ignore", "Strict", "Warn")
    if complaints and strictness == "Strict":
        raise Misfit(api_version, kind, f"strict decoding error: {', '.join(complaints)}")
    if strictness != "Ignore":
        call.warnings += complaints
    return raw  # type: ignore[no-any-return]


def _pruned(value: Any, known: Type, minor: int, path: str, unknown: list[str]) -> Any:
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, part in value.items():
        field = known.fields.get(name)
        if field is None or not field.since <= minor <= field.until:
            unknown.append(path + name)
        elif (inner := field.message) is None:
            kept[name] = part
        elif not field.layers:
            kept[name] = _pruned(part, inner, minor, f"{path}{name}.", unknown)
        elif isinstance(part, list):
            kept[name] = [
                _pruned(_or_empty(v), inner, minor, f"{path}{name}[{i}].", unknown) for i, v in enumerate(part)
            ]
        elif isinstance(part, dict):
            kept[name] = {
                k: _pruned(_or_empty(v), inner, minor, f"{path}{name}.{k}.", unknown) for k, v in part.items()
            }
        else:
            kept[name] = part
    return kept


def _or_empty(item: Any) -> Any:
    return {} if item is None else item


def _as_go_says(error: FieldError, value: Any, known: Type) -> str:
    holder, names, wanted, layers = known, [], "", ()  # type: Type, list[str], str, tuple[str, ...]
    try:
        for key, name in _STEP.findall(error.path):
            if name:
                holder = type_named(wanted) if wanted else known
                wanted, layers, value = holder.fields[name].type, holder.fields[name].layers, value[name]
                names.append(name)
            else:
                layers, value = layers[1:], value[int(key) if isinstance(value, list) else key]
    except (LookupError, TypeError, ValueError):  # a key with brackets in it
        return f"{error.path}: {error.message}"
    if wanted == "quantity" and not layers:
        return _QUANTITY
    if wanted.endswith("time"):
        return f"{error.path}: {error.message}"
    holders = "".join("[]" if layer == "list" else "map[string]" for layer in layers)
    place = ".".join([holder.name.rpartition(".")[2], *names])
    spelled = _GO_NAMES.get(wanted, ".".join(wanted.split(".")[-2:]))
    return f"json: cannot unmarshal {_JSON_NAMES[type(value)]} into Go struct field {place} of type {holders}{spelled}"
