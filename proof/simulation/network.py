"""One replica's connection to the server, in place of `Client`, with all that can go wrong on the way."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

import aiohttp
from msgspec import json

from moorage.client.transport import Unreachable
from moorage.model.errors import Refusal
from proof.simulation.server import Server


@dataclass
class Weather:
    """Chances for each request, and delays in seconds."""

    lost: float = 0  # the request never arrives
    unanswered: float = 0  # it takes effect, perhaps only after the caller was told that it failed
    refused: float = 0  # a server error, before or after it took effect
    latency: float = 0.002
    lag: float = 0.002  # of a watch

    def clear(self) -> None:
        self.__init__()


class Link:
    def __init__(self, server: Server, actor: str, weather: Weather, random: Random) -> None:
        self.server, self.actor, self.weather, self.random = server, actor, weather, random
        self.may_write: Callable[[], bool] = lambda: False
        self.line = SimpleNamespace(cut=False)
        self.streams: dict[_Stream, None] = {}

    def twin(self) -> "Link":
        """On the same line, but always allowed to write."""
        twin = Link(self.server, self.actor, self.weather, self.random)
        twin.line, twin.may_write = self.line, lambda: True
        return twin

    async def call(self, method: str, path: str, body: bytes | None = None, *_: str) -> bytes:
        if method != "GET" and not self.may_write():
            raise Refusal(403, "Forbidden", "moorage may not write now")
        weather, chance, loop = self.weather, self.random.random, asyncio.get_running_loop()
        outcome: list[bytes | Refusal] = []

        def arrive() -> None:
            try:
                outcome.append(json.encode(self.server.handle(self.actor, method, path, body)))
            except Refusal as refusal:
                outcome.append(refusal)

        delay, failing = chance() * weather.latency, chance() < weather.refused
        if not (self.line.cut or chance() < weather.lost or (failing and chance() < 0.5)):
            # A timer, so that a request outlives the process that sent it.
            loop.call_later(delay + (chance() if chance() < weather.unanswered else 0), arrive)
        await asyncio.sleep(delay + 1e-4 + chance() * weather.latency)
        if failing:
            raise Refusal(500, "InternalError", "etcd is busy")
        if not outcome or self.line.cut or chance() < weather.unanswered:
            raise Unreachable("no answer")
        if isinstance(outcome[0], Refusal):
            raise outcome.pop()
        return outcome[0]

    async def open(self, method: str, path: str, limits: object) -> "_Stream":
        await asyncio.sleep(self.random.random() * self.weather.latency)
        if self.line.cut:
            raise Unreachable("no answer")
        return _Stream(self, self.server.watch(path))

    def unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(str(error))

    def break_watches(self) -> None:
        for stream in self.streams:
            stream.broken = True
            stream.lines.put_nowait(b"")


class _Stream:
    def __init__(self, link: Link, lines: asyncio.Queue[bytes]) -> None:
        self.link, self.lines, self.content, self.broken = link, lines, self, False
        link.streams[self] = None

    async def iter_any(self) -> AsyncIterator[bytes]:
        random = self.link.random
        while True:
            data = await self.lines.get()
            await asyncio.sleep(random.random() * self.link.weather.lag)
            if self.broken:
                raise aiohttp.ClientPayloadError("the connection broke")
            data += b"".join(self.lines.get_nowait() for _ in range(self.lines.qsize()))
            split = random.randrange(len(data))
            yield data[:split]
            yield data[split:]

    def close(self) -> None:
        del self.link.streams[self]
        self.link.server.watches.pop(self.lines, None)
