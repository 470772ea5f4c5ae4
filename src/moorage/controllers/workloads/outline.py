"""A ReplicaSet's numbers, read without decoding its template: most of those in a dump are only history."""

from msgspec import Struct, convert, json

from moorage.model.objects import Object, RawObject


class _Metadata(Struct, gc=False):
    generation: int | None = None


class _Spec(Struct, gc=False):
    replicas: int | None = None


class Counts(Struct, gc=False, rename="camel"):
    observed_generation: int = 0
    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    terminating_replicas: int | None = None
    conditions: list[RawObject] | None = None


class Outline(Struct, gc=False):
    metadata: _Metadata
    spec: _Spec | None = None
    status: Counts | None = None

    @property
    def wanted(self) -> int:
        return 1 if self.spec is None or self.spec.replicas is None else self.spec.replicas

    @property
    def counts(self) -> Counts:
        return self.status or _NO_COUNTS

    @property
    def observed(self) -> bool:
        return self.counts.observed_generation >= (self.metadata.generation or 1)


_NO_COUNTS = Counts()
_decode = json.Decoder(Outline).decode


def _read(obj: Object) -> Outline:
    return convert(obj.raw, Outline) if obj.edits or isinstance(obj.source, dict) else _decode(obj.source)


def outline(replica_set: Object) -> Outline:
    return replica_set.view(_read)
