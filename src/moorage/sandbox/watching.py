"""Watches. Each reads the history at its own pace, and gets a 410 if it falls behind what is kept."""

from collections.abc import Generator, Iterator

from msgspec import json

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject
from moorage.sandbox.call import Call
from moorage.sandbox.history import Entry
from moorage.sandbox.listing import asked_version
from moorage.sandbox.selection import Selection, selection_of
from moorage.sandbox.showing import show
from moorage.sandbox.tables import PARTIAL
from moorage.sandbox.wire import Reply, Stream, failure

_BATCH = 200
_BOOKMARK_SECONDS = 10.0
_INITIAL_END = {"annotations": {"k8s.io/initial-events-end": "true"}}


def watch(call: Call) -> Reply:
    selection, version = selection_of(call.target, call.request), asked_version(call)
    return Reply(Stream(_chunks(call, selection, version), call.request.number("timeoutSeconds")))


def _chunks(call: Call, selection: Selection, position: int) -> Generator[bytes, None, None]:
    sandbox, request, kind = call.sandbox, call.request, call.resource.kind
    bookmarks = request.flag("allowWatchBookmarks") and request.form != "Table"
    initial = request.flag("sendInitialEvents") if "sendInitialEvents" in request.query else not position
    existing = selection.among(sandbox.store) if initial else []
    if initial or not position:
        position = sandbox.store.revision
    positions, me = sandbox.history.positions.setdefault(kind, {}), object()
    positions[me], marked = position, sandbox.timer()
    try:
        for start in range(0, len(existing), _BATCH):
            yield b"".join([_event(b"ADDED", show(call, o, o.version)) for o in existing[start : start + _BATCH]])
        del existing
        if bookmarks and request.flag("sendInitialEvents"):
            yield _bookmark(call, position, _INITIAL_END)
        while True:
            if entries := sandbox.history.after(kind, position, _BATCH):
                positions[me] = position = entries[-1][0]
                if chunk := b"".join(_events(call, selection, entries)):
                    yield chunk
            elif call.resource.plural not in sandbox.catalog.resources.get(call.resource.api_version, ()):
                return  # its CRD is gone
            elif bookmarks and sandbox.timer() - marked >= _BOOKMARK_SECONDS:
                marked = sandbox.timer()
                yield _bookmark(call, sandbox.history.seen, {})
            else:
                yield b""
    except Refusal as refusal:
        yield _event(b"ERROR", json.encode(failure(refusal)))
    finally:
        del positions[me]


def _events(call: Call, selection: Selection, entries: list[Entry]) -> Iterator[bytes]:
    """An object that starts or stops matching the selection is added or deleted."""
    for revision, old, new in entries:
        before = selection.matches(old)
        if new is not None and selection.matches(new):
            yield _event(b"MODIFIED" if before else b"ADDED", show(call, new, revision))
        elif old is not None and before:
            yield _event(b"DELETED", show(call, old, revision))


def _event(change: bytes, shown: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (change, shown)


def _bookmark(call: Call, revision: int, metadata: RawObject) -> bytes:
    head = PARTIAL if call.request.form else {"kind": call.resource.name, "apiVersion": call.resource.api_version}
    return _event(b"BOOKMARK", json.encode(head | {"metadata": metadata | {"resourceVersion": str(revision)}}))
