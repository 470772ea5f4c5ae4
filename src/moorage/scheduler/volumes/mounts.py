"""Which nodes' pods mount which claims and disks, kept up to date row by row."""

from collections.abc import Hashable, Iterable

import numpy as np

from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.model.volumes import (
    CLAIM,
    CLASS,
    MIGRATED,
    VOLUME,
    Disk,
    claim_of,
    claims_of,
    disk_of,
    has_migrated,
    unshareable_in,
    volume_of,
)
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugin import Context, Detail, Unschedulable
from moorage.store import Index

_PLUGIN_DRIVERS = {plugin: driver for _, plugin, driver in MIGRATED.values()}
_BY_NODE = Index(lambda attachment: (attachment.spec.get("nodeName"),))


def needed_claim(context: Context, key: Key) -> Object:
    claim = context.ledger.get(key)
    if claim is None:
        detail = Detail(f"the claim {key[1]}/{key[2]} does not exist", (key,), subject=key)
        raise Unschedulable(f'persistentvolumeclaim "{key[2]}" not found', detail)
    return claim


class Mounts:
    def __init__(self, context: Context) -> None:
        self._context, self._table = context, context.table
        self.users: dict[Hashable, dict[int, list[Pod]]] = {}  # a claim or an unshareable disk -> row -> pods
        self.holders: dict[Disk, dict[int, None]] = {}
        self.counts: dict[str, Numbers] = {}  # of each driver's disks
        self._rows: dict[int, tuple[list[Hashable], set[Disk]]] = {}
        self._stale: set[int] = set()
        self._clock = -1
        self._stamp: object = None
        context.ledger.follow(CLAIM, self._claim_changed, _shows_choice)
        context.ledger.follow(VOLUME, self._volume_changed, _shows_promise)
        context.ledger.follow("VolumeAttachment", self._attachment_changed)

    def _claim_changed(self, old: Object | None, new: Object | None) -> None:
        self._stale.update(self.users.get((new or old).key, ()))  # type: ignore[union-attr]

    def _volume_changed(self, old: Object | None, new: Object | None) -> None:
        if claim := (new or old).view(volume_of).claim:  # type: ignore[union-attr]
            self._stale.update(self.users.get(claim, ()))

    def _attachment_changed(self, old: Object | None, new: Object | None) -> None:
        if (row := self._table.row_of.get((new or old).spec.get("nodeName") or "")) is not None:  # type: ignore[union-attr]
            self._stale.add(row)

    def refresh(self) -> "Mounts":
        table = self._table
        touched = table.touched_since(self._clock)
        stamp = len(table), self._context.store.last_change(CLASS, "CSINode")
        if touched is None or stamp != self._stamp:
            self.users, self.holders, self.counts, self._rows = {}, {}, {}, {}
            touched = list(range(len(table)))
        for row in self._stale.union(touched):
            self._recount(row)
        self._clock, self._stamp, self._stale = table.clock, stamp, set()
        return self

    def _recount(self, row: int) -> None:
        claims, disks = self._rows.pop(row, ([], set()))
        for key in claims:
            _withdraw(self.users, key, row)
        for disk in disks:
            if row in self.holders.get(disk, ()):
                _withdraw(self.holders, disk, row)
            self.counts[disk.driver][row] -= 1
        pods = [pod for pod in self._table.pods[row].values() if pod.shape.volumes]
        claims = []
        for pod in pods:
            keys: list[Hashable] = [key for key, _ in claims_of(pod)]
            if len(keys) < len(pod.shape.volumes):
                keys += filter(None, map(unshareable_in, pod.shape.volumes))
            for key in keys:
                self.users.setdefault(key, {}).setdefault(row, []).append(pod)
            claims += keys
        disks = self.mounted(pods, row)
        for disk in disks:
            self.holders.setdefault(disk, {})[row] = None
        disks |= self.attached(row)
        for disk in disks:
            if disk.driver not in self.counts:
                self.counts[disk.driver] = np.zeros(len(self._table))
            self.counts[disk.driver][row] += 1
        if claims or disks:
            self._rows[row] = list(dict.fromkeys(claims)), disks

    def mounted(self, pods: Iterable[Pod], row: int) -> set[Disk]:
        return {disk for pod in pods for disk in self.disks(pod) if self.counts_on(disk, row)}

    def attached(self, row: int) -> set[Disk]:
        """These count even without a pod, and then once more for a new pod that wants them."""
        store, disks = self._context.store, set()
        for attachment in store.lookup("VolumeAttachment", _BY_NODE, self._table.names[row]):
            volume = store.find(VOLUME, (attachment.spec.get("source") or {}).get("persistentVolumeName") or "")
            if volume and (disk := volume.view(volume_of).disk) and not disk.plugin:
                disks.add(Disk(attachment.spec.get("attacher") or "", disk.handle))
        return disks

    def counts_on(self, disk: Disk, row: int) -> bool:
        return not disk.plugin or bool(self.counting(disk.plugin)[row])

    def counting(self, plugin: str) -> Mask:
        """The nodes on which an in-tree plugin's disks count against its CSI driver's limit."""
        table, store = self._table, self._context.store
        always = "portworx" not in plugin or self._context.features["portworx_volumes_always_count"]
        return table.cached(
            (Mounts, plugin, store.last_change("CSINode")),
            lambda: table.named(node.name for node in store.all("CSINode") if always or has_migrated(node, plugin)),
        )

    def disks(self, pod: Pod) -> set[Disk]:
        found = [disk_of(volume) for volume in pod.shape.volumes]
        found += [self._disk_behind(claim) for key, _ in claims_of(pod) if (claim := self._context.ledger.get(key))]
        return set(filter(None, found))

    def _disk_behind(self, obj: Object) -> Disk | None:
        claim, store = obj.view(claim_of), self._context.store
        if claim.volume and (volume := store.find(VOLUME, claim.volume)):
            return volume.view(volume_of).disk
        kind = store.find(CLASS, claim.storage_class)
        name: str = kind.raw.get("provisioner") or "" if kind else ""
        return Disk(_PLUGIN_DRIVERS.get(name, name), f" {obj.path}", name * (name in _PLUGIN_DRIVERS)) if name else None


def _withdraw(index: dict, key: object, row: int) -> None:  # type: ignore[type-arg]
    del index[key][row]
    if not index[key]:
        del index[key]


def _shows_choice(stored: Object, assumed: Object) -> bool:
    return bool(stored.view(claim_of).selected_node or stored.view(claim_of).bound) or stored.uid != assumed.uid


def _shows_promise(stored: Object, assumed: Object) -> bool:
    return stored.view(volume_of).claim is not None or stored.uid != assumed.uid
