"""For one set of requests: which nodes have room, and their two resource scores, kept up to date row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from moorage.model.demand import Demand
from moorage.scheduler.arrays import ALL_ROWS, EXCLUDED, ONE_ROW, Arithmetic, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context
from moorage.scheduler.plugins.resources import (
    CORE_RESOURCES,
    Fit,
    NodeResourcesBalancedAllocation,
    NodeResourcesFit,
    device_backed,
    overflows,
    twice_the_deviation,
)
from moorage.scheduler.table import HELD

_ROWS_FOR_A_PASS = 600  # scoring one row alone costs about as much as this many in a pass over all
_EVERY_ROW = ()
_HELD_CPU, _HELD_MEMORY = HELD["cpu"], HELD["memory"]
_NEUTRAL = 75  # the relative score of a pod that leaves the balance as it is


class Columns(Struct):
    """Arrays, or cells for one row."""

    how: Arithmetic
    loads: list[tuple[str, Any, Any, bool]]  # the request, use, allocatable, and whether a node with room may overflow
    scored: tuple[list[tuple[int, Any]], Any, Any]  # as `NodeResourcesFit.score` takes them
    present: list[Any] | None  # which nodes have each balanced resource, unless all do
    balance: Any  # without the pod, halved
    limits: list[tuple[str, Any, Any]]  # the request, use and limit


class Basis:
    """What pods share that ask for the same resources, in any amounts. `padded` if they score by other amounts."""

    def __init__(
        self,
        context: Context,
        asked: Sequence[str],
        padded: bool,
        fit: NodeResourcesFit | None,
        scorer: tuple[NodeResourcesFit, int] | None,
        balancer: tuple[NodeResourcesBalancedAllocation, int] | None,
    ) -> None:
        self.context, self.table, self.volatile = context, context.table, False
        table, alive = context.table, context.table.alive
        plugin, self._balance_weight = balancer or (None, 0)
        # A scalar resource counts only for pods that ask for it.
        scored = {r: w for r, w in scorer[0].weights.items() if r in CORE_RESOURCES or r in asked} if scorer else {}
        self._scorer: NodeResourcesFit | None = scorer[0] if scorer and scored else None
        self._fit_weight = scorer[1] if scorer else 0
        balanced = [r for r in plugin.resources if r in CORE_RESOURCES or r in asked] if plugin else []
        if not any(resource in asked for resource in balanced):
            balanced = []
        self._relative = bool(balanced and plugin and plugin.relative)
        self.limits = {} if fit is None else fit.limits(asked)
        # The balanced loads come first. Where the other score reads the same ones, their shares are computed once.
        self._balanced = len(balanced)
        held = HELD if padded or table.has_stand_ins else {}
        pairs = list(dict.fromkeys([*((r, r) for r in balanced), *((r, held.get(r, r)) for r in scored)]))
        loads = [self._load(*pair) for pair in pairs]
        present = [(allocatable < np.inf).astype(float) for _, _, allocatable, _ in loads]
        slots = [pairs.index((resource, held.get(resource, resource))) for resource in scored]
        weights = [present[slot] * weight for slot, weight in zip(slots, scored.values(), strict=True)]
        total, even = sum(weights, np.zeros(len(table))), present[: len(balanced)]
        self.arrays = Columns(
            ALL_ROWS,
            loads,
            (
                [(slot, None if (w[alive] == 1).all() else w) for slot, w in zip(slots, weights, strict=True)],
                float(total[0]) if len(total) and 0 < total.min() == total.max() else np.maximum(total, 1),
                None if total[alive].all() else np.where(total > 0, 0.0, MAX_SCORE),
            ),
            None if all(there[alive].all() for there in even) else even,
            np.zeros(len(table)),
            [(resource, table.used(resource), limit) for resource, limit in self.limits.items()],
        )
        self.cells = Columns(ONE_ROW, *(_cells(getattr(self.arrays, part)) for part in Columns.__struct_fields__[1:]))
        self.offsets = (
            self._scorer.offset * self._fit_weight if self._scorer else 0,
            _NEUTRAL * self._balance_weight * self._relative,
        )
        self.most_touched = 4 + len(table) // _ROWS_FOR_A_PASS
        self.nothing: dict[str, float] = dict.fromkeys([name for _, name in pairs], 0.0)
        self.least_room = dict.fromkeys(self.limits, np.inf)  # no node has less
        self.clock = -1

    def _load(self, resource: str, used_as: str) -> tuple[str, Numbers, Numbers, bool]:
        """Allocatable is infinite where there is none."""
        used, allocatable = self.table.used(used_as), self.table.allocatable(resource)
        checked = used_as in self.limits and not (self._scorer and self._scorer.looks_up)
        if device_backed(self.context, resource):
            from moorage.scheduler.devices import totals

            self.volatile, checked = True, False  # the table's log does not tell when devices change
            devices, taken = totals(self.context, resource)
            used, allocatable = np.where(allocatable > 0, used, taken), np.where(allocatable > 0, allocatable, devices)
        return (
            used_as,
            used,
            allocatable if allocatable.all() else np.where(allocatable, allocatable, np.inf),
            not checked,
        )

    def catch_up(self) -> None:
        touched, least = self.table.touched_since(self.clock), self.least_room
        rows: Sequence[Any]
        if touched is None or len(touched) > self.most_touched:
            columns, rows = self.arrays, [_EVERY_ROW]
            for name, used, limit in columns.limits:
                room = limit - used
                least[name] = room.item(room.argmin()) if len(room) else np.inf
        else:
            columns, rows = self.cells, touched
            for row in touched:
                for name, used, limit in columns.limits:
                    if (room := limit[row] - used[row]) < least[name]:
                        least[name] = room
        if self._relative:
            for at in rows:
                whole = self._balance(columns, at, _shares(columns, at, self.nothing), columns.how.minus_50)
                columns.balance[at] = columns.how.floor(whole) * 0.5
        self.clock = self.table.clock

    def scores(self, columns: Columns, at: Any, requests: dict[str, float]) -> tuple[Any, Any]:
        """Weighted, less `offsets`: for the fit, and for the balance. They mean nothing for a node without room."""
        how, shares = columns.how, _shares(columns, at, requests)
        fit = even = 0
        if self._balanced:
            even = self._balance(columns, at, shares, how.minus_25 if self._relative else how.minus_50)
            if self._relative:
                even -= columns.balance[at]  # exact, as neither is less than half the other
            even = how.floor(even)
            if self._balance_weight != 1:
                even *= self._balance_weight
        if self._scorer is not None:
            fit = self._scorer.score(how, columns.scored, shares, at)
            if self._fit_weight != 1:
                fit *= self._fit_weight
        return fit, even

    def _balance(self, columns: Columns, at: Any, shares: list[Any], slope: Any) -> Any:
        present = columns.present and [there[at] for there in columns.present]
        # The score is 100 * (1 - deviation). Scaling by a power of two leaves the rounding as it is upstream.
        score = twice_the_deviation(columns.how, shares[: self._balanced], present)
        score -= columns.how.two
        score *= slope
        return score


def _shares(columns: Columns, at: Any, requests: dict[str, float]) -> list[Any]:
    shares = []
    for name, used, allocatable, may_overflow in columns.loads:
        share = used[at] + requests[name]
        share /= allocatable[at]
        shares.append(columns.how.at_most(share, 1.0) if may_overflow else share)
    return shares


def _cells(nested: Any) -> Any:
    if isinstance(nested, np.ndarray):
        return nested.data
    return type(nested)(map(_cells, nested)) if isinstance(nested, list | tuple) else nested


class Ranking:
    __slots__ = ("_basis", "_clock", "_fit", "_requests", "_value")

    def __init__(self, basis: Basis, demand: Demand) -> None:
        self._basis, (cpu, memory) = basis, demand.scored
        self._requests: dict[str, Any] = {
            **basis.nothing,
            **demand.requests,
            _HELD_CPU: cpu,
            _HELD_MEMORY: memory,
            "pods": 1,
        }
        self._fit: Fit | None = None
        self._value: Any = None
        self._clock = -1

    @property
    def fit(self) -> Fit | None:
        if self._fit is None and (limits := self._basis.limits):
            self._fit = Fit(self._basis.table, {name: self._requests[name] for name in limits}, limits)
        return self._fit

    def value(self) -> Numbers:
        """Each node's weighted scores, less what all share, or EXCLUDED if it has no room. Don't write to it."""
        basis, requests = self._basis, self._requests
        basis.catch_up()
        value: Numbers = self._value
        touched = None if value is None else basis.table.touched_since(self._clock)
        if touched is None or len(touched) > basis.most_touched:
            value = self._value = self._all_rows()
        else:
            cells = basis.cells
            for row in touched:
                for name, used, limit in cells.limits:
                    if overflows(used[row] + requests[name], limit[row]):
                        value[row] = EXCLUDED
                        break
                else:
                    fit, even = basis.scores(cells, row, requests)
                    value[row] = fit + even
        self._clock = basis.clock
        return value

    def _all_rows(self) -> Numbers:
        basis, requests, full = self._basis, self._requests, None
        for name, used, limit in basis.arrays.limits:
            if requests[name] > basis.least_room[name]:  # most limits cannot bind until a cluster fills
                short = overflows(used + requests[name], limit)
                full = short if full is None else full | short
        without_room = 0 if full is None else np.count_nonzero(full)
        if without_room == len(basis.table):
            return np.full(len(basis.table), EXCLUDED)
        value, even = basis.scores(basis.arrays, _EVERY_ROW, requests)
        if type(value) is int:
            value = np.zeros(len(basis.table))
        value += even
        if full is not None and without_room:
            np.putmask(value, full, EXCLUDED)
        return value  # type: ignore[no-any-return]

    def breakdown(self) -> dict[str, Any]:
        """The weighted scores that `value` summed, by plugin."""
        fit, even = self._basis.scores(self._basis.arrays, _EVERY_ROW, self._requests)
        offsets = self._basis.offsets
        return {"NodeResourcesFit": fit + offsets[0], "NodeResourcesBalancedAllocation": even + offsets[1]}
