"""HTTPS on loopback, in a thread of its own. One lock makes requests, timers and the owner's calls take turns."""

import asyncio
import re
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from hmac import compare_digest
from typing import Self

from aiohttp import web

from moorage.model.errors import InputError, Problem, Refusal
from moorage.sandbox.access import HOST, Access
from moorage.sandbox.core import Sandbox
from moorage.sandbox.routes import VIEW, handle, refused
from moorage.sandbox.wire import LARGEST_BODY, Reply, Request, Stream, too_large, unsupported

PATIENCE = 30.0  # with a client that does not read
_LONGEST_STREAM = 3600.0
_IDLE_LOOK = 5.0  # a quiet watch is still asked this often for a bookmark
_MOST_WARNINGS, _LONGEST_WARNING = 50, 1024
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


class Server:
    """A context manager: it serves from entry to exit."""

    def __init__(self, sandbox: Sandbox, port: int = 0) -> None:
        self.sandbox, self.access = sandbox, Access()
        try:
            self._socket = socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            problem = f"port {port} cannot be used: {error.strerror}"
            raise InputError(Problem(problem=problem, fix="choose another, or leave --port out")) from None
        self.url = f"https://{HOST}:{self._socket.getsockname()[1]}"
        self.view_url = f"{self.url}{VIEW}?key={self.access.view_key}"
        self._lock = threading.RLock()
        self._stopped = asyncio.Event()
        self._waiting: set[asyncio.Future[None]] = set()  # the streams that have nothing to send
        self._announced = sandbox.store.revision
        self._alarm: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), name="sandbox", daemon=True)
        self._thread.start()
        self._loop = started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For another thread to use the engine. Watches then see what it did."""
        with self._lock:
            self.sandbox.catch_up()
            try:
                yield
            finally:
                self.sandbox.catch_up()
                self._loop.call_soon_threadsafe(self._tick)

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        runner = web.ServerRunner(web.Server(self._respond, handler_cancellation=True), shutdown_timeout=0.1)
        try:
            await runner.setup()
            await web.SockSite(runner, self._socket, ssl_context=self.access.tls, backlog=1024).start()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(asyncio.get_running_loop())
        self._tick()
        await self._stopped.wait()
        self._wake_streams()
        await runner.cleanup()

    def _tick(self) -> None:
        with self._lock:
            self.sandbox.catch_up()
            self._follow_up()

    def _follow_up(self) -> None:
        """Wake the streams if the cluster has changed, and set the alarm for the next thing that is due."""
        if self._announced != self.sandbox.store.revision:
            self._announced = self.sandbox.store.revision
            self._wake_streams()
        if self._alarm is not None:
            self._alarm.cancel()
        if (seconds := self.sandbox.idle_seconds()) is not None:
            self._alarm = asyncio.get_running_loop().call_later(min(max(seconds, 0.005), 3600), self._tick)

    def _wake_streams(self) -> None:
        for waiter in self._waiting:
            if not waiter.done():
                waiter.set_result(None)

    async def _respond(self, http: web.BaseRequest) -> web.StreamResponse:
        try:
            self._admit(http)
            request = await _read(http)
        except Refusal as refusal:
            answer = refused(refusal)
        else:
            with self._lock:
                answer = handle(self.sandbox, request)
                self._follow_up()
        if not isinstance(answer.body, Stream):
            return web.Response(body=answer.body, status=answer.code, headers=_headers(answer))
        response = web.StreamResponse(headers=_headers(answer))
        with suppress(ConnectionError):
            await response.prepare(http)
            await self._stream(answer.body, http, response)
        return response

    def _admit(self, http: web.BaseRequest) -> None:
        viewing = http.method == "GET" and http.path == VIEW and _same(http.query.get("key", ""), self.access.view_key)
        if not (viewing or _same(http.headers.get("Authorization", ""), f"Bearer {self.access.token}")):
            raise Refusal(401, "Unauthorized", "Unauthorized")
        if "Impersonate-User" in http.headers:
            raise unsupported("--as", "it stores RBAC rules but does not apply them")

    async def _stream(self, stream: Stream, http: web.BaseRequest, response: web.StreamResponse) -> None:
        """A write waits until the client has read, so a slow one holds only a buffer. A stalled one is cut off."""
        seconds = min(max(stream.seconds or 0, 0) or _LONGEST_STREAM, _LONGEST_STREAM)
        with suppress(TimeoutError), closing(stream.chunks):
            async with asyncio.timeout(seconds):
                while not self._stopped.is_set():
                    with self._lock:
                        chunk = next(stream.chunks, None)
                    if chunk is None:
                        return
                    if chunk:
                        await _write(http, response, chunk)
                    else:
                        await self._news()

    async def _news(self) -> None:
        self._waiting.add(waiter := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([waiter], timeout=_IDLE_LOOK)
        finally:
            self._waiting.remove(waiter)


async def _write(http: web.BaseRequest, response: web.StreamResponse, chunk: bytes) -> None:
    try:
        async with asyncio.timeout(PATIENCE):
            await response.write(chunk)
    except TimeoutError:
        if http.transport is not None:
            http.transport.abort()
        raise


def _same(given: str, secret: str) -> bool:
    return given.isascii() and compare_digest(given, secret)


async def _read(http: web.BaseRequest) -> Request:
    body = bytearray()
    async for piece in http.content.iter_chunked(1 << 16):
        body += piece
        if len(body) > LARGEST_BODY:
            raise too_large()
    media, accept, agent = (_plain(http.headers.get(name, "")) for name in ("Content-Type", "Accept", "User-Agent"))
    query = {name: _plain(value) for name, value in http.query.items()}
    return Request(
        http.method, _plain(http.rel_url.raw_path), query, bytes(body), media.partition(";")[0], accept, agent
    )


def _plain(text: str) -> str:
    """Without the lone surrogates that stand for bytes which are not UTF-8."""
    return text.encode(errors="replace").decode()


def _headers(answer: Reply) -> list[tuple[str, str]]:
    headers = [("Content-Type", answer.content_type), *_HEADERS.items()]
    for warning in answer.warnings[:_MOST_WARNINGS]:
        text = "".join(sign if sign.isprintable() else " " for sign in warning[:_LONGEST_WARNING])
        headers.append(("Warning", '299 - "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text))))
    return headers
