"""Volumes and claims as the scheduler sees them: the store's, overlaid with what binds in flight will write."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from moorage.model.objects import Key, Object
from moorage.store import Change, Store

Listener = Callable[[Any, Any], None]  # the object before and after; None where it does not exist
Reflects = Callable[[Object, Object], bool]


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: dict[str, dict[Key, Object]] = {}
        self._listeners: dict[str, list[Listener]] = {}
        self._reflects: dict[str, Reflects] = {}
        self._assumed: dict[Key, list[tuple[Key, Object]]] = {}  # each with the pod that it is for, oldest first
        self._by_pod: dict[Key, list[Key]] = {}

    def get(self, key: Key) -> Object | None:
        assumed = self._assumed.get(key)
        return assumed[-1][1] if assumed else self._store.get(key)

    def follow(self, kind: str, listener: Listener, reflects: Reflects | None = None) -> None:
        """Hear of every object of a kind now, and of each change from now on, be it stored, assumed or undone.

        An assumption stands until `reflects(stored, assumed)`: a watch may first deliver older versions.
        """
        if kind not in self._seen:
            assumed = {key: entries[-1][1] for key, entries in self._assumed.items() if key[0] == kind}
            self._seen[kind] = {obj.key: obj for obj in self._store.all(kind)} | assumed
        self._listeners.setdefault(kind, []).append(listener)
        if reflects is not None:
            self._reflects[kind] = reflects
        for obj in self._seen[kind].values():
            listener(None, obj)

    def assume(self, pod: Key, objects: Iterable[Object]) -> None:
        for obj in objects:
            self._assumed.setdefault(obj.key, []).append((pod, obj))
            self._by_pod.setdefault(pod, []).append(obj.key)
            self._announce(obj.key)

    def release(self, pod: Key) -> None:
        """Drop what was assumed for a pod."""
        for key in self._by_pod.pop(pod, ()):
            self._keep(key, [entry for entry in self._assumed.get(key, ()) if entry[0] != pod])

    def observe(self, changes: Mapping[str, list[Change]]) -> None:
        for kind, batch in changes.items():
            if kind in self._seen or (self._assumed and kind != "Pod"):
                for key in dict.fromkeys((new or old).key for old, new in batch):
                    self._keep(key, self._unconfirmed(key))

    def _unconfirmed(self, key: Key) -> list[tuple[Key, Object]]:
        entries, stored = self._assumed.get(key), self._store.get(key)
        if not entries or stored is None:
            return []
        latest, reflects = entries[-1][1], self._reflects.get(key[0])
        return [] if stored is latest or not latest.uid or reflects is None or reflects(stored, latest) else entries

    def _keep(self, key: Key, entries: list[tuple[Key, Object]]) -> None:
        if entries:
            self._assumed[key] = entries
        else:
            self._assumed.pop(key, None)
        self._announce(key)

    def _announce(self, key: Key) -> None:
        seen = self._seen.get(key[0])
        if seen is None:
            return
        old, new = seen.get(key), self.get(key)
        if old is not new:
            if new is None:
                del seen[key]
            else:
                seen[key] = new
            for listener in self._listeners[key[0]]:
                listener(old, new)
