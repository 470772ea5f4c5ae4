"""For one set of requests: which nodes have room, and their two resource scores, kept up to date row by row."""

from collections.abc import Sequence
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np

from moorage.model.demand import Demand
from moorage.scheduler.arrays import EXCLUDED, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context
from moorage.scheduler.plugins.resources import (
    ALL_ROWS,
    ALL_ROWS_UNBOUNDED,
    CORE_RESOURCES,
    ONE_ROW,
    Arithmetic,
    Fit,
    NodeResourcesBalancedAllocation,
    NodeResourcesFit,
    balance,
    device_backed,
    overflows,
)
from moorage.scheduler.table import HELD

_ROWS_FOR_A_PASS = 400  # scoring one row alone costs about as much as this many in a pass over all
_EVERY_ROW = ()
_HELD_CPU, _HELD_MEMORY = HELD["cpu"], HELD["memory"]
_NEUTRAL = 1.5 * MAX_SCORE  # halved, the relative score of a pod that leaves the balance as it is


class Columns(NamedTuple):
    """Arrays, or cells for one row. An int names one of `loads`, each of which is summed with the pod only once."""

    loads: list[Any]
    scored: tuple[list[tuple[int, Any, Any]], Any, Any]  # as `NodeResourcesFit.score` takes them
    balanced: list[tuple[int, Any]]  # with allocatable
    present: list[Any] | None  # which nodes have each of those, unless all do
    balance: Any  # without the pod, less _NEUTRAL
    limits: list[tuple[int, Any]]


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
        plugin, self.balance_weight = balancer or (None, 0)
        # A scalar resource counts only for pods that ask for it.
        scored = {r: w for r, w in scorer[0].weights.items() if r in CORE_RESOURCES or r in asked} if scorer else {}
        self.scorer: NodeResourcesFit | None = scorer[0] if scorer and scored else None
        self.fit_weight = scorer[1] if scorer else 0
        balanced = [r for r in plugin.resources if r in CORE_RESOURCES or r in asked] if plugin else []
        if not any(resource in asked for resource in balanced):
            self.balance_weight = 0
        self.relative = bool(plugin and plugin.relative and self.balance_weight)
        self.limits = {} if fit is None else fit.limits(asked)
        # The fewer distinct arrays a pass reads, the more of them stay in the processor's cache.
        self.loads: dict[tuple[str, bool], tuple[int, Numbers]] = {}  # by the request to add, and whether devices count
        held = HELD if padded or table.has_stand_ins else {}
        parts = [self._share(resource, held.get(resource, resource)) for resource in scored]
        weights = [present * weight for (_, _, present), weight in zip(parts, scored.values(), strict=True)]
        total = sum(weights, np.zeros(len(table)))
        even = [self._share(resource, resource) for resource in balanced]
        self.scored_loads = len(self.loads)  # those after them serve only the filter
        limits = [(self._load(resource, table.used(resource)), limit) for resource, limit in self.limits.items()]
        self.arrays = Columns(
            [used for _, used in self.loads.values()],
            (
                [(*part[:2], None if (w[alive] == 1).all() else w) for part, w in zip(parts, weights, strict=True)],
                float(total[0]) if len(total) and 0 < total.min() == total.max() else np.maximum(total, 1),
                np.where(total > 0, float(MAX_SCORE), 0),
            ),
            [(load, allocatable) for load, allocatable, _ in even],
            None if all(present[alive].all() for _, _, present in even) else [present for _, _, present in even],
            np.zeros(len(table)),
            limits,
        )
        self.cells = Columns(*map(_cells, self.arrays))
        # If the filter checks every load, no share of a node with room can pass its bound.
        unbounded = len(limits) == len(self.loads) and not (scorer and scorer[0].strategy == "RequestedToCapacityRatio")
        self.all_rows = ALL_ROWS_UNBOUNDED if unbounded else ALL_ROWS
        self.most_touched = 4 + len(table) // _ROWS_FOR_A_PASS
        self._clock = self._room_clock = -1
        self._least_room = [np.inf] * len(self.loads)  # no node has less

    def _load(self, request: str, used: Numbers, of_devices: bool = False) -> int:
        return self.loads.setdefault((request, of_devices), (len(self.loads), used))[0]

    def _share(self, resource: str, used_as: str) -> tuple[int, Numbers, Numbers]:
        """Its load, allocatable (infinite where there is none), and 1 where there is some."""
        used, allocatable = self.table.used(used_as), self.table.allocatable(resource)
        if of_devices := device_backed(self.context, resource):
            from moorage.scheduler.devices import totals

            self.volatile = True  # the table's log does not tell when devices change
            devices, taken = totals(self.context, resource)
            used, allocatable = np.where(allocatable > 0, used, taken), np.where(allocatable > 0, allocatable, devices)
        present = allocatable > 0
        allocatable = allocatable if present.all() else np.where(present, allocatable, np.inf)
        return self._load(used_as, used, of_devices), allocatable, present.astype(float)

    def refresh_balance(self, clock: int) -> None:
        touched, arrays, cells = self.table.touched_since(self._clock), self.arrays, self.cells
        if touched is None or len(touched) > self.most_touched:
            arrays.balance[:] = _balance_with(ALL_ROWS, arrays, _EVERY_ROW, arrays.loads) - _NEUTRAL
        else:
            for row in touched:
                cells.balance[row] = _balance_with(ONE_ROW, cells, row, [used[row] for used in cells.loads]) - _NEUTRAL
        self._clock = clock

    def tight_limits(self, requests: list[float], clock: int) -> list[tuple[int, Numbers]]:
        """The limits that these requests may pass on some node. Most cannot, until a cluster fills."""
        touched, least, limits = self.table.touched_since(self._room_clock), self._least_room, self.arrays.limits
        if touched is None or len(touched) > self.most_touched:
            for load, limit in limits:
                least[load] = float((limit - self.arrays.loads[load]).min(initial=np.inf))
        else:
            used = self.cells.loads
            for row in touched:
                for load, limit in self.cells.limits:
                    if (room := limit[row] - used[load][row]) < least[load]:
                        least[load] = room
        self._room_clock = clock
        return [pair for pair in limits if requests[pair[0]] > least[pair[0]]]


def _cells(nested: Any) -> Any:
    if isinstance(nested, np.ndarray):
        return nested.data
    return type(nested)(map(_cells, nested)) if isinstance(nested, list | tuple) else nested


class Ranking:
    def __init__(self, basis: Basis, demand: Demand) -> None:
        self._basis = basis
        asked = self._asked = {
            **demand.requests,
            _HELD_CPU: demand.scored[0],
            _HELD_MEMORY: demand.scored[1],
            "pods": 1,
        }
        self._requests = [float(asked.get(name, 0)) for name, _ in basis.loads]
        self._value: Any = None
        self._clock = -1

    @cached_property
    def fit(self) -> Fit | None:
        limits = self._basis.limits
        return Fit(self._basis.table, {name: self._asked[name] for name in limits}, limits) if limits else None

    def value(self) -> Numbers:
        """Each node's weighted scores, or EXCLUDED if it has no room. Don't write to it."""
        basis = self._basis
        value: Numbers = self._value
        touched, clock = basis.table.touched_since(self._clock), basis.table.clock
        if basis.relative:
            basis.refresh_balance(clock)
        if touched is None or len(touched) > basis.most_touched:
            value = self._value = self._all_rows(clock)
        else:
            cells = basis.cells
            for row in touched:
                loads = [used[row] + request for used, request in zip(cells.loads, self._requests)]  # noqa: B905
                for load, limit in cells.limits:
                    if overflows(loads[load], limit[row]):
                        value[row] = EXCLUDED
                        break
                else:
                    value[row] = self._fit_score(ONE_ROW, cells, row, loads) + self._balance_score(
                        ONE_ROW, cells, row, loads
                    )
        self._clock = clock
        return value

    def _all_rows(self, clock: int) -> Numbers:
        basis, arrays, requests, full = self._basis, self._basis.arrays, self._requests, None
        loads = list(map(add, arrays.loads[: basis.scored_loads], requests))
        value: Numbers = (
            self._fit_score(basis.all_rows, arrays, _EVERY_ROW, loads) if basis.scorer else np.zeros(len(basis.table))
        )
        value += self._balance_score(basis.all_rows, arrays, _EVERY_ROW, loads)
        for load, limit in basis.tight_limits(requests, clock):
            short = overflows(loads[load] if load < len(loads) else arrays.loads[load] + requests[load], limit)
            full = short if full is None else full | short
        if full is not None and np.count_nonzero(full):
            np.putmask(value, full, EXCLUDED)
        return value

    def breakdown(self) -> dict[str, Any]:
        """The weighted scores that `value` summed, by plugin."""
        arrays = self._basis.arrays
        loads = list(map(add, arrays.loads, self._requests))
        return {
            "NodeResourcesFit": self._fit_score(ALL_ROWS, arrays, _EVERY_ROW, loads),
            "NodeResourcesBalancedAllocation": self._balance_score(ALL_ROWS, arrays, _EVERY_ROW, loads),
        }

    def _fit_score(self, how: Arithmetic, columns: Columns, at: Any, loads: list[Any]) -> Any:
        basis = self._basis
        if basis.scorer is None:
            return 0
        score = basis.scorer.score(how, columns.scored, loads, at)
        return score if basis.fit_weight == 1 else score * basis.fit_weight

    def _balance_score(self, how: Arithmetic, columns: Columns, at: Any, loads: list[Any]) -> Any:
        basis = self._basis
        if not basis.balance_weight:
            return 0
        score = _balance_with(how, columns, at, loads)
        if basis.relative:
            score -= columns.balance[at]
            score *= 0.5
            score = how.floor(score)
        return score if basis.balance_weight == 1 else score * basis.balance_weight


def _balance_with(how: Arithmetic, columns: Columns, at: Any, loads: list[Any]) -> Any:
    shares = [how.at_most(loads[load] / allocatable[at], 1.0) for load, allocatable in columns.balanced]
    return balance(how, shares, columns.present and [present[at] for present in columns.present])
