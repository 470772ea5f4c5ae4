"""An API object: its metadata parsed once, and the raw form, which is decoded only when someone reads it.

Objects never change. Most edits go through the raw form: `revised(obj, changed_copy)`. The few that happen to every
pod use `edited`, which sets the typed fields at once and replays the raw edit if the raw form is ever asked for.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, Self, TypeAlias, TypedDict, TypeVar

from msgspec import Raw, Struct, json

from moorage.model.errors import Origin
from moorage.model.timestamps import timestamp

T = TypeVar("T")
RawObject: TypeAlias = dict[str, Any]
Key: TypeAlias = tuple[str, str, str]  # kind, namespace ("" if cluster-scoped), name
Edit: TypeAlias = tuple[Any, ...]  # a function that changes a raw object in place, then its further arguments

INTERNAL_GROUP = "internal.moorage"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_decode = json.Decoder().decode
_decode_strings = json.Decoder(dict[str, str | None] | None).decode


class Labels(dict[str, str]):
    """A label set. Equal sets are mostly one object, so caches hash it by identity; a twin only costs a miss."""

    __slots__ = ()
    __hash__ = object.__hash__  # type: ignore[assignment]


@lru_cache(maxsize=16384)
def labels_of(data: bytes) -> Labels:
    given = _decode_strings(data or b"null") or {}
    return Labels({key: value or "" for key, value in given.items()} if None in given.values() else given)  # type: ignore[arg-type]


class Owner(Struct, frozen=True, gc=False, rename="camel"):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class Object(Struct, eq=False, gc=False):
    key: Key
    kind: str  # qualified, see `kinds`
    namespace: str
    name: str
    api_version: str
    uid: str
    labels: Labels
    annotation_data: bytes | Raw
    owners: tuple[Owner, ...]
    finalizers: tuple[str, ...]
    created: float | None  # with a uid, the sign that an API server has stored it
    deleted: float | None  # metadata.deletionTimestamp
    origin: Origin | None
    source: bytes | Raw | RawObject
    edits: tuple[Edit, ...]
    version: int  # the store's revision at the write; the raw form's resourceVersion is whatever came with it
    cache: dict[Hashable, Any] | None

    def __repr__(self) -> str:
        return f"<{self.title}>"

    @property
    def title(self) -> str:
        return f"{self.kind} {self.path}"

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def raw(self) -> RawObject:
        """The whole object. It is shared: read it, and change only a `copy()`."""
        if self.edits or not isinstance(self.source, dict):
            raw = self.copy()
            if self.cache and (gist := self.cache.pop(_gist_of, None)):  # its readers hold these very parts
                raw |= {part: gist[part] for part in ("spec", "status") if part in gist}
            self.source, self.edits = raw, ()
        return self.source

    def copy(self) -> RawObject:
        """A private raw form, of which the object keeps nothing."""
        source = self.source
        raw: RawObject = clone(source) if isinstance(source, dict) else _decode(source)
        for edit, *arguments in self.edits:
            edit(raw, *arguments)
        return raw

    @property
    def gist(self) -> RawObject:
        """At least its spec, status and generation. Most of a dumped object is managed fields, which stay undecoded."""
        if type(self.source) is dict or (self.edits and not (self.cache and _gist_of in self.cache)):
            return self.raw if self.edits else self.source  # type: ignore[return-value]
        return self.view(_gist_of)

    @property
    def spec(self) -> RawObject:
        return self.gist.get("spec") or {}

    @property
    def status(self) -> RawObject:
        return self.gist.get("status") or {}

    @property
    def generation(self) -> int:
        return self.gist["metadata"].get("generation") or 1

    @property
    def annotations(self) -> Mapping[str, str]:
        return labels_of(bytes(self.annotation_data))

    @property
    def controller(self) -> Owner | None:
        for owner in self.owners:
            if owner.controller:
                return owner
        return None

    def view(self, parse: Callable[[Self], T]) -> T:
        """`parse(self)`, computed once. The result must not hold the object: nothing collects such a cycle."""
        if self.cache is None:
            self.cache = {}
        if parse not in self.cache:
            self.cache[parse] = parse(self)
        found: T = self.cache[parse]
        return found

    def knowing(self, parse: Callable[[Self], T], value: T) -> Self:
        """Spare an object that was just made a `view` whose value its maker has at hand."""
        self.cache = {**self.cache, parse: value} if self.cache else {parse: value}
        return self

    def edited(self, edit: Edit, **fields: Any) -> Self:
        """With these typed fields, and `edit` to bring the raw form in line with them."""
        twin: Self = self.__copy__()  # type: ignore[attr-defined]
        twin.edits += (edit,)
        twin.version, twin.cache = 0, None
        for name in fields:
            setattr(twin, name, fields[name])
        return twin

    def stamped(self, name: str, uid: str, now: float) -> Self:
        """With the identity that the API server gives at creation."""
        key = self.key if name == self.name else (self.kind, self.namespace, name)
        twin = self.edited((_stamp, key, uid, now))
        if type(self) is Object and type(self.source) is dict and not self.edits:  # this spares a deep copy
            twin.source, twin.edits = self.source | {"metadata": dict(self.source.get("metadata") or {})}, ()
            _stamp(twin.source, key, uid, now)
        twin.key, twin.name, twin.uid, twin.created = key, name, uid, now
        return twin

    def restated(self, status: RawObject) -> Self:
        """With this status, which no typed field may depend on. Its gist shares all other parts with this one's."""
        gist, twin = self.gist | {"status": status}, self.edited((_set_status, status))
        if type(self.source) is dict:
            twin.source, twin.edits = gist, ()
            return twin
        twin.edits = twin.edits[-1:]  # any before it were statuses too, or it would have been decoded
        return twin.knowing(_gist_of, gist)

    def marked_deleted(self, deadline: float, grace: int, finalizers: tuple[str, ...]) -> Self:
        return self.edited((_mark_deleted, deadline, grace, finalizers), deleted=deadline, finalizers=finalizers)

    def reference(self) -> RawObject:
        """An ownerReferences entry that names this object as the controller."""
        kind = self.kind.partition(".")[0]
        flags = {"controller": True, "blockOwnerDeletion": True}
        return {"apiVersion": self.api_version, "kind": kind, "name": self.name, "uid": self.uid, **flags}


class _Generation(TypedDict, total=False):
    generation: Any


class _Gist(TypedDict, total=False):
    metadata: _Generation | None
    spec: Any
    status: Any


_decode_gist: Any = json.Decoder(_Gist).decode


def _gist_of(obj: Object) -> RawObject:
    gist: RawObject = _decode_gist(obj.source)
    return gist


def clone(value: T) -> T:
    """A deep copy of JSON data."""
    copied: T = _decode(json.encode(value))
    return copied


def _stamp(raw: RawObject, key: Key, uid: str, now: float) -> None:
    metadata = raw["metadata"] = raw.get("metadata") or {}
    metadata.update(name=key[2], uid=uid, creationTimestamp=timestamp(now))
    if key[1]:
        metadata["namespace"] = key[1]
    if "spec" in raw and key[0] not in _WITHOUT_GENERATION and not metadata.get("generation"):
        metadata["generation"] = 1


_WITHOUT_GENERATION = frozenset(
    ("Lease", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "ResourceQuota", "Service")
)


def _set_status(raw: RawObject, status: RawObject) -> None:
    raw["status"] = clone(status)


def _mark_deleted(raw: RawObject, deadline: float, grace: int, finalizers: tuple[str, ...]) -> None:
    metadata = raw["metadata"]
    metadata.update(deletionTimestamp=timestamp(deadline), deletionGracePeriodSeconds=grace)
    if finalizers:
        metadata["finalizers"] = list(finalizers)
    else:
        metadata.pop("finalizers", None)
    if "generation" in metadata:
        metadata["generation"] += 1


def set_condition(raw: RawObject, condition: RawObject, now: float) -> None:
    """Put a condition into a private raw object. Its transition time moves only if its status does."""
    status = raw["status"] = raw.get("status") or {}
    conditions = status["conditions"] = list(status.get("conditions") or ())
    new = {"lastTransitionTime": timestamp(now), **condition}
    for index, old in enumerate(conditions):
        if old.get("type") == new["type"]:
            if old.get("status") == new["status"] and old.get("lastTransitionTime"):
                new["lastTransitionTime"] = old["lastTransitionTime"]
            conditions[index] = new
            return
    conditions.append(new)


def condition_of(status: RawObject, kind: str) -> RawObject | None:
    return next((condition for condition in status.get("conditions") or () if condition.get("type") == kind), None)
