"""A ReplicaSet's numbers, read without decoding its template: most of those in a dump are only history."""

from msgspec import Struct, convert, json

from moorage.model.objects import Object, RawObject

REVISION = "deployment.kubernetes.io/revision"
DESIRED = "deployment.kubernetes.io/desired-replicas"


class Counts(Struct, frozen=True, gc=False, rename="camel"):
    observed_generation: int = 0
    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    terminating_replicas: int | None = None
    conditions: list[RawObject] | None = None


class Outline(Struct, gc=False):
    size: int  # spec.replicas
    counts: Counts
    observed: bool  # the counts are of the present spec
    revision: int  # 0 if it has none
    desired: int | None  # its Deployment's replicas when it was last scaled


class _Metadata(Struct, gc=False):
    generation: int | None = None


class _Spec(Struct, gc=False):
    replicas: int | None = None


class _ReplicaSet(Struct, gc=False):
    metadata: _Metadata
    spec: _Spec | None = None
    status: RawObject | None = None


_decode = json.Decoder(_ReplicaSet).decode


def number_in(annotation: str | None) -> int | None:
    return int(annotation) if annotation and annotation.isdecimal() and len(annotation) < 19 else None


def outline_of(obj: Object) -> Outline:
    read = convert(obj.gist, _ReplicaSet) if obj.edits or isinstance(obj.source, dict) else _decode(obj.source)
    stated = {field: value for field, value in (read.status or {}).items() if value is not None}
    counts, noted = convert(stated, Counts), obj.annotations.get
    return Outline(
        1 if read.spec is None or read.spec.replicas is None else read.spec.replicas,
        counts,
        counts.observed_generation >= (read.metadata.generation or 1),
        number_in(noted(REVISION)) or 0,
        number_in(noted(DESIRED)),
    )
