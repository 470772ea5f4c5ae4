"""Writes that are safe to repeat, to lose and to deliver late.

Each names the version of the object that it was made for. So the server carries it out at most once, and never after
someone else has changed the object, such as the leader that followed us. After a conflict we wait for the watch, and
ask afresh what is still to be done: that also tells whether a write whose reply was lost took effect.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, json

from moorage.client.discovery import Resource
from moorage.client.listing import version_of
from moorage.client.transport import JSON, Client, Unreachable
from moorage.live.mirror import Mirror
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject

_CALLS_AT_ONCE = 32
_AMPLE_BACKLOG = 64
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_SERVER_ERRORS = 3  # then we take the error for lasting, as that of a broken webhook is
_WATCH_PATIENCE = 10.0


class Request(Struct, gc=False):
    method: str
    subresource: str
    body: RawObject
    media: str = JSON


class Gone(Exception):
    """The object was deleted, and another may have taken its name."""


def put(raw: RawObject, subresource: str = "") -> Request:
    return Request("PUT", subresource, raw)


def deletion() -> Request:
    return Request("DELETE", "", {"apiVersion": "v1", "kind": "DeleteOptions"})


def patch_status(status: RawObject) -> Request:
    return Request("PATCH", "/status", {"status": status}, "application/strategic-merge-patch+json")


class Writer:
    def __init__(self, client: Client, mirror: Mirror, resources: Mapping[str, Resource]) -> None:
        self.client, self.mirror, self.resources = client, mirror, resources
        self.backlog = 0  # calls that are under way or wait for their turn
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._relieved = asyncio.Event()

    async def relief(self) -> None:
        """Wait until more work is welcome. Decisions made far ahead would go stale, and hold up urgent pods."""
        await asyncio.sleep(0)
        if self.backlog > _AMPLE_BACKLOG:
            self._relieved.clear()
            await self._relieved.wait()

    def path(self, obj: Object) -> str:
        return self.resources[obj.kind].path(obj.namespace, obj.name)

    async def amend(self, obj: Object, missing: Callable[[Any], Request | None], shown: bool = True) -> bool:
        """Send what `missing(the server's object)` asks for until it asks for nothing, or one request succeeds.

        Returns whether one did. With `shown`, the mirror has caught up by then. Raises Gone or Refusal.
        """
        attempts = _Attempts()
        while True:
            version, failure = "", None
            self.backlog += 1
            try:
                async with self._turns:
                    if (current := self.mirror.current(obj)) is None:
                        raise Gone(f"{obj.title} was deleted")
                    if (request := missing(current)) is None:
                        return False
                    version = self.mirror.versions[obj.key]
                    reply = await self._send(obj, request, version)
            except (Refusal, Unreachable) as error:
                failure = error
            finally:
                self.backlog -= 1
                if self.backlog <= _AMPLE_BACKLOG:
                    self._relieved.set()
            if failure is None:
                while shown and version_of(reply) != version and not await self._moved_on(obj, version):
                    pass
                return True
            if isinstance(failure, Refusal) and failure.code in (404, 409):
                if not await self._moved_on(obj, version) and await self.still_at(obj, version):
                    raise failure
            elif not await attempts.again(failure) and (attempts.sure or await self.still_at(obj, version)):
                raise failure

    async def call(self, method: str, path: str, body: RawObject) -> bytes:
        """For a request that is harmless to repeat, such as a creation by name."""
        attempts = _Attempts()
        while True:
            try:
                async with self._turns:
                    return await self.client.call(method, path, json.encode(body))
            except (Refusal, Unreachable) as failure:
                if not await attempts.again(failure):
                    raise

    async def _send(self, obj: Object, request: Request, version: str) -> bytes:
        part = "preconditions" if request.method == "DELETE" else "metadata"
        request.body[part] = request.body.get(part, {}) | {"uid": obj.uid, "resourceVersion": version}
        path = self.path(obj) + request.subresource
        return await self.client.call(request.method, path, json.encode(request.body), request.media)

    async def _moved_on(self, obj: Object, version: str) -> bool:
        if self.mirror.versions.get(obj.key) == version:
            await self.mirror.change(obj.key, timeout=_WATCH_PATIENCE)
        return self.mirror.versions.get(obj.key) != version

    async def still_at(self, obj: Object, version: str) -> bool:
        """Whether it is certain that no write of ours took effect. If one may have, give the watch time to show it."""
        try:
            if version_of(await self.client.call("GET", self.path(obj))) == version:
                return True
        except (Refusal, Unreachable):
            pass
        await self._moved_on(obj, version)
        return False


class _Attempts:
    __slots__ = ("errors", "pause", "sure")

    def __init__(self) -> None:
        self.errors, self.pause = 0, _FIRST_PAUSE
        self.sure = True  # that no attempt took effect

    async def again(self, failure: Refusal | Unreachable) -> bool:
        """Whether another attempt may help; if so, it is time for it."""
        code = failure.code if isinstance(failure, Refusal) else 0
        if 0 < code < 500 and code != 429:
            return False
        self.sure &= code == 429
        self.errors += code >= 500
        if self.errors >= _SERVER_ERRORS:
            return False
        await asyncio.sleep(self.pause)
        self.pause = min(self.pause * 2, _LONGEST_PAUSE)
        return True
