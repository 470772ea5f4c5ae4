"""OpenAPI, as far as clients read it: that the server checks fields, how lists merge, and the types for `explain`."""

from collections.abc import Collection
from functools import lru_cache

from msgspec import json

from moorage.model.objects import RawObject
from moorage.model.schema import Field, Type, type_named, type_of
from moorage.sandbox.catalog import Resource, Resources
from moorage.sandbox.wire import Reply, Request, no_such_path, reply

_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
_EMPTY_V2 = b"\x0a\x032.0\x42\x00"  # swagger: "2.0", and no paths. Clients then leave the field check to the server.
_GVK = "x-kubernetes-group-version-kind"
_PATCHES = ("apply-patch+yaml", "json-patch+json", "merge-patch+json", "strategic-merge-patch+json")
_SCALARS: dict[str, RawObject] = {
    "any": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "bytes": {"type": "string", "format": "byte"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "micro-time": {"type": "string", "format": "date-time"},
    "time": {"type": "string", "format": "date-time"},
}
_NAMED_SCALARS = {
    "int-or-string": "io.k8s.apimachinery.pkg.util.intstr.IntOrString",
    "quantity": "io.k8s.apimachinery.pkg.api.resource.Quantity",
}


def describe(resources: Resources, parts: list[str], request: Request, minor: int) -> Reply:
    if parts == ["v2"]:
        if "protobuf" in request.accept:
            return Reply(_EMPTY_V2, content_type=_V2_PROTOBUF)
        return reply({"swagger": "2.0", "info": {"title": "Kubernetes", "version": ""}, "paths": {}})
    roots = {_root(api_version): served for api_version, served in resources.items()}
    if parts == ["v3"]:
        return reply({"paths": {root: {"serverRelativeURL": f"/openapi/v3/{root}"} for root in roots}})
    root = "/".join(parts[1:])
    if parts[:1] != ["v3"] or root not in roots:
        raise no_such_path()
    return Reply(_document(tuple(roots[root].values()), minor))


def _root(api_version: str) -> str:
    return f"apis/{api_version}" if "/" in api_version else f"api/{api_version}"


@lru_cache(maxsize=64)
def _document(resources: Collection[Resource], minor: int) -> bytes:
    schemas: RawObject = {name: {"oneOf": [{"type": "string"}, {"type": "number"}]} for name in _NAMED_SCALARS.values()}
    paths = {}
    for resource in resources:
        gvk = {"group": resource.group, "version": resource.version, "kind": resource.name}
        if resource.custom is not None:
            name = ".".join([*reversed(resource.group.split(".")), resource.version, resource.name])
            head = {field: {"type": "string"} for field in ("apiVersion", "kind")}
            head["metadata"] = _reference(_define(type_named("meta.v1.ObjectMeta"), schemas, minor))
            schemas[name] = resource.schema | {"properties": (resource.schema.get("properties") or {}) | head}
        elif known := type_of(resource.api_version, resource.name):
            name = _define(known, schemas, minor)
            schemas[name]["description"] = (
                "The sandbox knows the fields, not their texts: https://k8s.io/docs/reference"
            )
        else:
            continue
        schemas[name][_GVK] = [gvk]
        scope = "/namespaces/{namespace}" if resource.namespaced else ""
        paths[f"/{_root(resource.api_version)}{scope}/{resource.plural}/{{name}}"] = _operations(resource, gvk)
    info = {"title": "Kubernetes", "version": "unversioned"}
    return json.encode({"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": schemas}})


def _operations(resource: Resource, gvk: RawObject) -> RawObject:
    options = ("dryRun", "fieldManager", "fieldValidation", "force")
    media = _PATCHES if resource.custom is None else _PATCHES[:-1]
    common = {_GVK: gvk, "responses": {"200": {"description": "OK"}}}
    patch = {
        "parameters": [{"name": option, "in": "query", "schema": {"type": "string"}} for option in options],
        "requestBody": {"content": {f"application/{one}": {"schema": {"type": "object"}} for one in media}},
    }
    return {"get": common, "patch": common | patch}


def _define(known: Type, schemas: RawObject, minor: int) -> str:
    """Put a type, and all that it holds, among the schemas. Returns its name there."""
    name = ("io.k8s.apimachinery.pkg.apis." if known.name.startswith("meta.") else "io.k8s.api.") + known.name
    if name not in schemas:
        fields = {key: field for key, field in known.fields.items() if field.since <= minor <= field.until}
        schemas[name] = {"type": "object", "required": [key for key, field in fields.items() if field.required]}
        schemas[name]["properties"] = {key: _property(field, schemas, minor) for key, field in fields.items()}
    return name


def _property(field: Field, schemas: RawObject, minor: int) -> RawObject:
    named = _define(field.message, schemas, minor) if field.message else _NAMED_SCALARS.get(field.type)
    schema: RawObject = _reference(named) if named else _SCALARS.get(field.type, {"type": field.type})
    for layer in reversed(field.layers):
        as_list = layer == "list"
        schema = {"type": "array", "items": schema} if as_list else {"type": "object", "additionalProperties": schema}
    marks = {"patch-strategy": field.strategy, "patch-merge-key": field.merge_key, "list-map-keys": field.keys}
    marks["list-type"] = "map" if field.keys else "set" if field.is_set else ""
    return schema | {f"x-kubernetes-{mark}": value for mark, value in marks.items() if value}


def _reference(name: str) -> RawObject:
    return {"allOf": [{"$ref": f"#/components/schemas/{name}"}]}
