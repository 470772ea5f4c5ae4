"""The process: the real network, clock and signals around one replica."""

import asyncio
import gc
import secrets
import signal
import socket
import time
from collections.abc import Mapping

from msgspec import DecodeError

from moorage.client.credentials import Credentials
from moorage.client.discovery import server_gates, server_version
from moorage.client.transport import Client, Unreachable
from moorage.live.logs import log
from moorage.live.monitoring import Metrics, serving
from moorage.live.replica import Replica, until_one_ends
from moorage.live.settings import Settings, check_plugins
from moorage.live.watchdog import limiting_hooks
from moorage.model.errors import InputError, Problem, Refusal
from moorage.model.versions import UNMODELLED_GATES, VERSIONS, Features, minor_version

_CONTACT_PAUSE = 2.0


class Service:
    def __init__(
        self, credentials: Credentials, settings: Settings, version: str | None, gates: Mapping[str, bool]
    ) -> None:
        self._credentials, self._settings, self._version, self._gates = credentials, settings, version, gates
        self._replica: Replica | None = None

    def run(self, address: tuple[str, int] | None) -> None:
        """Until SIGTERM or SIGINT."""
        # The cluster's objects hold no cycles, and the usual thresholds would have them searched again and again.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        with limiting_hooks():
            asyncio.run(self._serve(address))

    async def _serve(self, address: tuple[str, int] | None) -> None:
        loop, stopping, metrics = asyncio.get_running_loop(), asyncio.Event(), Metrics()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        async with (
            serving(address, metrics, self._unreadiness),
            Client(self._credentials, self._may_write) as client,
            Client(self._credentials, lambda: self._settings.election is not None) as leases,
        ):
            contact = asyncio.create_task(self._features(client))
            await until_one_ends(asyncio.wait([contact]), stopping.wait())
            if stopping.is_set():
                return
            features = contact.result()
            check_plugins(self._settings, features)
            identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
            self._replica = Replica(client, leases, self._settings, features, metrics, identity, time.time, stopping)
            await self._replica.run()
        log.info("stopped")

    def _unreadiness(self) -> str:
        return self._replica.unreadiness() if self._replica else "it has not reached the API server yet"

    def _may_write(self) -> bool:
        return self._replica is not None and self._replica.may_write()

    async def _features(self, client: Client) -> Features:
        while True:
            try:
                served = await server_version(client)
                told = await server_gates(client, served)
                break
            except (Refusal, Unreachable, DecodeError, KeyError) as error:
                if not isinstance(error, Unreachable) and getattr(error, "code", 0) < 500:
                    fix = "check that `kubectl get nodes` works with this kubeconfig and context"
                    raise InputError(Problem(subject=self._credentials.server, problem=str(error), fix=fix)) from None
                log.warning("cannot reach the API server", error=str(error))
                await asyncio.sleep(_CONTACT_PAUSE)
        if self._version is None and minor_version(served) not in VERSIONS:
            fix = f"choose the rules of {', '.join(VERSIONS)} with --kubernetes-version"
            raise InputError(Problem(problem=f"the cluster runs {served}, which moorage does not model", fix=fix))
        if told is None:
            log.warning("the server does not tell its feature gates; name those that are set with --feature-gates")
        features = Features(self._version or served, {**(told or {}), **self._gates})
        for gate in filter(features.chosen.get, UNMODELLED_GATES):
            log.warning("cannot tell", subject=f"gate {gate}", why="it can change placement, and is not modelled")
        names = [profile["schedulerName"] for profile in self._settings.config["profiles"]]
        log.info("started", server=served, rules=features.version, gates=features.chosen, schedulers=names)
        return features
