"""Leader election on a Lease, compatible with client-go's.

No two clocks are compared. A follower waits a whole lease duration after it last saw the Lease change. The leader may
write only for the shorter renew deadline, counted from *before* it sent its last successful renewal.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from msgspec import DecodeError, Struct, json

from moorage.client.discovery import Resource
from moorage.client.transport import Client, Unreachable
from moorage.live.events import micro_time
from moorage.live.logs import log
from moorage.model.errors import Refusal
from moorage.model.objects import RawObject

_LEASES = Resource("Lease", "coordination.k8s.io/v1", "leases")
_FAILURES = Refusal, Unreachable, TimeoutError, DecodeError


class Election(Struct, frozen=True):
    namespace: str
    name: str
    duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


class Candidate:
    def __init__(self, client: Client, election: Election, identity: str, clock: Callable[[], float]) -> None:
        self.client, self.election, self.identity, self.clock = client, election, identity, clock
        self.in_touch = False  # the last look at the Lease succeeded
        self._monotonic = asyncio.get_running_loop().time
        self._path = _LEASES.path(election.namespace, election.name)
        self._until = -math.inf
        self._seen: RawObject | None = None
        self._seen_at = 0.0

    def leads(self) -> bool:
        return self._monotonic() < self._until

    async def acquire(self) -> None:
        while not await self._try(self.election.renew_deadline):
            await asyncio.sleep(self.election.retry_period)

    async def keep(self) -> None:
        """Returns once the lead is lost."""
        while True:
            await asyncio.sleep(min(self.election.retry_period, self._until - self._monotonic()))
            if not self.leads():
                return
            await self._try(self._until - self._monotonic())

    async def resign(self) -> None:
        """Let the next leader start at once. Call it only when no write of ours is under way."""
        self._until = -math.inf
        with suppress(*_FAILURES):
            async with asyncio.timeout(self.election.retry_period):
                lease = json.decode(await self.client.call("GET", self._path))
                if lease["spec"].get("holderIdentity") == self.identity:
                    lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
                    await self.client.call("PUT", self._path, json.encode(lease))

    async def _try(self, seconds: float) -> bool:
        began = self._monotonic()
        try:
            async with asyncio.timeout(seconds):
                won = await self._claim()
        except _FAILURES as error:
            code = error.code if isinstance(error, Refusal) else 0
            self.in_touch = code == 409
            if code == 403:
                rule = _LEASES.rule("get", "create", "update")
                fix = f"add {rule} to a Role of this account in {self.election.namespace}, or set --lease-namespace"
                log.error("a permission is missing", error=str(error), fix=fix)
            elif not self.in_touch:
                log.warning("cannot reach the lease", lease=self.election.name, error=str(error) or "timed out")
            return False
        self.in_touch = True
        self._until = began + self.election.renew_deadline if won else -math.inf
        return self.leads()

    async def _claim(self) -> bool:
        election, now = self.election, micro_time(self.clock())
        ours = {"holderIdentity": self.identity, "leaseDurationSeconds": math.ceil(election.duration), "renewTime": now}
        try:
            lease = json.decode(await self.client.call("GET", self._path))
        except Refusal as refusal:
            if refusal.code != 404:
                raise
            # Someone deleted the Lease, but its holder may be at work until its time is up.
            if self._is_taken(self._seen or {}):
                return False
            metadata = {"name": election.name, "namespace": election.namespace}
            lease = {"apiVersion": _LEASES.api_version, "kind": "Lease", "metadata": metadata}
            body = lease | {"spec": ours | {"acquireTime": now, "leaseTransitions": 0}}
            await self.client.call("POST", _LEASES.path(election.namespace), json.encode(body))
            return True
        spec = lease.get("spec") or {}
        if spec != self._seen:
            self._seen, self._seen_at = spec, self._monotonic()
        if self._is_taken(spec):
            return False
        if spec.get("holderIdentity") != self.identity:
            ours |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        await self.client.call("PUT", self._path, json.encode(lease | {"spec": spec | ours}))
        return True

    def _is_taken(self, spec: RawObject) -> bool:
        ends: float = self._seen_at + (spec.get("leaseDurationSeconds") or 0)
        return spec.get("holderIdentity") not in (None, "", self.identity) and self._monotonic() < ends
