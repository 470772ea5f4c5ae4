"""All objects of one cluster. Objects never change, so a fork shares them and an undo only puts old ones back."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.node import Node
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod

T = TypeVar("T")
Change: TypeAlias = tuple[Any, Any]  # the object before and after; None where it did not exist
_Buckets: TypeAlias = dict[Hashable, dict[Key, None]]
_NO_OBJECTS: Mapping[Key, Object] = {}


class Follower(Protocol):
    def change(self, old: Any, new: Any) -> None: ...


F = TypeVar("F", bound=Follower)


class Index(Struct, eq=False):
    """Declare one as a module constant. A store builds it on first use and keeps it up to date from then on."""

    values: Callable[[Any], Collection[Hashable]]


BY_NAMESPACE = Index(lambda obj: (obj.namespace,))
BY_OWNER = Index(lambda obj: obj.owners and [owner.uid for owner in obj.owners])
BY_LABEL = Index(lambda obj: list(obj.labels.items()))
BY_NODE = Index(lambda pod: (pod.node,))


class Store:
    def __init__(self) -> None:
        self.revision = 0
        self._objects: dict[str, dict[Key, Object]] = {}
        self._revisions: dict[str, int] = {}
        self._indexes: dict[str, dict[Index, _Buckets]] = {}
        self._derived: dict[Hashable, tuple[int, Any]] = {}
        self._changes: dict[str, list[Change]] = {}
        self._followers: dict[Hashable, Any] = {}
        self._listeners: dict[str, list[Callable[[Any, Any], None]]] = {}
        self._undo: list[dict[Key, Object | None]] = []

    def get(self, key: Key) -> Object | None:
        return self._objects.get(key[0], _NO_OBJECTS).get(key)

    def find(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self._objects.get(kind, _NO_OBJECTS).get((kind, namespace, name))

    def pod(self, key: Key) -> Pod | None:
        return self._objects.get("Pod", _NO_OBJECTS).get(key)  # type: ignore[return-value]

    def node(self, name: str) -> Node | None:
        return self.find("Node", name)  # type: ignore[return-value]

    def kinds(self) -> list[str]:
        return [kind for kind, objects in self._objects.items() if objects]

    def all(self, kind: str) -> Collection[Object]:
        """A live view, in order of creation: copy it before a loop that writes."""
        return self._objects.get(kind, _NO_OBJECTS).values()

    def pods(self) -> Collection[Pod]:
        return self.all("Pod")  # type: ignore[return-value]

    def nodes(self) -> Collection[Node]:
        return self.all("Node")  # type: ignore[return-value]

    def lookup(self, kind: str, index: Index, value: Hashable) -> list[Any]:
        objects = self._objects.get(kind)
        return [objects[key] for key in self._filed(kind, index).get(value, ())] if objects else []

    def count(self, kind: str, index: Index, value: Hashable) -> int:
        return len(self._filed(kind, index).get(value, ()))

    def first(self, kind: str, index: Index, value: Hashable) -> Any:
        """What `lookup` would list first, or None."""
        keys = self._filed(kind, index).get(value)
        return self._objects[kind][next(iter(keys))] if keys else None

    def _filed(self, kind: str, index: Index) -> _Buckets:
        indexes = self._indexes.setdefault(kind, {})
        if index not in indexes:
            buckets = indexes[index] = {}
            for key, obj in self._objects.get(kind, _NO_OBJECTS).items():
                for one in index.values(obj):
                    buckets.setdefault(one, {})[key] = None
        return indexes[index]

    def in_namespace(self, kind: str, namespace: str) -> list[Any]:
        return self.lookup(kind, BY_NAMESPACE, namespace) if kind in self._objects else []

    def owned_by(self, kind: str, owner: Object) -> list[Any]:
        return self.lookup(kind, BY_OWNER, owner.uid)

    def pods_on(self, node: str) -> list[Pod]:
        return self.lookup("Pod", BY_NODE, node)

    def last_change(self, *kinds: str) -> int:
        """The revision at which an object of these kinds last changed."""
        latest = 0
        for kind in kinds:
            if self._revisions.get(kind, 0) > latest:
                latest = self._revisions[kind]
        return latest

    def derived(self, build: Callable[["Store"], T], *kinds: str) -> T:
        """`build(self)`, kept until an object of these kinds changes."""
        stamp = self.last_change(*kinds)
        known = self._derived.get(build)
        if known is None or known[0] != stamp:
            known = self._derived[build] = stamp, build(self)
        value: T = known[1]
        return value

    def follow(self, kind: str, listener: Callable[[Any, Any], None]) -> None:
        """Call `listener(old, new)` at every write of this kind, an undo too. A fork starts without listeners."""
        self._listeners.setdefault(kind, []).append(listener)

    def follower(self, kind: str, make: Callable[[], F]) -> F:
        """`make()`, which is shown every object of this kind on first use, and each change from then on."""
        found: F | None = self._followers.get((kind, make))
        if found is None:
            found = self._followers[kind, make] = make()
            for obj in self.all(kind):
                found.change(None, obj)
            self.follow(kind, found.change)
        return found

    def put(self, obj: Object) -> Object:
        key, kind = obj.key, obj.kind
        if obj.version:  # some store holds this very object
            obj = replace(obj)
        objects = self._objects.get(kind)
        if objects is None:
            objects = self._objects[kind] = {}
        old = objects.get(key)
        objects[key] = obj
        obj.version = self._record(kind, key, old, obj)
        return obj

    def remove(self, key: Key) -> Object | None:
        old = self._objects.get(key[0], {}).pop(key, None)
        if old is not None:
            self._record(key[0], key, old, None)
        return old

    def _record(self, kind: str, key: Key, old: Object | None, new: Object | None) -> int:
        self._revisions[kind] = self.revision = self.revision + 1
        if kind in self._changes:
            self._changes[kind].append((old, new))
        else:
            self._changes[kind] = [(old, new)]
        if self._undo:
            self._undo[-1].setdefault(key, old)
        if kind in self._indexes:
            for index, buckets in self._indexes[kind].items():
                before = () if old is None else index.values(old)
                after = () if new is None else index.values(new)
                if before != after:
                    _refile(buckets, key, before, after)
        if kind in self._listeners:
            for listener in self._listeners[kind]:
                listener(old, new)
        return self.revision

    def take_changes(self) -> dict[str, list[Change]]:
        """What changed since the last call, by kind, each kind in order."""
        changes, self._changes = self._changes, {}
        return changes

    def fork(self) -> "Store":
        twin = Store()
        twin.revision, twin._revisions = self.revision, dict(self._revisions)
        twin._objects = {kind: dict(objects) for kind, objects in self._objects.items()}
        twin._changes = {kind: list(changes) for kind, changes in self._changes.items()}
        return twin

    def begin(self) -> None:
        """Start noting what `roll_back` must put back. Such spans nest."""
        self._undo.append({})

    def roll_back(self) -> None:
        for key, old in list(self._undo[-1].items()):
            if old is None:
                self.remove(key)
            else:
                self.put(old)
        self._undo.pop()


def _refile(buckets: _Buckets, key: Key, before: Iterable[Hashable], after: Iterable[Hashable]) -> None:
    for value in before:
        bucket = buckets.get(value)
        if bucket is not None:
            bucket.pop(key, None)
            if not bucket:
                del buckets[value]
    for value in after:
        buckets.setdefault(value, {})[key] = None
