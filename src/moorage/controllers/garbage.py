"""The garbage collector: dependants go after their owner, before it, or are set free.

Sources are often part of a cluster, so only an owner that we saw go counts as gone.
"""

from collections.abc import Iterable, Iterator
from typing import Self

from moorage.controllers import Controller, Effects
from moorage.controllers.workloads import stand_in
from moorage.controllers.workloads.ownership import JOB_TRACKING, absence_key, without_finalizer, without_owner
from moorage.controllers.workloads.rosters import owner_key
from moorage.model.decoding import memo
from moorage.model.effects import Delete, Write
from moorage.model.kinds import KINDS, describe
from moorage.model.objects import INTERNAL_GROUP, Key, Object, Owner
from moorage.store import Change, Store, World

_FOREGROUND, _ORPHAN = "foregroundDeletion", "orphan"


class _Gone(tuple[str, str, str]):
    """The key of a removed owner, which a namesake may have taken since."""

    owner: Object
    __hash__, __eq__ = object.__hash__, object.__eq__

    def __new__(cls, owner: Object) -> Self:
        key = super().__new__(cls, owner.key)
        key.owner = owner
        return key


def _dependants(store: Store, owner: Object, kinds: list[str] | None = None) -> list[Object]:
    return [obj for kind in kinds or store.kinds() for obj in store.owned_by(kind, owner)] if owner.uid else []


def _find(store: Store, dependant: Object, reference: Owner) -> Object | None:
    kind, namespace, name = owner_key(reference, dependant.namespace)
    found = store.find(kind, name, namespace if describe(kind).namespaced else "") or store.find(kind, name)
    return found if found is not None and found.uid == reference.uid else None


def reconcile(world: World, key: Key) -> Effects:
    store = world.store
    if isinstance(key, _Gone):
        yield from _collect(world, key.owner, foreground=False)
    elif (obj := store.get(key)) is None:
        return
    elif obj.deleted is None:
        if _dangles(world, obj):
            yield Delete(obj, "none of its owners exists")
    elif _ORPHAN in obj.finalizers:
        for dependant in _dependants(store, obj):
            freed = without_owner(dependant, obj.uid)
            yield Write(without_finalizer(freed, JOB_TRACKING) if obj.kind == "Job" else freed)
        yield Write(without_finalizer(obj, _ORPHAN))
    elif _FOREGROUND in obj.finalizers:
        yield from _collect(world, obj, foreground=True)
        references = (reference for dependant in _dependants(store, obj) for reference in dependant.owners)
        if not any(reference.uid == obj.uid and reference.block_owner_deletion for reference in references):
            yield Write(without_finalizer(store.get(key) or obj, _FOREGROUND))


def _collect(world: World, owner: Object, foreground: bool) -> Effects:
    store = world.store
    dependants = _dependants(store, owner)
    if any(dependant.kind == "Pod" for dependant in dependants) and owner.kind != "Node":
        # Without this, the stand-in would take the owner for one that the sources left out.
        key = absence_key(owner.namespace, owner.name, owner.uid)
        if (known := store.get(key)) is None or known.spec["replicas"]:
            yield Write(memo(key, replicas=0))
    for dependant in dependants:
        if dependant.deleted is not None:
            continue
        if any(reference.uid != owner.uid for reference in dependant.owners):
            yield Write(without_owner(dependant, owner.uid))
        else:
            waits = foreground and dependant.kind != "Pod" and _dependants(store, dependant)
            cause = f"its owner {owner.title} was deleted"
            if waits or _FOREGROUND in dependant.finalizers:
                yield Delete(dependant, cause, propagation="Foreground")
            else:
                yield Delete(
                    dependant, cause, propagation="Orphan" if _ORPHAN in dependant.finalizers else "Background"
                )


def _dangles(world: World, obj: Object) -> bool:
    return bool(obj.owners) and not any(
        owner_key(reference, "")[0] not in KINDS
        or _find(world.store, obj, reference)
        or world.store.get(absence_key(obj.namespace, reference.name, reference.uid))
        for reference in obj.owners
    )


def _watch(world: World, changes: list[Change]) -> Iterable[Key]:
    keys = [new.key for _, new in changes if new is not None and new.finalizers and new.deleted is not None]
    if world.complete:
        fresh = (new for old, new in changes if old is None and new.version > world.loaded)
        keys += [obj.key for obj in fresh if _dangles(world, obj)]
    left = [(old, new) for old, new in changes if old is not None and (new is None or new.owners is not old.owners)]
    if left and not left[0][0].kind.endswith(INTERNAL_GROUP):
        keys += _concerned(world.store, left)
    return keys


def _concerned(store: Store, changes: list[Change]) -> Iterator[Key]:
    kinds = [kind for kind in store.kinds() if not kind.endswith(INTERNAL_GROUP)]
    for old, new in changes:
        if new is None and _dependants(store, old, kinds):
            yield _Gone(old)
        for reference in old.owners:
            if (owner := _find(store, old, reference)) is not None and owner.deleted is not None:
                yield owner.key


CONTROLLER = (stand_in.CONTROLLER, Controller("garbage-collector", reconcile, {"*": _watch}))
