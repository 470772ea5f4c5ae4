"""Kubernetes events, as kube-scheduler records them: repeats become a series, and none holds up a bind."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct, json

from moorage.client.discovery import Resource
from moorage.client.transport import JSON, Client, Unreachable
from moorage.live.logs import log
from moorage.model.effects import Event
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject

_EVENTS = Resource("Event", "events.k8s.io/v1", "events")
_ACTIONS = {"Scheduled": "Binding", "Preempted": "Preempting"}
# We don't read the reply, so ask for the form that costs the server least.
_ANY_REPLY = "application/vnd.kubernetes.protobuf, application/json"
# In a burst the API server is the limit, so events get few of the calls, until they are too far behind the binds.
_SENDERS, _SPARE_SENDERS, _FAR_BEHIND = 8, 40, 4000
_MOST_WAITING = _MOST_SERIES = 20_000
_SERIES_INTERVAL = 60.0  # the least time between two updates of one series
_SERIES_ENDS = 360.0  # after so long without a repeat, as upstream's
_ATTEMPTS, _PAUSE = 6, 5.0


class _Entry(Struct, gc=False):
    namespace: str
    name: str
    body: RawObject
    last: float
    count: int = 1
    sent: int = 0  # the count that the server has
    queued: bool = False


def micro_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Recorder:
    def __init__(self, client: Client, host: str, clock: Callable[[], float]) -> None:
        self.client, self.host, self.clock = client, host, clock
        self.dropped = 0
        self._queue: asyncio.Queue[_Entry] = asyncio.Queue(_MOST_WAITING)
        self._series: OrderedDict[tuple[str, str, str], _Entry] = OrderedDict()
        self._serial = 0
        self._tolerated = _FAR_BEHIND
        self._behind = asyncio.Event()

    def record(self, event: Event, related: Object | None = None) -> None:
        identity = event.obj.uid, event.reason, event.message
        if (entry := self._series.get(identity)) is not None:
            entry.count, entry.last = entry.count + 1, self.clock()
            self._series.move_to_end(identity)
            if entry.count == 2:
                self._enqueue(entry)
            return
        entry = self._entry(event, related)
        if event.warning:  # the others happen once to a pod
            self._series[identity] = entry
            if len(self._series) > _MOST_SERIES:
                self._series.popitem(last=False)
        self._enqueue(entry)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as senders:
            for number in range(_SENDERS + _SPARE_SENDERS):
                senders.create_task(self._send_all(spare=number >= _SENDERS))
            while True:
                await asyncio.sleep(_SERIES_INTERVAL)
                for identity, entry in list(self._series.items()):
                    if entry.sent < entry.count:
                        self._enqueue(entry)
                    elif self.clock() - entry.last > _SERIES_ENDS:
                        del self._series[identity]

    async def drain(self) -> None:
        self._tolerated = 0
        self._behind.set()
        await self._queue.join()

    def _entry(self, event: Event, related: Object | None) -> _Entry:
        obj, now = event.obj, self.clock()
        self._serial = max(self._serial + 1, int(now * 1e9))
        name, namespace = f"{obj.name[:236].rstrip('.-')}.{self._serial:x}", obj.namespace or "default"
        body = {
            "apiVersion": _EVENTS.api_version,
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "eventTime": micro_time(now),
            "reportingController": event.source,
            "reportingInstance": f"{event.source}-{self.host}"[:128],
            "action": _ACTIONS.get(event.reason, "Scheduling"),
            "reason": event.reason,
            "regarding": _reference(obj),
            "note": event.message.encode()[:1024].decode(errors="ignore"),
            "type": "Warning" if event.warning else "Normal",
        }
        return _Entry(namespace, name, body | {"related": _reference(related)} if related else body, now)

    def _enqueue(self, entry: _Entry) -> None:
        if self._queue.full():
            self.dropped += 1
        elif not entry.queued:
            entry.queued = True
            self._queue.put_nowait(entry)
            if self._queue.qsize() > self._tolerated:
                self._behind.set()

    async def _send_all(self, spare: bool) -> None:
        while True:
            while spare and self._queue.qsize() <= self._tolerated:
                self._behind.clear()
                await self._behind.wait()
            entry = await self._queue.get()
            for _ in range(_ATTEMPTS):
                with suppress(Unreachable):
                    await self._send(entry)
                    break
                await asyncio.sleep(_PAUSE)
            else:
                self.dropped += 1
            entry.queued = False
            self._queue.task_done()

    async def _send(self, entry: _Entry) -> None:
        count = entry.count
        series = {"series": {"count": count, "lastObservedTime": micro_time(entry.last)}} if count > 1 else {}
        try:
            if entry.sent:
                path, media = _EVENTS.path(entry.namespace, entry.name), "application/merge-patch+json"
                await self.client.call("PATCH", path, json.encode(series), media, _ANY_REPLY)
            else:
                path = _EVENTS.path(entry.namespace)
                await self.client.call("POST", path, json.encode(entry.body | series), JSON, _ANY_REPLY)
        except Refusal as refusal:
            if refusal.code == 404 and entry.sent:  # it has expired
                entry.sent = 0
                return await self._send(entry)
            if refusal.code != 409:  # which means that an earlier attempt got through
                self.dropped += 1
                log.warning("an event was refused", event=f"{entry.namespace}/{entry.name}", error=refusal.message)
        entry.sent = count
        return None


def _reference(obj: Object) -> RawObject:
    return {
        "apiVersion": obj.api_version,
        "kind": obj.kind,
        "namespace": obj.namespace,
        "name": obj.name,
        "uid": obj.uid,
    }
