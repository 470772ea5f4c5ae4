"""Our copy of the cluster: what the server last showed, with our own unconfirmed writes laid over it.

Only watches change what the server is known to hold, so the copy is always a state that each kind really was in.
A *hold* is a decision on its way to the server. The scheduler's store shows it until the watch does.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from moorage.model.objects import Key, Object
from moorage.store import Store

# Given the server's object, or None if it has none: what the store shall show. None ends the hold.
Hold: TypeAlias = Callable[[Any], Object | None]


class Mirror:
    def __init__(self) -> None:
        self.store = Store()  # written only by `hold` and `flush`, so that it stands still while the scheduler reads
        self.server: dict[Key, Object] = {}
        self.versions: dict[Key, str] = {}
        self.stirred = asyncio.Event()  # there is something to flush
        self._holds: dict[Key, list[Hold]] = {}
        self._stale: dict[Key, None] = {}
        self._waiting: dict[Key, dict[asyncio.Future[None], None]] = {}

    def put(self, obj: Object, version: str) -> None:
        self.server[obj.key], self.versions[obj.key] = obj, version
        self._changed(obj.key)

    def remove(self, key: Key) -> None:
        if self.server.pop(key, None) is not None:
            del self.versions[key]
            self._changed(key)

    def replace(self, kind: str, listed: Iterable[tuple[Object, str]]) -> None:
        """Take a fresh list for the whole of a kind."""
        missing = {key: None for key in self.server if key[0] == kind}
        for obj, version in listed:
            missing.pop(obj.key, None)
            if self.versions.get(obj.key) != version:
                self.put(obj, version)
        for key in missing:
            self.remove(key)

    def current(self, obj: Object) -> Any:
        """The server's version of this very object: None if it is gone, even if another has its name."""
        found = self.server.get(obj.key)
        return found if found is not None and found.uid == obj.uid else None

    def hold(self, key: Key, hold: Hold) -> None:
        self._holds.setdefault(key, []).append(hold)
        self._show(key)

    def release(self, key: Key, hold: Hold) -> None:
        if hold in self._holds.get(key, ()):
            self._holds[key].remove(hold)
            self._stale[key] = None
            self.stirred.set()

    def flush(self) -> None:
        stale, self._stale = self._stale, {}
        for key in stale:
            self._show(key)

    async def change(self, *keys: Key, timeout: float) -> None:
        """Wait until one of these objects changes, or the time is up."""
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        for key in keys:
            self._waiting.setdefault(key, {})[future] = None
        try:
            await asyncio.wait([future], timeout=timeout)
        finally:
            for key in set(keys):
                del self._waiting[key][future]
                if not self._waiting[key]:
                    del self._waiting[key]

    def wake(self, key: Key) -> None:
        """Let those who wait for a change of this object look again."""
        for future in self._waiting.get(key, ()):
            if not future.done():
                future.set_result(None)

    def _changed(self, key: Key) -> None:
        self._stale[key] = None
        self.stirred.set()
        self.wake(key)

    def _show(self, key: Key) -> None:
        shown = self.server.get(key)
        if key in self._holds:
            lasting = []
            for hold in self._holds.pop(key):
                if (held := hold(shown)) is not None:
                    shown = held
                    lasting.append(hold)
            if lasting:
                self._holds[key] = lasting
        stored = self.store.get(key)
        if stored is not None and (shown is None or shown.uid != stored.uid):
            self.store.remove(key)
        if shown is not None and shown is not stored:
            self.store.put(shown)
