"""List, then watch, then list again when the server has forgotten where we were."""

import asyncio
from random import Random

from msgspec import DecodeError, Raw

from moorage.client.discovery import Resource
from moorage.client.listing import list_all, version_of, watch
from moorage.client.transport import Client, Unreachable
from moorage.live.logs import log
from moorage.live.mirror import Mirror
from moorage.model.decoding import parse
from moorage.model.errors import Refusal
from moorage.model.objects import Object

# All that the scheduler reads. The owners and Services give pods their default spread.
KINDS = (
    *("Node", "Pod", "Namespace", "PodDisruptionBudget", "PodGroup"),
    *("Service", "ReplicationController", "ReplicaSet", "StatefulSet"),
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass"),
    *("CSIDriver", "CSINode", "CSIStorageCapacity", "VolumeAttachment"),
    *("ResourceClaim", "ResourceSlice", "DeviceClass", "DeviceTaintRule"),
)
_FIELDS = {"Pod": "status.phase!=Succeeded,status.phase!=Failed"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 15.0
_WATCH_SECONDS = 300, 600  # spread out, so that the watches don't all end together


class Feed:
    """Keeps one kind of the mirror up to date."""

    def __init__(self, client: Client, resource: Resource, mirror: Mirror, random: Random) -> None:
        self.client, self.resource, self.mirror, self.random = client, resource, mirror, random
        self.synced = asyncio.Event()
        self.lacks = ""  # the rule that the account's role needs, while the server forbids the list or the watch
        self._fields = _FIELDS.get(resource.kind, "")
        self._version = ""

    async def run(self) -> None:
        pause, clock = _FIRST_PAUSE, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except Refusal as refusal:
                self._heed(refusal)
            except (Unreachable, DecodeError) as error:
                log.warning("cannot watch", kind=self.resource.kind, error=str(error))
            if clock() - began > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            else:
                await asyncio.sleep(pause * self.random.uniform(1, 1.5))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _heed(self, refusal: Refusal) -> None:
        # 504 is "too large resource version": the server's storage was put back to an earlier state.
        if refusal.code in (403, 404, 410, 504):
            self._version = ""
        if refusal.code == 403:
            self.lacks = self.resource.rule("list", "watch")
            fix = f"add {self.lacks} to a ClusterRole of this account"
            log.error("a permission is missing", error=refusal.message, fix=fix)
            return
        if refusal.code == 404:  # the API is no longer served
            self.lacks = ""
            self.mirror.replace(self.resource.kind, ())
            self.synced.set()
        log.warning("cannot watch", kind=self.resource.kind, code=refusal.code, error=refusal.message)

    async def _list(self) -> None:
        listing = await list_all(self.client, self.resource, self._read, fields=self._fields)
        self.mirror.replace(self.resource.kind, listing.items)
        self._version = listing.version
        self.synced.set()

    async def _watch(self) -> None:
        seconds = self.random.randint(*_WATCH_SECONDS)
        async for events in watch(self.client, self.resource, self._version, seconds, self._fields):
            self.lacks = ""
            for event in events:
                if event.type == "BOOKMARK":
                    self._version = version_of(event.object)
                    continue
                obj, self._version = self._read(event.object)
                if event.type == "DELETED":
                    self.mirror.remove(obj.key)
                else:
                    self.mirror.put(obj, self._version)

    def _read(self, data: Raw) -> tuple[Object, str]:
        # A copy, or each object would keep its whole page alive.
        return parse(bytes(data), None, self.resource.api_version, self.resource.kind), version_of(data)
