"""HTTP to one API server: credentials that renew, 429s that are waited out, and errors as `Refusal`s."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Self

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from msgspec import DecodeError, json
from multidict import CIMultiDict
from yarl import URL

from moorage.client.credentials import Credentials
from moorage.model.errors import InputError, Refusal

JSON = "application/json"
_MOST_RETRIES = 10  # as client-go
_LONGEST_RETRY_AFTER = 60
_TOKEN_CHECK_SECONDS = 20  # well within the five minutes by which the library renews ahead of expiry
_CALL = aiohttp.ClientTimeout(total=75, sock_connect=15)  # the server gives up after 60 s


class Unreachable(Exception):
    """No answer came. A write may or may not have been carried out."""


class _GuardedBody(aiohttp.BytesPayload):
    """Asks again at the last moment: a process may be paused for long while a request waits for its connection."""

    def __init__(self, body: bytes, may_write: Callable[[], bool], media: str) -> None:
        super().__init__(body, content_type=media)
        self._may_write = may_write

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        if not self._may_write():
            raise ConnectionAbortedError("moorage may no longer write")
        await super().write_with_length(writer, content_length)


class Client:
    """Use as an async context manager. Unless `may_write` is given, it refuses to send anything but GET."""

    def __init__(self, credentials: Credentials, may_write: Callable[[], bool] = lambda: False) -> None:
        self.credentials = credentials
        self.may_write = may_write
        self._headers: dict[tuple[str, str], CIMultiDict[str]] = {}
        self._identity: list[tuple[str, str]] = []
        self._checked = float("-inf")
        self._reloads = 0
        self._renewal = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=80),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "moorage"},
            read_bufsize=2**20,
        )
        return self

    async def __aexit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        await self._session.close()

    async def call(
        self, method: str, path: str, body: bytes | None = None, media: str = JSON, accept: str = JSON
    ) -> bytes:
        """The reply's body. `path` is percent-encoded already. Raises Refusal or Unreachable."""
        reply = await self.open(method, path, body, media, accept)
        return await self._read(reply)

    async def open(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        media: str = JSON,
        accept: str = JSON,
        limits: aiohttp.ClientTimeout = _CALL,
    ) -> aiohttp.ClientResponse:
        """A successful reply whose body is still to be read."""
        credentials, retries, reloaded = self.credentials, 0, False
        while True:
            if self._loop.time() > self._checked + _TOKEN_CHECK_SECONDS:
                await self._renew(None)
            if method != "GET" and not self.may_write():
                raise Refusal(403, "Forbidden", f"moorage may not write now: {method} {path} was not sent")
            reloads = self._reloads
            try:
                reply = await self._session.request(
                    method,
                    URL(credentials.server + path, encoded=True),
                    data=None if body is None else _GuardedBody(body, self.may_write, media),
                    headers=self._headers_for(media, accept),
                    ssl=credentials.tls,
                    server_hostname=credentials.server_name,
                    proxy=credentials.proxy,
                    timeout=limits,
                    allow_redirects=False,
                )
            except (aiohttp.ClientError, TimeoutError) as error:
                raise self.unreachable(error) from None
            if reply.status < 300:
                return reply
            refusal = refusal_of(reply.status, await self._read(reply))
            pause = reply.headers.get("Retry-After", "1" if reply.status == 429 else "")
            if reply.status == 401 and not reloaded:
                reloaded = True
                await self._renew(reloads)
            elif (reply.status == 429 or reply.status >= 500) and pause and retries < _MOST_RETRIES:
                retries += 1
                await asyncio.sleep(min(int(pause), _LONGEST_RETRY_AFTER) if pause.isdecimal() else 1)
            else:
                raise refusal

    def unreachable(self, error: Exception) -> Unreachable:
        # A proxy's refusal would show its URL, password and all.
        detail = f"{error.status} {error.message}" if isinstance(error, aiohttp.ClientResponseError) else str(error)
        return Unreachable(f"no answer from {self.credentials.server}: {detail or 'timed out'}")

    async def _read(self, reply: aiohttp.ClientResponse) -> bytes:
        try:
            return await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.unreachable(error) from None

    def _headers_for(self, media: str, accept: str) -> CIMultiDict[str]:
        if (media, accept) not in self._headers:
            self._headers[media, accept] = CIMultiDict([("Content-Type", media), ("Accept", accept), *self._identity])
        return self._headers[media, accept]

    async def _renew(self, refused_at: int | None) -> None:
        """Of many calls that find the token stale at once, only the first renews it."""
        async with self._renewal:
            if refused_at == self._reloads:
                try:
                    await asyncio.to_thread(self.credentials.reload)
                except InputError as error:  # it may pass, and the next 401 tries again
                    raise Unreachable(f"cannot renew the credentials: {error}") from None
            elif self._loop.time() <= self._checked + _TOKEN_CHECK_SECONDS:
                return
            self._identity, self._headers = await asyncio.to_thread(self.credentials.headers), {}
            self._reloads += refused_at == self._reloads
            self._checked = self._loop.time()


def refusal_of(code: int, body: bytes) -> Refusal:
    """A Status as an exception. A gateway in between may send any other text."""
    try:
        status = json.decode(body, type=dict)
    except (DecodeError, UnicodeError):
        status = {"message": f"HTTP {code}: {body[:200].decode(errors='replace').strip()!r}"}
    return Refusal(code, str(status.get("reason") or ""), str(status.get("message") or f"HTTP {code}"))
