"""One replica's life: wait for the lease, read the cluster afresh, schedule while it leads, and start over.

Each term begins with a consistent list that is taken after the lease was won, so it holds all that the last leader did.
Nothing here knows the real network or clock: the simulations run this very code.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from random import Random
from typing import Any

from moorage.client.discovery import Resource, discover
from moorage.client.transport import Client, Unreachable
from moorage.live.dispatcher import Dispatcher
from moorage.live.errands import Desk
from moorage.live.events import Recorder
from moorage.live.extenders import extra_plugins
from moorage.live.feeds import KINDS, Feed
from moorage.live.leader import Candidate
from moorage.live.logs import log
from moorage.live.mirror import Mirror
from moorage.live.monitoring import Metrics
from moorage.live.settings import Settings
from moorage.live.shadow import Shadow
from moorage.live.writes import Writer
from moorage.model.errors import Refusal
from moorage.model.versions import Features
from moorage.scheduler import Scheduler
from moorage.store import World

_DISCOVERY_PAUSE = 2.0
_WRITES_GRACE, _EVENTS_GRACE = 10.0, 3.0


class Replica:
    def __init__(
        self,
        client: Client,
        lease_client: Client,
        settings: Settings,
        features: Features,
        metrics: Metrics,
        identity: str,
        clock: Callable[[], float],
        stopping: asyncio.Event,
    ) -> None:
        """`client` must ask `may_write` before each write. The Lease is written also without it."""
        self.client, self.settings, self.features, self.metrics = client, settings, features, metrics
        self.identity, self.clock = identity, clock
        self.candidate = Candidate(lease_client, settings.election, identity, clock) if settings.election else None
        self.stopping = stopping
        self.dispatcher: Dispatcher | None = None
        self._feeds: list[Feed] = []
        self._synced = False

    def may_write(self) -> bool:
        return not self.settings.shadow and (self.candidate is None or self.candidate.leads())

    def unreadiness(self) -> str:
        """Why it is not ready, if it is not. A replica that stands by is ready if it could take over."""
        if self.candidate is not None and not self.candidate.leads():
            return "" if self.candidate.in_touch else "it cannot reach the lease"
        if lacking := [feed.lacks for feed in self._feeds if feed.lacks]:
            return f"its role lacks {', '.join(lacking)}"
        return "" if self._synced else "it has not read the cluster yet"

    async def run(self) -> None:
        """Until `stopping` is set."""
        candidate = self.candidate
        if candidate is None:
            await until_one_ends(self._term(), self._stop())
            return
        self.metrics.leading.labels(candidate.election.name).set_function(candidate.leads)
        while not self.stopping.is_set():
            await until_one_ends(candidate.acquire(), self.stopping.wait())
            if not self.stopping.is_set():
                log.info("took the lease", lease=candidate.election.name, identity=self.identity)
                await until_one_ends(self._term(), candidate.keep(), self._stop())
                self._feeds = []
                if not candidate.leads():
                    log.warning("lost the lease", lease=candidate.election.name)
        if not (self.dispatcher and self.dispatcher.desk.writer.backlog):
            await candidate.resign()

    async def _stop(self) -> None:
        await self.stopping.wait()
        if self.dispatcher is not None and self._synced:
            self.dispatcher.stop()
            await asyncio.sleep(_WRITES_GRACE)

    async def _term(self) -> None:
        self.dispatcher = None
        shadow = Shadow(self.settings, self.features, self.metrics, self.clock) if self.settings.shadow else None
        mirror, resources = shadow or Mirror(), await self._resources()
        feeds = self._feeds = [
            Feed(self.client, resource, mirror, Random(self.identity + kind)) for kind, resource in resources.items()
        ]
        recorder = Recorder(self.client, self.identity, self.clock)
        async with _meanwhile(recorder.run(), *(feed.run() for feed in feeds)):
            for feed in feeds:
                await feed.synced.wait()
            log.info("read the cluster", objects=len(mirror.server))
            self._synced = True
            try:
                if shadow:
                    await shadow.run()
                else:
                    await self._schedule(
                        Desk(mirror, Writer(self.client, mirror, resources), recorder, self.features, self.clock, {})
                    )
            finally:
                self._synced = False
                self.metrics.end_term()

    async def _schedule(self, desk: Desk) -> None:
        settings, world = self.settings, World(desk.mirror.store, self.features, now=self.clock(), complete=True)
        scheduler = Scheduler(world, config=settings.config, extra=extra_plugins(settings.extenders))
        self.dispatcher = Dispatcher(desk, scheduler, self.metrics, settings.extenders)
        self.metrics.follow(scheduler, desk.recorder)
        await self.dispatcher.run()
        with suppress(TimeoutError):
            await asyncio.wait_for(desk.recorder.drain(), _EVENTS_GRACE)

    async def _resources(self) -> dict[str, Resource]:
        while True:
            try:
                catalogue = await discover(self.client, KINDS)
                if not catalogue.failed:
                    return catalogue.served
                problem = next(iter(catalogue.failed.values()))
            except (Refusal, Unreachable) as error:
                problem = str(error)
            log.warning("cannot tell which APIs the server has", error=problem)
            await asyncio.sleep(_DISCOVERY_PAUSE)


@asynccontextmanager
async def _meanwhile(*jobs: Coroutine[Any, Any, Any]) -> AsyncIterator[list[asyncio.Task[Any]]]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield tasks
        for task in tasks:
            task.cancel()


async def until_one_ends(*jobs: Coroutine[Any, Any, Any]) -> None:
    async with _meanwhile(*jobs) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
