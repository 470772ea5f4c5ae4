"""Paged lists and watches. Objects are handed on as undecoded JSON."""

from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar
from urllib.parse import urlencode

import aiohttp
from msgspec import Raw, Struct, field, json

from moorage.client.discovery import Resource
from moorage.client.transport import Client, refusal_of
from moorage.model.errors import Refusal

T = TypeVar("T")
PAGE_SIZE = 500  # as kubectl and client-go
_MOST_RESTARTS = 3


class _Metadata(Struct, gc=False, rename="camel"):
    resource_version: str = ""
    token: str | None = field(default=None, name="continue")


class _Page(Struct, gc=False):
    metadata: _Metadata
    items: list[Raw] | None = None


class WatchEvent(Struct, gc=False):
    type: str  # ADDED, MODIFIED, DELETED or BOOKMARK
    object: Raw


class Listing(Struct, Generic[T]):
    items: list[T]
    version: str  # where a watch goes on


class _Versioned(Struct, gc=False):
    metadata: _Metadata


_page = json.Decoder(_Page).decode
_events = json.Decoder(WatchEvent).decode_lines
_versioned = json.Decoder(_Versioned).decode


def version_of(data: bytes | Raw) -> str:
    return _versioned(data).metadata.resource_version


async def list_all(
    client: Client,
    resource: Resource,
    read: Callable[[Raw], T],
    namespace: str = "",
    fields: str = "",
    labels: str = "",
) -> Listing[T]:
    """One consistent list, with `read` applied to each item as its page arrives."""
    items: list[T] = []
    token, restarts = "", 0
    while True:
        query = _query(limit=PAGE_SIZE, fieldSelector=fields, labelSelector=labels, **{"continue": token})
        try:
            page = _page(await client.call("GET", f"{resource.path(namespace)}?{query}"))
        except Refusal as refusal:
            # The list's revision was compacted away between two pages.
            if refusal.code != 410 or restarts == _MOST_RESTARTS:
                raise
            items, token, restarts = [], "", restarts + 1
            continue
        items += map(read, page.items or ())
        if not page.metadata.token:
            return Listing(items, page.metadata.resource_version)
        token = page.metadata.token


async def watch(
    client: Client, resource: Resource, version: str, seconds: int, fields: str = ""
) -> AsyncIterator[list[WatchEvent]]:
    """Events after `version`, in batches as they arrive. A Refusal with code 410 means: list again.

    The first batch is empty, and tells that the server has granted the watch.
    """
    query = _query(
        watch="true", resourceVersion=version, allowWatchBookmarks="true", timeoutSeconds=seconds, fieldSelector=fields
    )
    # Bookmarks come every minute, so a longer silence is a connection that died unnoticed.
    limits = aiohttp.ClientTimeout(total=seconds + 30, sock_connect=15, sock_read=150)
    reply = await client.open("GET", f"{resource.path()}?{query}", limits=limits)
    partial = b""
    try:
        yield []
        async for chunk in reply.content.iter_any():
            lines, _, partial = (partial + chunk).rpartition(b"\n")
            events = _events(lines)
            failure = events.pop() if events and events[-1].type == "ERROR" else None
            if events:
                yield events
            if failure:
                raise refusal_of(json.decode(failure.object).get("code") or 500, bytes(failure.object))
    except (aiohttp.ClientError, TimeoutError) as error:
        raise client.unreachable(error) from None
    finally:
        reply.close()


def _query(**parameters: object) -> str:
    return urlencode({name: value for name, value in parameters.items() if value})
