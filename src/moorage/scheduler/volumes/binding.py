"""A bound claim's volume must reach the node. An unbound one needs a volume there, or a class that can make one."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np
from msgspec import Struct

from moorage.model.decoding import annotated
from moorage.model.errors import Doubt
from moorage.model.objects import Object
from moorage.model.pod import Pod
from moorage.model.quantity import quantity
from moorage.model.rules import ZONE
from moorage.model.selectors import label_selector
from moorage.model.volumes import (
    CLASS,
    OLD_ZONE,
    SELECTED_NODE,
    VOLUME,
    claim_of,
    claims_of,
    class_of,
    has_migrated,
    migrated_terms,
    promised,
    volume_of,
)
from moorage.scheduler.arrays import Mask, Numbers, Rows
from moorage.scheduler.plugin import Context, Detail, Plugin, Refused, Reservation, Rule, SchedulerError, Unschedulable
from moorage.scheduler.view import View
from moorage.scheduler.volumes.mounts import Mounts, needed_claim
from moorage.scheduler.volumes.shelf import Shelves, reach

_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_UNTRANSLATED = 'running "VolumeBinding" filter plugin: could not translate pv'
_NO_SPACE = "node(s) did not have enough free storage"


class _Match(Struct):
    """For each row, which of `volumes` the claim would get; past their end if it needs a new one."""

    claim: Object
    volumes: list[Object]
    numbers: Rows


def _largest_volumes(context: Context, storage_class: str) -> Numbers:
    def build() -> Numbers:
        largest = np.full(len(table), -1.0)
        for obj in store.all("CSIStorageCapacity"):
            size = obj.raw.get("maximumVolumeSize", obj.raw.get("capacity"))
            if obj.raw.get("storageClassName") == storage_class and size is not None:
                near = table.selected(label_selector(obj.raw.get("nodeTopology")))
                np.maximum(largest, quantity(size).value, out=largest, where=near)
        return largest

    table, store = context.table, context.store
    return table.cached((_largest_volumes, storage_class, store.last_change("CSIStorageCapacity")), build)


class _Binding(Rule):
    lists_all = True

    def __init__(self, context: Context, bound: list[Object], waiting: list[Object]) -> None:
        self._context, self._table, self._store = context, context.table, context.store
        self._garbled: list[tuple[str, Mask]] = []
        volumes = [(claim, self._store.find(VOLUME, claim.view(claim_of).volume)) for claim in bound]
        self._far = [(claim, v, ~self._reach(v)) for claim, v in volumes if v is not None]
        self._lacking: dict[str, list[tuple[Object, Mask]]] = {_NO_VOLUME: [], _NO_SPACE: []}
        self._matches: list[_Match] = []
        if waiting:
            context.shared(Mounts)  # it tells the ledger when an assumed claim or volume is confirmed
            self._match(waiting)

    def _reach(self, obj: Object) -> Mask:
        table, volume = self._table, obj.view(volume_of)
        if not (volume.disk and (plugin := volume.disk.plugin)):
            return reach(table, volume.terms)
        migrated = table.cached(
            (has_migrated, plugin, self._store.last_change("CSINode")),
            lambda: table.named(node.name for node in self._store.all("CSINode") if has_migrated(node, plugin)),
        )
        zones = obj.labels.get(OLD_ZONE, obj.labels.get(ZONE, "")).split("__")
        if "gce" in plugin and len(zones) > 1:  # a regional disk, whose region is read from its zones' names
            self._garbled += [(zone, migrated) for zone in zones if zone.count("-") != 2]
        return np.where(migrated, reach(table, obj.view(migrated_terms)), reach(table, volume.terms))

    def _match(self, waiting: list[Object]) -> None:
        table, shelves = self._table, self._context.shared(Shelves)
        undecided, nothing = table.alive, table.cached(_Match, lambda: np.zeros(len(table), dtype=np.intp))
        for obj in sorted(waiting, key=lambda obj: (not obj.view(claim_of).selected_node, obj.view(claim_of).size)):
            claim = obj.view(claim_of)
            own = [
                one
                for one in shelves.promised.get(obj.key, {}).values()
                if (volume := one.view(volume_of)).is_for(obj)
                and volume.size >= claim.size
                and volume.traits.is_like(claim.traits)
            ]
            if claim.selected_node:
                match, elsewhere = _Match(obj, [], nothing), ~table.named([claim.selected_node])
                self._lacking[_NO_VOLUME].append((obj, elsewhere))
                undecided = undecided & ~elsewhere
            elif own:
                match = _Match(obj, own[:1], (~reach(table, own[0].view(volume_of).terms)).astype(np.intp))
            else:
                shelf = shelves.of(claim.storage_class)
                taken = [other.numbers for other in self._matches if other.volumes is shelf.volumes]
                match = _Match(obj, shelf.volumes, shelf.best(claim, taken) if shelf.volumes else nothing)
            self._matches.append(match)
        # A node's answer is that of the first claim which cannot be provisioned there.
        for match in self._matches:
            missing = match.numbers >= len(match.volumes)
            for event, impossible in self._provisioning(match.claim):
                hit = undecided & missing & impossible
                self._lacking[event].append((match.claim, hit))
                undecided = undecided & ~hit

    def _provisioning(self, obj: Object) -> Iterable[tuple[str, Mask]]:
        claim = obj.view(claim_of)
        found = self._store.find(CLASS, claim.storage_class)
        assert found is not None
        kind = found.view(class_of)
        yield _NO_VOLUME, ~reach(self._table, kind.terms) if kind.provisioner else self._table.alive
        if (driver := self._store.find("CSIDriver", kind.provisioner)) and driver.spec.get("storageCapacity"):
            yield _NO_SPACE, _largest_volumes(self._context, found.name) < claim.size

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        for zone, nodes in self._garbled:
            if (view.pick(nodes) & among).any():
                why = f"zone in unexpected format, expected: {{locale}}-{{region}}-{{zone}}, got: {zone}"
                raise SchedulerError(f"{_UNTRANSLATED}: failed to get region from zones: {why}")
        masks = {_OUT_OF_REACH: [far for _, _, far in self._far]}
        masks |= {event: [mask for _, mask in lacking] for event, lacking in self._lacking.items()}
        return [Refused(event, view.pick(reduce(or_, some))) for event, some in masks.items() if some]

    def explain(self, refused: Refused, row: int) -> Detail:
        if refused.event == _OUT_OF_REACH:
            obj, volume = next((claim, volume) for claim, volume, far in self._far if far[row])
            where = " or ".join(map(str, volume.view(volume_of).terms or ()))
            text = f"the claim {obj.name} is bound to the volume {volume.name}, which only reaches {where}"
            return Detail(text, (obj.key, volume.key), subject=volume.view(volume_of).terms)
        obj = next(claim for claim, mask in self._lacking[refused.event] if mask[row])
        claim = obj.view(claim_of)
        if refused.event == _NO_SPACE:
            text = f"the class {claim.storage_class} reports too little capacity here for the claim {obj.name}"
        elif claim.selected_node not in ("", self._table.names[row]):
            text = f"the claim {obj.name} is being provisioned for the node {claim.selected_node}"
        else:
            text = (
                f"no free volume here serves the claim {obj.name}, and the class {claim.storage_class} can't make one"
            )
        return Detail(text, (obj.key,))

    def reserve(self, pod: Pod, row: int) -> Reservation | None:
        prepared = [
            promised(match.volumes[number], match.claim)
            if (number := int(match.numbers[row])) < len(match.volumes)
            else annotated(match.claim, {SELECTED_NODE: pod.node})
            for match in self._matches
        ]
        unscored = prepared and self._context.features["StorageCapacityScoring"]
        doubts = (Doubt("gate StorageCapacityScoring", "its score is not modelled"),) if unscored else ()
        return Reservation(tuple(prepared), doubts=doubts)


class VolumeBinding(Plugin):
    per_pod = True

    def prepare(self, pod: Pod) -> Rule | None:
        claims: dict[str, Object] = {}
        for key, ephemeral in claims_of(pod):
            if ephemeral and self.context.ledger.get(key) is None:
                raise Unschedulable(
                    f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{key[2]}"'
                )
            claim = claims[key[2]] = needed_claim(self.context, key)
            if claim.status.get("phase") == "Lost":
                volume = claim.view(claim_of).volume
                raise Unschedulable(
                    f'persistentvolumeclaim "{claim.name}" bound to non-existent persistentvolume "{volume}"'
                )
            if claim.deleted is not None:
                raise Unschedulable(f'persistentvolumeclaim "{claim.name}" is being deleted')
            if ephemeral and not (claim.controller and claim.controller.uid == pod.uid):
                raise Unschedulable(f"PVC {claim.path} was not created for pod {pod.path} (pod is not owner)")
        waiting = [claim for claim in claims.values() if not claim.view(claim_of).bound]
        for obj in waiting:
            kind = self.context.store.find(CLASS, name := obj.view(claim_of).storage_class)
            if obj.view(claim_of).volume or not (kind and kind.view(class_of).waits):
                others = ", ".join(one.name for one in self.context.store.all(CLASS)) or "none"
                why = (
                    f"the class {name} does not exist (there is {others})"
                    if name and not kind
                    else "no volume serves it"
                )
                why = why if name else f"it has no storage class, and {why}"
                detail = Detail(f"the claim {obj.name} is not bound: {why}", (obj.key,), subject=obj.key)
                raise Unschedulable("pod has unbound immediate PersistentVolumeClaims", detail)
        bound = [claim for claim in claims.values() if claim not in waiting]
        return _Binding(self.context, bound, waiting) if claims else None
