"""How many disks of each CSI driver a node can attach."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import astuple

from moorage.model.pod import Pod
from moorage.model.volumes import Disk
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugin import Context, Detail, Plugin, Refused, Rule
from moorage.scheduler.view import View
from moorage.scheduler.volumes.mounts import Mounts

_MISSING = np.nan  # the limit of a node without the driver, which no count exceeds


def _limits(context: Context, driver: str) -> Numbers:
    def build() -> Numbers:
        limits = np.full(len(table), _MISSING)
        for node in store.all("CSINode"):
            for entry in node.spec.get("drivers") or ():
                if entry.get("name") == driver and node.name in table.row_of:
                    limits[table.row_of[node.name]] = (entry.get("allocatable") or {}).get("count", np.inf)
        return limits

    table, store = context.table, context.store
    return table.cached((_limits, driver, store.last_change("CSINode")), build)


def _volume_count(pod: Pod) -> int:
    return len(pod.shape.volumes)


class _Limits(Rule):
    def __init__(self, context: Context, disks: set[Disk]) -> None:
        self._context, self._table, self._mounts = context, context.table, context.shared(Mounts).refresh()
        self._disks: dict[str, list[Disk]] = {}
        for disk in sorted(disks, key=astuple):
            self._disks.setdefault(disk.driver, []).append(disk)

    def _must_be_installed(self, driver: str) -> bool:
        features, known = self._context.features, self._context.store.find("CSIDriver", driver)
        if known is None or not features["VolumeLimitScaling"]:
            return False
        return bool(known.spec.get("preventPodSchedulingIfMissing")) or not features["csi_driver_must_opt_in"]

    def _added(self, disks: list[Disk], view: View) -> Numbers | int:
        """How many of these each node would have to attach."""
        mounts = self._mounts
        special = [disk for disk in disks if disk.plugin or disk in mounts.holders]
        added: Numbers | int = len(disks) - len(special)
        for disk in special:
            new = mounts.counting(disk.plugin).astype(float) if disk.plugin else np.ones(len(self._table))
            new[list(mounts.holders.get(disk, ()))] = 0
            added = added + view.pick(new)
        return added

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        for driver, disks in self._disks.items():
            limits = view.pick(_limits(self._context, driver))
            if self._must_be_installed(driver):
                yield Refused(f"{driver} CSI driver is not installed on the node", np.isnan(limits), True)
            added = self._added(disks, view)
            held = view.pick(self._mounts.counts[driver]) if driver in self._mounts.counts else 0
            over = held + added > limits
            if not isinstance(added, int):
                over &= added > 0
            if view.hypothetical:
                coming = 0 if view.nominees is None else view.nominees.total(_volume_count, _volume_count)
                unsure = among & view.differing() & (held + coming + len(disks) > limits)
                for slot in np.flatnonzero(unsure).tolist():
                    row = view.row(slot)
                    mounted = self._mounts.mounted(view.pods(slot), row)
                    there = [one for one in mounted | self._mounts.attached(row) if one.driver == driver]
                    new = {disk for disk in disks if self._mounts.counts_on(disk, row)} - mounted
                    over[slot] = bool(new) and len(there) + len(new) > limits[slot]
            yield Refused("node(s) exceed max volume count", over, True, driver)

    def explain(self, refused: Refused, row: int) -> Detail:
        if (driver := refused.subject) is None:
            return Detail(refused.event)
        held = self._mounts.counts[driver][row] if driver in self._mounts.counts else 0
        most, wanted = _limits(self._context, driver)[row], len(self._disks[driver])
        users = tuple(key for key, pod in self._table.pods[row].items() if self._mounts.disks(pod))
        text = f"the node has {held:.0f} of its {most:.0f} {driver} volumes attached, and the pod needs {wanted}"
        return Detail(text, users, shortfall=held + wanted - most)


class NodeVolumeLimits(Plugin):
    per_pod = True

    def prepare(self, pod: Pod) -> Rule | None:
        if not (self.context.store.all("CSINode") or self.features["VolumeLimitScaling"]):
            return None
        disks = self.context.shared(Mounts).disks(pod)
        return _Limits(self.context, disks) if disks else None
