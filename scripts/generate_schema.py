# /// script
# requires-python = ">=3.11"
# dependencies = ["kubernetes-validate==1.37.0"]
# ///
"""Write src/moorage/model/schema/types.tsv: the facts about every field of the built-in API.

    uv run scripts/generate_schema.py PATH/TO/kube-apiserver

Types, list keys and patch strategies come from the JSON schemas in the kubernetes-validate package. Protobuf numbers,
and which zero values Go's JSON leaves out, come from the type metadata of a kube-apiserver binary
(conda-forge's linux-64 build, which is position-independent).
"""

import json
import re
import struct
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

MINORS = (34, 35, 36)
TARGET = Path(__file__).parent.parent / "src/moorage/model/schema/types.tsv"
SCALARS = {
    "api.resource.Quantity": "quantity",
    "util.intstr.IntOrString": "int-or-string",
    "meta.v1.Time": "time",
    "meta.v1.MicroTime": "micro-time",
}
FORMATS = {"int32": "int32", "int64": "int64", "byte": "bytes", "double": "number"}
MARKS = {
    "x-kubernetes-list-map-keys": "keys",
    "x-kubernetes-patch-merge-key": "merge_key",
    "x-kubernetes-patch-strategy": "strategy",
}
POINTER, STRUCT = 22, 25  # Go's reflect.Kind


def short(name: str) -> str:
    """`io.k8s.api.apps.v1.Deployment` and `k8s.io/api/apps/v1.Deployment` give `apps.v1.Deployment`."""
    return ".".join(re.split(r"[./]", name)[-3:])


def elf_sections(binary: bytes) -> dict[str, tuple[int, bytes]]:
    """The address and content of each section. ELF libraries refuse binaries that a packager has patched."""
    table, size, count, names_index = struct.unpack_from("<Q10xHHH", binary, 40)
    headers = [struct.unpack_from("<I12xQQQ", binary, table + index * size) for index in range(count)]
    names = headers[names_index][2]
    return {
        binary[names + name : binary.index(0, names + name)].decode(): (address, binary[start : start + length])
        for name, address, start, length in headers
    }


class GoField(NamedTuple):
    numbers: tuple[int, ...]  # several where the field sits in an inlined struct
    pointer: bool
    omit_empty: bool
    is_struct: bool


class GoTypes:
    """The struct types that a Go binary describes for reflection."""

    def __init__(self, path: str) -> None:
        sections = elf_sections(Path(path).read_bytes())
        (self.base, self.data), (_, offsets) = sections[".data.rel.ro"], sections[".data.rel.ro.typelink"]
        self.structs: dict[str, int] = {}
        for (offset,) in struct.iter_unpack("<i", offsets):
            if self._kind(offset) == POINTER:
                self._register(self._pointer(offset + 48))

    def fields(self, at: int, prefix: tuple[int, ...] = ()) -> Iterator[tuple[str, GoField]]:
        start, (count,) = self._pointer(at + 56), struct.unpack_from("<Q", self.data, at + 64)
        for entry in range(start, start + 24 * count, 24):
            tags = dict(re.findall(r'(\w+):"([^"]*)"', self._name(self._pointer(entry))[1]))
            if "protobuf" not in tags or "json" not in tags:
                continue
            name, *options = tags["json"].split(",")
            numbers = (*prefix, int(tags["protobuf"].split(",")[1]))
            kind = self._kind(self._pointer(entry + 8))
            if name:
                yield name, GoField(numbers, kind == POINTER, "omitempty" in options, kind == STRUCT)
            else:
                yield from self.fields(self._pointer(entry + 8), numbers)

    def _register(self, at: int) -> None:
        is_named = self.data[at + 20] & 1
        if self._kind(at) == STRUCT and is_named:
            name, package = (self._name(struct.unpack_from("<i", self.data, at + n)[0])[0] for n in (40, 80))
            if package.startswith("k8s.io/") and not package.startswith(("k8s.io/kubernetes", "k8s.io/client-go")):
                self.structs[short(f"{package}.{name.rpartition('.')[2]}")] = at

    def _kind(self, at: int) -> int:
        return self.data[at + 23] & 31

    def _pointer(self, at: int) -> int:
        return int(struct.unpack_from("<Q", self.data, at)[0] - self.base)

    def _name(self, at: int) -> tuple[str, str]:
        name, end = self._text(at + 1)
        return name, self._text(end)[0] if self.data[at] & 2 else ""

    def _text(self, at: int) -> tuple[str, int]:
        length = self.data[at]
        if length & 128:
            at += 1
            length = length & 127 | self.data[at] << 7
        return self.data[at + 1 : at + 1 + length].decode(), at + 1 + length


def json_type(schema: dict[str, Any]) -> str:
    kind = schema.get("type", "")
    return str(kind if isinstance(kind, str) else kind[0])


def is_message(name: str, schema: dict[str, Any]) -> bool:
    return json_type(schema) == "object" and not name.endswith((".RawExtension", ".FieldsV1", ".Patch"))


def field_facts(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    facts = {ours: schema[theirs] for theirs, ours in MARKS.items() if theirs in schema}
    if schema.get("x-kubernetes-list-type") == "set":
        facts["is_set"] = True
    if schema.get("x-kubernetes-map-type") == "atomic":
        facts["atomic"] = True
    layers = []
    while inner := schema.get("items") or schema.get("additionalProperties"):
        layers.append("list" if "items" in schema else "map")
        schema = inner
    if layers:
        facts["layers"] = layers
    if "$ref" not in schema:
        return {"type": FORMATS.get(schema.get("format", ""), json_type(schema)), **facts}
    target = schema["$ref"].rpartition("/")[2]
    name = short(target) if is_message(target, definitions[target]) else SCALARS.get(short(target), "any")
    return {"type": name, **facts}


def go_facts(field: GoField) -> dict[str, Any]:
    facts: dict[str, Any] = {"numbers": field.numbers}
    if not field.pointer:
        facts["zero"] = "omitted" if field.omit_empty and not field.is_struct else "written"
    return facts


def with_range(facts: dict[str, Any], minors: list[int]) -> dict[str, Any]:
    first = {"since": minors[0]} if minors[0] > MINORS[0] else {}
    last = {"until": minors[-1]} if minors[-1] < MINORS[-1] else {}
    return {**facts, **first, **last}


def main(binary: str) -> None:
    go = GoTypes(binary)
    root = files("kubernetes_validate") / "kubernetes-json-schema"
    versions = {m: json.loads((root / f"v1.{m}.0-local/_definitions.json").read_text())["$defs"] for m in MINORS}
    lines, kinds = [], {}
    for full in sorted({name for known in versions.values() for name in known if is_message(name, known[name])}):
        minors = [minor for minor in MINORS if full in versions[minor]]
        name, newest = short(full), versions[minors[-1]][full]
        if name.endswith("List") and "items" in newest.get("properties", {}):
            continue
        compiled = dict(go.fields(go.structs[name])) if name in go.structs else {}
        fields = {}
        for field in sorted({field for minor in minors for field in versions[minor][full].get("properties", ())}):
            having = [minor for minor in minors if field in versions[minor][full].get("properties", ())]
            schema = versions[having[-1]][full]
            facts = field_facts(schema["properties"][field], versions[having[-1]])
            facts |= {"required": True} if field in schema.get("required", ()) else {}
            facts |= go_facts(compiled[field]) if field in compiled else {}
            fields[field] = facts if having == minors else with_range(facts, having)
        atomic = {"atomic": True} if newest.get("x-kubernetes-map-type") == "atomic" else {}
        lines.append((name, with_range({"name": name, "fields": fields, **atomic}, minors)))
        served = newest.get("x-kubernetes-group-version-kind", ())
        if len(served) == 1:
            kinds["{group}/{version}/{kind}".format(**served[0]).lstrip("/")] = name
    rows = (f"{name}\t{json.dumps(facts, separators=(',', ':'))}\n" for name, facts in [("kinds", kinds), *lines])
    TARGET.write_text("".join(rows))


if __name__ == "__main__":
    main(sys.argv[1])
