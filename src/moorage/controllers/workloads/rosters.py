"""Each controller's pods, kept up to date by the store. It is a cache: a fork builds its own."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from moorage.model.kinds import qualified
from moorage.model.objects import Key, Object, Owner
from moorage.model.pod import Pod
from moorage.store import Store


def owner_key(owner: Owner, namespace: str) -> Key:
    kind = qualified(owner.api_version, owner.kind) if owner.api_version else owner.kind
    return kind, namespace, owner.name


@lru_cache(maxsize=32768)
def controller_in(owners: tuple[Owner, ...], namespace: str) -> tuple[Key, str] | None:
    """The key and uid of the controller among these owners."""
    return next(((owner_key(owner, namespace), owner.uid) for owner in owners if owner.controller), None)


def controller_of(store: Store, obj: Object) -> Object | None:
    named = controller_in(obj.owners, obj.namespace)
    found = named and store.get(named[0])
    return found if named and found and found.uid == named[1] else None


def deployment_key(replica_set: Key) -> Key:
    """The Deployment that a ReplicaSet's name points to."""
    return "Deployment", replica_set[1], replica_set[2].rpartition("-")[0]


class Roster:
    __slots__ = ("census", "history", "key", "news", "pods", "uid")

    def __init__(self, key: Key, uid: str) -> None:
        self.key, self.uid = key, uid  # of the controller, which may not be in the store
        self.pods: dict[str, Pod] = {}  # by name, the last changed last
        self.census: Any = None
        self.history: Any = None  # of a controller that keeps revisions
        self.news: dict[str, Pod | None] = {}  # what the census has yet to see

    def active(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.active]


class Rosters:
    def __init__(self) -> None:
        self._rosters: dict[tuple[Key, str], Roster] = {}
        self._named: dict[Key, dict[Roster, None]] = {}

    def __iter__(self) -> Iterator[Roster]:
        return iter(self._rosters.values())

    def change(self, old: Pod | None, new: Pod | None) -> None:
        leaves = old is not None and old.owners and (new is None or new.owners is not old.owners)
        if leaves and old is not None and (named := controller_in(old.owners, old.namespace)):
            roster = self._rosters[named]
            del roster.pods[old.name]
            if roster.census is not None:
                roster.news[old.name] = None
            elif not roster.pods:
                self._drop(roster)
        if new is not None and new.owners and (named := controller_in(new.owners, new.namespace)):
            roster = self._rosters.get(named) or self._add(*named)
            roster.pods.pop(new.name, None)
            roster.pods[new.name] = new
            if roster.census is not None:
                roster.news[new.name] = new

    def of(self, owner: Object) -> Roster:
        return self._rosters.get((owner.key, owner.uid)) or self._add(owner.key, owner.uid)

    def pods_of(self, key: Key, uid: str) -> dict[str, Pod]:
        roster = self._rosters.get((key, uid))
        return roster.pods if roster else {}

    def named(self, key: Key) -> list[Roster]:
        """Those of any uid. For a Deployment, those of the ReplicaSets that are named after it."""
        return list(self._named.get(key, ()))

    def matters(self, old: Pod, new: Pod) -> bool:
        """Whether a workload could care for this change. The labels that come with a node seldom concern it."""
        if old.node or not new.node or old.labels is new.labels:
            return counts_differently(old, new)
        named = controller_in(new.owners, new.namespace)
        census = named and named in self._rosters and self._rosters[named].census
        return not census or bool(census.state(new.name) != census.judge(new))

    def forget(self, key: Key) -> None:
        """The controller is gone."""
        for roster in self.named(key):
            roster.census, roster.history, roster.news = None, None, {}
            if not roster.pods:
                self._drop(roster)

    def _add(self, key: Key, uid: str) -> Roster:
        roster = self._rosters[key, uid] = Roster(key, uid)
        for name in _names(key):
            self._named.setdefault(name, {})[roster] = None
        return roster

    def _drop(self, roster: Roster) -> None:
        del self._rosters[roster.key, roster.uid]
        for name in _names(roster.key):
            del self._named[name][roster]
            if not self._named[name]:
                del self._named[name]


def _names(key: Key) -> tuple[Key, ...]:
    return (key, deployment_key(key)) if key[0] == "ReplicaSet" else (key,)


def rosters(store: Store) -> Rosters:
    return store.follower("Pod", Rosters)


def workload_at(store: Store, key: Key) -> Object | None:
    """If it is gone, so is all that was known of it."""
    if (workload := store.get(key)) is None:
        rosters(store).forget(key)
    return workload


def counts_differently(old: Pod, new: Pod) -> bool:
    """Whether a workload or a budget could care for this change."""
    return (
        old.phase != new.phase
        or old.ready_since != new.ready_since
        or old.deleted != new.deleted
        or old.restarts != new.restarts
        or old.owners is not new.owners
        or old.labels is not new.labels
    )
