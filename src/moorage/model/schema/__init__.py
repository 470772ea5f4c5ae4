"""The fields of every built-in kind, as one union over the supported Kubernetes versions.

    pod = type_of("v1", "Pod")                  # None for a kind or version that is not built in
    spec = pod.fields["spec"].message           # the Type of a nested object; None for a scalar
    spec.fields["containers"]                   # Field(type="core.v1.Container", layers=("list",), keys=("name",)...)
    type_named("core.v1.PodSpec") is spec

`scripts/generate_schema.py` writes the table. A type is decoded when it is first asked for.
"""

from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct, json


class Field(Struct, frozen=True, gc=False):
    # A Type's name, or: string, boolean, int32, int64, number, bytes, quantity, int-or-string, time, micro-time, any.
    type: str
    layers: tuple[Literal["list", "map"], ...] = ()  # what holds the values, outermost first
    required: bool = False
    # Server-side apply: a list merges by `keys` or as a set, and is otherwise replaced; an atomic map is replaced.
    keys: tuple[str, ...] = ()
    is_set: bool = False
    atomic: bool = False
    # Strategic merge patch.
    strategy: str = ""  # merge, retainKeys or replace, joined by commas
    merge_key: str = ""
    # What Go's JSON does with an unset value. Empty for a pointer, whose zero is a value like any other.
    zero: Literal["", "omitted", "written"] = ""
    numbers: tuple[int, ...] = ()  # the protobuf field number, after those of the inlined messages around it
    since: int = 0  # the Kubernetes minor versions that have the field
    until: int = 1000

    @property
    def message(self) -> "Type | None":
        return type_named(self.type) if "." in self.type else None


class Type(Struct, frozen=True, eq=False):
    name: str
    fields: dict[str, Field]
    atomic: bool = False
    since: int = 0
    until: int = 1000


@cache
def type_named(name: str) -> Type:
    return json.decode(_rows()[name.encode()], type=Type)


def type_of(api_version: str, kind: str) -> Type | None:
    name = _type_names().get(f"{api_version}/{kind}")
    return type_named(name) if name else None


def api_versions(kind: str) -> list[str]:
    """Every apiVersion that has a kind of this bare name."""
    return [version for version, _, name in (key.rpartition("/") for key in _type_names()) if name == kind]


@cache
def _type_names() -> dict[str, str]:
    return json.decode(_rows()[b"kinds"], type=dict[str, str])


@cache
def _rows() -> dict[bytes, bytes]:
    lines = Path(__file__).with_name("types.tsv").read_bytes().splitlines()
    return {name: facts for name, _, facts in (line.partition(b"\t") for line in lines)}
