"""Which devices each node reaches and who holds them, kept up to date from the ledger."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from moorage.model.devices import CLAIM, CLASS, RULE, SLICE
from moorage.model.devices.claims import Holding, claim_of
from moorage.model.devices.classes import DeviceClass, by_resource, class_of
from moorage.model.devices.selectors import Lens, fields_of
from moorage.model.devices.slices import PoolId, Reach, Slice, slice_of
from moorage.model.devices.taints import Rulebook, rule_of, rules_apply
from moorage.model.objects import Key, Object
from moorage.scheduler.devices.pools import Holders, Part, Pool, State
from moorage.scheduler.devices.situations import Situations
from moorage.scheduler.plugin import Context

_MOST_LENSES = 32


class Inventory:
    def __init__(self, context: Context) -> None:
        self._table, self._store, self._features = context.table, context.store, context.features
        self.classes: dict[str, DeviceClass] = {}
        self.parts: list[list[Part]] = []  # for each row, in the order of the search
        self._resources: dict[str, DeviceClass] | None = None
        self._slices: dict[PoolId, dict[str, Slice]] = {}
        self._pools: dict[PoolId, Pool] = {}
        self._holders: dict[PoolId, dict[str, dict[Holding, Key]]] = {}
        self._counted: dict[Key, list[Holding]] = {}
        self._states: dict[Part, State] = {}
        self._situations: dict[Lens, Situations] = {}
        self._fields: set[str] = set()  # the unqualified names of all attributes and capacities
        self._epoch = -1
        self._seated: object = None  # the names and labels that `parts` was made for
        context.ledger.follow(CLASS, self._class_changed)
        context.ledger.follow(RULE, self._rule_changed)
        context.ledger.follow(SLICE, self._slice_changed)
        context.ledger.follow(CLAIM, self._claim_changed, _reflects)

    @property
    def resources(self) -> dict[str, DeviceClass]:
        """The extended resources that classes serve."""
        if self._resources is None:
            self._resources = by_resource(self.classes.values(), self._features)
        return self._resources

    def holders(self, pool: PoolId) -> Holders:
        return self._holders.get(pool) or {}

    def state(self, part: Part) -> State:
        state = self._states.get(part)
        if state is None:
            state = self._states[part] = part.state(self.holders(part.pool))
        return state

    def situations(self, lens: Lens) -> Situations:
        """The rows' devices as they are now, to someone who reads only these attributes."""
        if self._epoch != self._table.epoch:
            self._seat()
        lens = lens and lens & self._fields  # an expression's other words would make a new lens of each
        found = self._situations.get(lens)
        if found is None or found.littered:
            if len(self._situations) >= _MOST_LENSES:
                del self._situations[next(iter(self._situations))]
            found = self._situations[lens] = Situations(lens, self._features)
        found.update(self.parts, self.state)
        return found

    def _class_changed(self, old: Object | None, new: Object | None) -> None:
        if old is not None:
            del self.classes[old.name]
        if new is not None:
            self.classes[new.name] = new.view(class_of)
        self._resources, self._situations = None, {}
        self._rule_changed(None, None)  # a rule may name the class

    def _rule_changed(self, old: Object | None, new: Object | None) -> None:
        if old is None or new is None or old.spec != new.spec:
            self._pools, self._seated, self._epoch = {}, None, -1

    def _slice_changed(self, old: Object | None, new: Object | None) -> None:
        self._seated, self._epoch = None, -1
        if old is not None:
            pool = old.view(slice_of).pool
            self._pools.pop(pool, None)
            del self._slices[pool][old.name]
            if not self._slices[pool]:
                del self._slices[pool]
        if new is not None:
            added = new.view(slice_of)
            self._pools.pop(added.pool, None)
            self._fields |= fields_of(added.devices)
            self._slices.setdefault(added.pool, {})[new.name] = added

    def _claim_changed(self, old: Object | None, new: Object | None) -> None:
        if old is not None:
            for holding in self._counted.pop(old.key, ()):
                holders = self._holders[holding.pool]
                del holders[holding.device][holding]
                if not holders[holding.device]:
                    del holders[holding.device]
                if not holders:
                    del self._holders[holding.pool]
                self._touch(holding)
        if new is not None and (holdings := new.view(claim_of).holdings):
            sharing = self._features["DRAConsumableCapacity"]
            counted = [one if sharing else replace(one, share=None) for one in holdings if not one.admin]
            self._counted[new.key] = counted
            for holding in counted:
                self._holders.setdefault(holding.pool, {}).setdefault(holding.device, {})[holding] = new.key
                self._touch(holding)

    def _touch(self, holding: Holding) -> None:
        if pool := self._pools.get(holding.pool):
            for part in pool.affected_by(holding.device):
                if self._states.pop(part, None) is not None:
                    for situations in self._situations.values():
                        situations.stale[part] = None

    def _seat(self) -> None:
        table = self._table
        self._epoch = table.epoch
        seating = [(node.name, node.labels) for node in table.nodes]
        if seating == self._seated:
            return
        self._seated, self._states = seating, {}
        self.parts = [[] for _ in table.nodes]
        rules = map(rule_of, self._store.all(RULE)) if rules_apply(self._features) else ()
        rulebook = Rulebook(rules, self.classes)
        far_flaws: dict[str, Part] = {}
        for identity in sorted(self._slices):
            if identity not in self._pools:
                self._pools[identity] = Pool(identity, self._slices[identity].values(), rulebook, self._features)
            pool = self._pools[identity]
            within: dict[int, list[Reach]] = {}
            for reach in pool.reaches:
                for row in self._rows(reach):
                    within.setdefault(row, []).append(reach)
            flawed = not within
            for row, reaches in within.items():
                parts = pool.parts(tuple(reaches))
                self.parts[row] += parts
                flawed = flawed or any(part.flaw for part in parts)
            if flawed and pool.counter_slices:
                for part in pool.parts(()):
                    if part.flaw:
                        far_flaws.setdefault(part.flaw.kind, part)
        for seated in self.parts:
            # Every node sees a pool's counters, and so its flaw. One flaw of each kind has the effect of all.
            seated += [far for far in far_flaws.values() if not any(part.pool == far.pool for part in seated)]
            seated.sort(key=lambda part: (part.waits, part.pool))

    def _rows(self, reach: Reach) -> Iterable[int]:
        if reach.node:
            row = self._table.row_of.get(reach.node)
            return () if row is None else (row,)
        mask = self._table.alive if reach.terms is None else self._table.matching(reach.terms)
        rows: list[int] = np.flatnonzero(mask).tolist()
        return rows


def _reflects(stored: Object, assumed: Object) -> bool:
    """Whether the stored claim shows the reservation that was assumed last."""
    return stored.uid != assumed.uid or assumed.view(claim_of).consumers[-1] in stored.view(claim_of).consumers
