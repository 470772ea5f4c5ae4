"""A deleted namespace loses all that is in it, and goes when that is gone."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.model.decoding import revised
from moorage.model.effects import Delete, Write
from moorage.model.objects import Key, Object
from moorage.store import Change, Store, World

_FINALIZER = "kubernetes"


def _contents(store: Store, namespace: str) -> list[Object]:
    return [obj for kind in store.kinds() for obj in store.in_namespace(kind, namespace)]


def reconcile(world: World, key: Key) -> Effects:
    namespace = world.store.get(key)
    if namespace is None or namespace.deleted is None:
        return
    for obj in _contents(world.store, namespace.name):
        if obj.deleted is None:
            yield Delete(obj, "its namespace was deleted")
    finalizers = namespace.spec.get("finalizers") or ()
    if _FINALIZER in finalizers and not _contents(world.store, namespace.name):
        rest = [finalizer for finalizer in finalizers if finalizer != _FINALIZER]
        yield Write(revised(namespace, namespace.raw | {"spec": {"finalizers": rest} if rest else {}}))


def _terminating(world: World, changes: list[Change]) -> Iterable[Key]:
    if (changes[0][0] or changes[0][1]).kind == "Namespace":
        return [new.key for _, new in changes if new is not None and new.deleted is not None]
    homes = [world.store.find("Namespace", name) for name in {old.namespace for old, new in changes if new is None}]
    return sorted(home.key for home in homes if home is not None and home.deleted is not None)


CONTROLLER = Controller("namespace-controller", reconcile, {"*": _terminating})
