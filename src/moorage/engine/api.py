"""The API server's side of a write: names, admission, generations, graceful deletion and finalizers."""

import re
from collections.abc import Iterable
from zlib import crc32

from moorage.admission import Admission, Admitted
from moorage.model.decoding import revised
from moorage.model.errors import Refusal
from moorage.model.kinds import describe, not_found
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.store import World

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_LONGEST_PREFIX = 58
_SERVER_OWNED = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation")
CASCADE_FINALIZERS = {"Orphan": "orphan", "Foreground": "foregroundDeletion"}


class Api:
    def __init__(self, world: World, seed: int) -> None:
        self.world = world
        self.admission = Admission(world)
        self.seed = seed
        self.serial = 0  # with the seed, the source of every uid and generated name
        self._uid_prefix = f"{seed & 0xFFFFFFFF:08x}-{seed >> 32 & 0xFFFF:04x}-4000-8000-"

    def skip_uids(self, objects: Iterable[Object]) -> None:
        """The sources may be our own output, whose uids must not be given out again."""
        ours = [obj.uid for obj in objects if obj.uid and obj.uid.startswith(self._uid_prefix)]
        serials = (uid.removeprefix(self._uid_prefix) for uid in ours)
        self.serial = max([self.serial, *(int(one, 16) for one in serials if re.fullmatch("0[0-9a-f]{11}", one))])

    def identified(self, obj: Object, prefix: str = "") -> Object:
        """With a name, a uid and a creation time. It keeps those that it has."""
        self.serial += 1
        name = obj.name or self._fresh_name(obj, prefix or (obj.raw.get("metadata") or {}).get("generateName") or "")
        uid = obj.uid or f"{self._uid_prefix}{self.serial:012x}"
        return obj.stamped(name, uid, self.world.now if obj.created is None else obj.created)

    def _fresh_name(self, obj: Object, prefix: str) -> str:
        while prefix:
            number = crc32(b"%d" % (self.seed + self.serial))
            suffix = "".join([_NAME_LETTERS[number // unit % 27] for unit in (1, 27, 27**2, 27**3, 27**4)])
            name = prefix[:_LONGEST_PREFIX] + suffix
            if self.world.store.find(obj.kind, name, obj.namespace) is None:
                return name
            self.serial += 1
        return ""

    def create(self, obj: Object, user: str, dry_run: bool = False) -> Admitted:
        """Admit and store an object that is `identified`."""
        admitted = self.admission.admit(obj, None, user)
        if self.world.store.get(obj.key) is not None:
            raise Refusal(409, "AlreadyExists", f'{describe(obj.kind).resource} "{obj.name}" already exists')
        return admitted if dry_run else self._commit(admitted)

    def update(self, obj: Object, user: str, dry_run: bool = False, subresource: str = "") -> Admitted:
        """Admit and store a new spec and metadata. The status, and what only the server sets, stay."""
        old = self.world.store.get(obj.key)
        if old is None:
            raise not_found(obj.kind, obj.name)
        kept = {field: value for field, value in old.raw["metadata"].items() if field in _SERVER_OWNED}
        given = {field: value for field, value in obj.raw["metadata"].items() if field not in _SERVER_OWNED}
        raw = obj.raw | {"metadata": given | kept}
        if "status" in old.raw and "." not in obj.kind:  # a custom kind's status may be an ordinary field
            raw["status"] = old.raw["status"]
        admitted = self.admission.admit(revised(obj, raw), old, user, subresource)
        raw = admitted.obj.raw
        if raw == old.raw:
            admitted.obj = old
            return admitted
        if "generation" in kept and _intent(raw) != _intent(old.raw):
            admitted.obj = revised(obj, raw | {"metadata": raw["metadata"] | {"generation": old.generation + 1}})
        return admitted if dry_run else self._commit(admitted)

    def _commit(self, admitted: Admitted) -> Admitted:
        admitted.obj = self.write(admitted.obj)
        return admitted

    def write(self, obj: Object) -> Object:
        """Store as it is, or remove it if this lifts the last finalizer of a deleted object."""
        store = self.world.store
        if obj.deleted is not None and not obj.finalizers:
            old = store.get(obj.key)
            lifted = old is not None and (old.finalizers or obj.kind == "Namespace")
            if lifted and not _lingers(obj, obj.raw["metadata"].get("deletionGracePeriodSeconds") or 0):
                store.remove(obj.key)
                return obj
        return store.put(obj)

    def delete(self, obj: Object, grace: int | None, propagation: str) -> Object:
        """Remove the stored `obj`, or mark it if it has a grace period or finalizers."""
        world = self.world
        if isinstance(obj, Pod) and obj.node and not obj.finished:
            if grace is None:  # a second deletion keeps the first one's period
                grace = (
                    obj.shape.grace
                    if obj.deleted is None
                    else obj.raw["metadata"].get("deletionGracePeriodSeconds", obj.shape.grace)
                )
            grace = 1 if grace < 0 else grace
        else:
            grace = 0
        finalizers, cascade = obj.finalizers, CASCADE_FINALIZERS.get(propagation)
        if cascade not in finalizers and (cascade or obj.deleted is None):
            others = tuple(name for name in finalizers if name not in CASCADE_FINALIZERS.values())
            finalizers = (*others, cascade) if cascade else others
        if not finalizers and not _lingers(obj, grace):
            world.store.remove(obj.key)
            return obj
        if obj.deleted is not None and finalizers == obj.finalizers:
            shorter = obj.deleted > world.now + grace
            if grace and not shorter:
                return obj
            if not grace and not obj.raw["metadata"].get("deletionGracePeriodSeconds"):
                return obj
        marked = obj.marked_deleted(world.now + grace, grace, finalizers)
        if obj.kind == "Namespace":
            marked = revised(marked, marked.raw | {"status": marked.status | {"phase": "Terminating"}})
        return world.store.put(marked)


def _lingers(obj: Object, grace: int) -> bool:
    return grace > 0 or (obj.kind == "Namespace" and bool(obj.spec.get("finalizers")))


def _intent(raw: RawObject) -> RawObject:
    """What the generation counts changes of."""
    intent = {field: value for field, value in raw.items() if field not in ("apiVersion", "metadata", "status")}
    # A Deployment hands its annotations down, so they count too.
    return intent | {"annotations": raw["metadata"].get("annotations")} if raw["kind"] == "Deployment" else intent
