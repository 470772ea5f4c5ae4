"""Adoption and release, and the watches that every workload needs."""

from collections.abc import Generator, Hashable, Iterable
from typing import Any, TypeVar

from msgspec import convert, to_builtins

from moorage.controllers import Watch, its_controller
from moorage.controllers.workloads.census import ACTIVE, STRAY, Census, Standard
from moorage.controllers.workloads.rosters import controller_in, rosters
from moorage.controllers.workloads.selecting import selecting
from moorage.model.decoding import AnyObject, memo_key
from moorage.model.effects import Delete, Effect, Write
from moorage.model.objects import Key, Object, Owner, RawObject
from moorage.model.selectors import Selector
from moorage.store import Change, Index, Store, World

C = TypeVar("C", bound=Census)
JOB_TRACKING = "batch.kubernetes.io/job-tracking"  # a finalizer that keeps a pod until its Job has counted it


def _filed_under(obj: Object) -> list[Key]:
    named = controller_in(obj.owners, obj.namespace)
    return [named[0]] if named else []


def _orphan_labels(obj: Object) -> list[Hashable]:
    if obj.owners and obj.controller:
        return []
    return [obj.namespace, *[(obj.namespace, label) for label in obj.labels.items()]]


BY_CONTROLLER = Index(_filed_under)
_ORPHANS = Index(_orphan_labels)


def absence_key(namespace: str, name: str, uid: str) -> Key:
    """Of the memo that a controller of pods was missing from the sources."""
    return memo_key("AbsentOwner", namespace, f"{name}.{uid}")


def with_owners(obj: AnyObject, owners: Iterable[Owner]) -> AnyObject:
    owners = tuple(owners)
    references = [{field: value for field, value in to_builtins(o).items() if value is not None} for o in owners]
    return obj.edited((_set_list, "ownerReferences", references), owners=owners)


def without_owner(obj: AnyObject, uid: str) -> AnyObject:
    return with_owners(obj, (owner for owner in obj.owners if owner.uid != uid))


def controlled_by(obj: AnyObject, controller: Object) -> AnyObject:
    others = [owner for owner in obj.owners if not owner.controller and owner.uid != controller.uid]
    return with_owners(obj, [*others, convert(controller.reference(), Owner)])


def without_finalizer(obj: AnyObject, finalizer: str) -> AnyObject:
    kept = [other for other in obj.finalizers if other != finalizer]
    return obj.edited((_set_list, "finalizers", kept), finalizers=tuple(kept))


def _set_list(raw: RawObject, field: str, items: list[Any]) -> None:
    if items:
        raw["metadata"][field] = list(items)
    else:
        raw["metadata"].pop(field, None)


def _orphans(store: Store, kind: str, namespace: str, selector: Selector) -> list[Any]:
    if store.first(kind, _ORPHANS, namespace) is None:
        return []
    found: list[Object] | None = None
    for labels in selector.anchors:
        holders = [obj for label in labels for obj in store.lookup(kind, _ORPHANS, (namespace, label))]
        if not holders:
            return []
        found = holders if found is None or len(holders) < len(found) else found
    if found is None:
        found = store.lookup(kind, _ORPHANS, namespace) if selector.requirements else []
    return [obj for obj in found if obj.deleted is None and selector.matches(obj.labels)]


def claim(world: World, owner: Object, kind: str, selector: Selector) -> Generator[Effect, Any, list[Object]]:
    """The owner's objects of this kind, once it has adopted those that match and released those that don't.

    Files that were not saved together disagree on uids, so a reference to the owner's name is as good as none.
    """
    named = world.store.lookup(kind, BY_CONTROLLER, owner.key)
    mine = []
    for obj in named + _orphans(world.store, kind, owner.namespace, selector):
        controller, matches = obj.controller, selector.matches(obj.labels)
        if controller and controller.uid == owner.uid:
            if matches:
                mine.append(obj)
            elif owner.deleted is None:
                yield Write(without_owner(obj, owner.uid))
        elif matches and owner.deleted is None and obj.deleted is None:
            mine.append((yield Write(controlled_by(obj, owner))))
    return mine


def adopt_pods(world: World, owner: Object, selector: Selector, prefix: str = "") -> Generator[Effect, Any, None]:
    if owner.deleted is not None:
        return
    pods = _orphans(world.store, "Pod", owner.namespace, selector)
    for roster in rosters(world.store).named(owner.key):
        if roster.uid != owner.uid:
            pods += [pod for pod in roster.pods.values() if selector.matches(pod.labels)]
            if absence := world.store.get(absence_key(owner.namespace, owner.name, roster.uid)):
                yield Delete(absence)
    for pod in pods:
        if pod.active and (not prefix or (pod.name.startswith(prefix) and pod.name[len(prefix) :].isdecimal())):
            yield Write(controlled_by(pod, owner), f"adopted by {owner.title}")


def count_pods(world: World, owner: Object, kind: type[C], standard: Standard) -> Generator[Effect, Any, C]:
    """The census of the owner's pods, once it has released those that no longer match."""
    census = kind.taken(rosters(world.store).of(owner), standard, world.now)
    if owner.deleted is None and census.count(STRAY | ACTIVE):
        for pod in list(census.each(STRAY | ACTIVE)):
            yield Write(without_owner(pod, owner.uid), f"its labels no longer match {owner.title}")
        census.update()
    return census


def unless_restated(_: World, changes: list[Change]) -> Iterable[Key]:
    """Wake the changed object, but not for a status that a controller wrote, which shares all else with the old."""
    return [
        (new or old).key
        for old, new in changes
        if old is None
        or new is None
        or (after := new.gist)["metadata"] is not (before := old.gist)["metadata"]
        or after.get("spec") is not before.get("spec")
    ]


def its_dependants(kind: str, pods: bool = True) -> Watch:
    """Wake the objects of this kind that control a changed object, or that could adopt it."""
    controlling = its_controller(kind)

    def watch(world: World, changes: list[Change]) -> Iterable[Key]:
        if not world.store.all(kind):
            return ()
        if pods:
            matters = rosters(world.store).matters
            changes = [(old, new) for old, new in changes if old is None or new is None or matters(old, new)]
        orphans = [
            obj
            for old, new in changes
            if (old is None or new is None or old.labels is not new.labels or old.owners is not new.owners)
            and not ((obj := new or old).owners and obj.controller)
            and (new is None or obj.version > world.loaded)  # each workload looks at the sources anyway
        ]
        return [*controlling(world, changes), *selecting(world.store, kind, orphans)]

    return watch
