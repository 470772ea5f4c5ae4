"""The free volumes of each storage class, in arrays, so that every node's best match is found at once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from moorage.model.objects import Key, Object
from moorage.model.selectors import NodeTerm
from moorage.model.volumes import VOLUME, Claim, Traits, volume_of
from moorage.scheduler.arrays import Interned, Mask, Rows
from moorage.scheduler.plugin import Context
from moorage.scheduler.table import NodeTable


def reach(table: NodeTable, terms: tuple[NodeTerm, ...] | None) -> Mask:
    return table.alive if terms is None else table.cached((reach, terms), lambda: table.matching(terms))


class Shelf:
    """Volumes are numbered from the smallest up, and `len(volumes)` stands for none."""

    def __init__(self, table: NodeTable, volumes: list[Object]) -> None:
        self.epoch, self._size = table.epoch, len(table)
        self.volumes = sorted(volumes, key=lambda obj: obj.view(volume_of).size)
        self.number_of = {obj.name: number for number, obj in enumerate(self.volumes)}
        self.free = np.ones(len(volumes), dtype=bool)
        views = [obj.view(volume_of) for obj in self.volumes]
        self.sizes = np.array([view.size for view in views], dtype=float)
        self._labels: dict[str, Interned[str]] = {}
        self._traits: dict[Traits, int] = {}
        self._trait_codes = np.array(
            [self._traits.setdefault(v.traits, len(self._traits)) for v in views], dtype=np.intp
        )
        areas: dict[tuple[NodeTerm, ...] | None, int] = {}
        self._areas = np.array([areas.setdefault(view.terms, len(areas)) for view in views], dtype=np.intp)
        rows = [np.flatnonzero(table.alive if terms is None else table.matching(terms)) for terms in areas]
        self._area_count = len(areas)
        self._pair_rows = np.concatenate([np.zeros(0, dtype=np.intp), *rows])
        self._pair_areas = np.repeat(np.arange(len(areas)), [len(one) for one in rows]) if rows else self._pair_rows

    def best(self, claim: Claim, taken: Sequence[Rows]) -> Rows:
        """For each row, the smallest volume that serves the claim and that the pod's other claims have not taken."""
        none, numbers = len(self.volumes), self._serving(claim)
        best = np.full(self._size, none)
        for more in reversed(range(len(taken) + 1)):
            first = np.full(self._area_count, none)
            first[self._areas.take(numbers)[::-1]] = numbers[::-1]  # the last write, the smallest, stays
            offered = first.take(self._pair_areas)
            for other in taken:
                offered[offered == other.take(self._pair_rows)] = none
            np.minimum.at(best, self._pair_rows, offered)
            if more:
                numbers = numbers[first.take(self._areas.take(numbers)) != numbers]
        return best

    def _serving(self, claim: Claim) -> Rows:
        fitting = self.free & (self.sizes >= claim.size)
        serving = [traits.serve(claim.traits) for traits in self._traits]
        if not all(serving):
            fitting &= np.array(serving).take(self._trait_codes)
        for requirement in claim.selector.requirements:
            if requirement.key not in self._labels:
                self._labels[requirement.key] = Interned(partial(_label, requirement.key), self.volumes)
            fitting &= self._labels[requirement.key].accepted(requirement)
        return fitting.nonzero()[0]


def _label(key: str, obj: Object) -> str | None:
    return obj.labels.get(key)


class Shelves:
    def __init__(self, context: Context) -> None:
        self._table = context.table
        self.promised: dict[Key, dict[str, Object]] = {}  # by the claim that they refer to
        self._free: dict[str, dict[str, Object]] = {}
        self._shelves: dict[str, Shelf] = {}
        context.ledger.follow(VOLUME, self._changed)

    def of(self, storage_class: str) -> Shelf:
        shelf = self._shelves.get(storage_class)
        if shelf is None or shelf.epoch != self._table.epoch:
            shelf = self._shelves[storage_class] = Shelf(self._table, list(self._free.get(storage_class, {}).values()))
        return shelf

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old is not None:
            volume = old.view(volume_of)
            if volume.claim:
                del self.promised[volume.claim][old.name]
                if not self.promised[volume.claim]:
                    del self.promised[volume.claim]
            elif self._free.get(volume.storage_class, {}).pop(old.name, None) and volume.storage_class in self._shelves:
                shelf = self._shelves[volume.storage_class]
                shelf.free[shelf.number_of[old.name]] = False
        if new is not None:
            volume = new.view(volume_of)
            if volume.claim:
                self.promised.setdefault(volume.claim, {})[new.name] = new
            elif volume.available:
                self._free.setdefault(volume.storage_class, {})[new.name] = new
                self._shelves.pop(volume.storage_class, None)
