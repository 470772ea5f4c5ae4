"""Disks that two pods of a node cannot share, and claims that only one pod may use."""

from collections.abc import Iterable

import numpy as np

from moorage.model.objects import Key, RawObject
from moorage.model.pod import Pod
from moorage.model.volumes import claim_of, claims_of, unshareable_in
from moorage.scheduler.arrays import Mask
from moorage.scheduler.plugin import Context, Detail, Plugin, Refused, Rule
from moorage.scheduler.plugins.neighbours import listed
from moorage.scheduler.view import View
from moorage.scheduler.volumes.mounts import Mounts, needed_claim

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


def _clash(ours: RawObject, theirs: RawObject) -> bool:
    name = unshareable_in(ours)
    if name is None or name != unshareable_in(theirs):
        return False
    field = name[0]
    one, other = ours[field], theirs[field]
    shared = one.get("readOnly") and other.get("readOnly") and field != "awsElasticBlockStore"
    reachable = field != "rbd" or not set(one.get("monitors") or ()).isdisjoint(other.get("monitors") or ())
    return reachable and not shared


def _slots(view: View, rows: list[int], among: Mask) -> list[int]:
    """Those of these rows, and of the rows that have nominees."""
    wanted = np.zeros(len(view.table), dtype=bool)
    wanted[[*rows, *view.table.nominees]] = True
    slots: list[int] = np.flatnonzero(among & view.pick(wanted)).tolist()
    return slots


class _Restrictions(Rule):
    def __init__(self, context: Context, disks: list[RawObject], exclusive: list[Key]) -> None:
        self._table, self._disks, self._exclusive = context.table, disks, exclusive
        self._mounts = context.shared(Mounts).refresh()

    def _rivals(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if any(_clash(a, b) for a in self._disks for b in pod.shape.volumes)]

    def _users(self) -> list[Pod]:
        return [pod for key in self._exclusive for pods in self._mounts.users.get(key, {}).values() for pod in pods]

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        table = self._table
        if self._disks:
            clashing = np.zeros(len(view), dtype=bool)
            homes = [row for disk in self._disks for row in self._mounts.users.get(unshareable_in(disk), ())]
            for slot in _slots(view, homes, among):
                clashing[slot] = bool(self._rivals(view.pods(slot)))
            yield Refused("node(s) had no available disk", clashing, True)
        users = self._users()
        if users or (self._exclusive and view.nominees is not None):
            taken = np.full(len(view), bool(users))
            homes = [table.row_of[pod.node] for pod in users]
            for slot in _slots(view, homes, among) if view.hypothetical else ():
                here = any(key in self._exclusive for pod in view.pods(slot) for key, _ in claims_of(pod))
                taken[slot] = here or any(home != view.row(slot) for home in homes)
            yield Refused(_IN_USE, taken, True)

    def explain(self, refused: Refused, row: int) -> Detail:
        if refused.event == _IN_USE:
            keys = tuple(pod.key for pod in self._users())
            return Detail(f"its ReadWriteOncePod claim is in use by {listed(keys) or 'a nominated pod'}", keys)
        keys = tuple(pod.key for pod in self._rivals(self._table.pods[row].values()))
        return Detail(f"its disk is mounted by {listed(keys) or 'a nominated pod'}", keys)


class VolumeRestrictions(Plugin):
    per_pod = True

    def prepare(self, pod: Pod) -> Rule | None:
        claims = [needed_claim(self.context, key) for key, ephemeral in claims_of(pod) if not ephemeral]
        exclusive = [claim.key for claim in claims if "ReadWriteOncePod" in claim.view(claim_of).traits.modes]
        disks = [volume for volume in pod.shape.volumes if unshareable_in(volume)]
        return _Restrictions(self.context, disks, exclusive) if disks or exclusive else None
