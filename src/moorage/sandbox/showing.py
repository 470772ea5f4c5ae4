"""Stored objects in the form that a client asks for: whole, as metadata alone, or as a table."""

from collections.abc import Generator, Iterable

from msgspec import json

from moorage.model.dotted import with_value
from moorage.model.objects import Object, RawObject
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import Resource
from moorage.sandbox.conversion import converted
from moorage.sandbox.tables import PARTIAL, table
from moorage.sandbox.wire import Reply, Stream

_OPENING = b'{"metadata":{'
_PIECE = 100  # objects


def served(obj: Object, resource: Resource, version: int | None = None) -> RawObject:
    raw = obj.copy()
    raw["metadata"]["resourceVersion"] = str(obj.version if version is None else version)
    if raw["metadata"]["resourceVersion"] == "0":  # a dry run
        del raw["metadata"]["resourceVersion"]
    return converted(raw, resource.api_version)


def _after_opening(obj: Object) -> bytes:
    """Its JSON from the first field of its metadata on. The store may give it another version, so that is left out."""
    raw = with_value(obj.copy(), "metadata.resourceVersion", None)
    return json.encode({"metadata": None} | raw)[len(_OPENING) :]


def _encoded(obj: Object, version: int) -> bytes:
    return b'%s"resourceVersion":"%d",%s' % (_OPENING, version, obj.view(_after_opening))


def _is_verbatim(call: Call, objects: Iterable[Object]) -> bool:
    api_version = call.resource.api_version
    return not call.request.form and all(obj.api_version == api_version for obj in objects)


def show(call: Call, obj: Object, version: int) -> bytes:
    if version and _is_verbatim(call, (obj,)):
        return _encoded(obj, version)
    return show_raw(call, served(obj, call.resource, version))


def show_raw(call: Call, raw: RawObject) -> bytes:
    if call.request.form == "Table":
        listed = {"resourceVersion": raw["metadata"].get("resourceVersion", "")}
        return json.encode(table(call.resource, [raw], listed, call.request, call.engine.now))
    return json.encode(PARTIAL | {"metadata": raw["metadata"]} if call.request.form else raw)


def show_list(call: Call, objects: list[Object], metadata: RawObject) -> Reply:
    if not _is_verbatim(call, objects):
        return show_raw_list(call, (served(obj, call.resource) for obj in objects), metadata)
    pieces = _pieces(_head(call.resource, metadata), objects)
    return Reply(Stream(pieces) if len(objects) > _PIECE else b"".join(pieces))


def _pieces(head: RawObject, objects: list[Object]) -> Generator[bytes, None, None]:
    """In one piece, a long list would take fresh memory for each of the copies on its way to the socket."""
    yield json.encode(head)[:-1] + b',"items":['
    for start in range(0, len(objects), _PIECE):
        yield b"," * bool(start) + b",".join([_encoded(obj, obj.version) for obj in objects[start : start + _PIECE]])
    yield b"]}"


def show_raw_list(call: Call, raws: Iterable[RawObject], metadata: RawObject) -> Reply:
    if call.request.form == "Table":
        return Reply(json.encode(table(call.resource, raws, metadata, call.request, call.engine.now)))
    head = _head(call.resource, metadata)
    if call.request.form:
        head |= PARTIAL | {"kind": "PartialObjectMetadataList"}
        raws = (PARTIAL | {"metadata": raw["metadata"]} for raw in raws)
    return Reply(json.encode(head | {"items": list(raws)}))


def _head(resource: Resource, metadata: RawObject) -> RawObject:
    return {"kind": f"{resource.name}List", "apiVersion": resource.api_version, "metadata": metadata}
