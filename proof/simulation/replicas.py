"""Two replicas of the scheduler, and the misfortunes that befall them."""

import asyncio
from itertools import count
from random import Random

from moorage.live.monitoring import Metrics
from moorage.live.replica import Replica
from moorage.live.settings import read_settings
from moorage.model.versions import Features
from proof.simulation.clock import now
from proof.simulation.network import Link, Weather
from proof.simulation.server import Server


class Replicas:
    def __init__(self, server: Server, weather: Weather, features: Features, random: Random) -> None:
        self.server, self.weather, self.features, self.random = server, weather, features, random
        self.running: dict[Replica, asyncio.Task[None]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._serial = count()
        self._start()
        self._start()

    def _start(self) -> None:
        name = f"replica-{next(self._serial)}"
        link = Link(self.server, name, self.weather, self.random)
        leases = link.twin()
        skew = self.random.uniform(-100, 100)
        replica = Replica(
            link, leases, read_settings(), self.features, Metrics(), name, lambda: now() + skew, asyncio.Event()
        )
        link.may_write = replica.may_write
        self.running[replica] = asyncio.create_task(replica.run())
        self._tasks.append(self.running[replica])

    @property
    def leader(self) -> Replica:
        return max(self.running, key=Replica.may_write)

    def crash(self) -> None:
        replica = self.leader
        replica.client.line.cut = True
        self.running.pop(replica).cancel()
        self._start()

    def roll(self) -> None:
        replica = self.leader
        replica.stopping.set()
        del self.running[replica]
        self._start()

    def isolate(self) -> None:
        self._cut(self.leader.client, self.random.uniform(1, 25))

    def restart_server(self) -> None:
        seconds = self.random.uniform(1, 15)
        for replica in self.running:
            self._cut(replica.client, seconds)
        asyncio.get_running_loop().call_later(seconds, self.server.compact)

    def expire_watches(self) -> None:
        self.leader.client.break_watches()
        self.server.compact()

    def _cut(self, link: Link, seconds: float) -> None:
        link.line.cut = True
        link.break_watches()
        asyncio.get_running_loop().call_later(seconds, setattr, link.line, "cut", False)

    async def stop(self) -> None:
        """Raises whatever ended a replica unasked."""
        for replica in self.running:
            replica.stopping.set()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome
