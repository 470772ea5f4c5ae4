"""The recent changes of each kind. A watch is only a position in them, so a slow one holds no memory of its own."""

from bisect import bisect_right
from operator import itemgetter
from typing import TypeAlias

from moorage.model.errors import Refusal
from moorage.model.objects import INTERNAL_GROUP, Object
from moorage.store import Change, Store

Entry: TypeAlias = tuple[int, Object | None, Object | None]  # the revision, and the object before and after
KEPT = 2_000  # for each kind, so that a client can watch from the list that it has just read
MOST = 200_000  # while a watch is still behind
_revision = itemgetter(0)


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: dict[str, list[Entry]] = {}
        self._start = self.seen = store.revision
        self._forgotten: dict[str, int] = {}
        self.positions: dict[str, dict[object, int]] = {}  # of the open watches, by kind

    def record(self, changes: dict[str, list[Change]]) -> None:
        for kind, batch in changes.items():
            if kind.endswith(INTERNAL_GROUP):
                continue
            self._trim(kind, KEPT)
            entries, revision = self._entries.setdefault(kind, []), self.seen
            for old, new in batch:
                # The store does not say at which revision it removed an object. Any between its neighbours will do.
                revision = new.version if new else revision + 1
                entries.append((revision, old, new))
            self._trim(kind, MOST)
        self.seen = self._store.revision

    def _trim(self, kind: str, kept: int) -> None:
        entries = self._entries.get(kind, [])
        if len(entries) > kept + KEPT:
            behind = min(self.positions.get(kind, {}).values(), default=self.seen)
            cut = max(min(len(entries) - kept, bisect_right(entries, behind, key=_revision)), len(entries) - MOST)
            if cut:
                self._forgotten[kind] = entries[cut - 1][0]
                del entries[:cut]

    def after(self, kind: str, revision: int, most: int) -> list[Entry]:
        oldest = self._forgotten.get(kind, self._start)
        if revision < oldest:
            raise Refusal(410, "Expired", f"too old resource version: {revision} ({oldest})")
        entries = self._entries.get(kind, [])
        start = bisect_right(entries, revision, key=_revision)
        return entries[start : start + most]
