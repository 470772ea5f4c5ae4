"""For one set of requests: which nodes have room, and their two resource scores, kept up to date row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from moorage.model.demand import Demand
from moorage.scheduler.arrays import EXCLUDED, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context
from moorage.scheduler.plugins.resources import (
    ALL_ROWS,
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


class _Columns:
    """The table's columns for some scored resources, as arrays and as cells. All rankings on them share these."""

    def __init__(self, context: Context, scored: dict[str, int], balanced: Sequence[str]) -> None:
        table, alive = context.table, context.table.alive
        self.volatile = False  # devices count, and the table's log does not tell when they change

        def columns(resource: str, used_as: str) -> tuple[Numbers, Numbers, Numbers]:
            used, allocatable = table.used(used_as), table.allocatable(resource)
            if device_backed(context, resource):
                from moorage.scheduler.devices import totals

                self.volatile, (devices, taken) = True, totals(context, resource)
                used, allocatable = (
                    np.where(allocatable > 0, used, taken),
                    np.where(allocatable > 0, allocatable, devices),
                )
            return used, np.where(allocatable > 0, allocatable, np.inf), (allocatable > 0).astype(float)

        fit = [columns(resource, HELD.get(resource, resource)) for resource in scored]
        weights = [present * weight for (_, _, present), weight in zip(fit, scored.values(), strict=True)]
        even = [columns(resource, resource) for resource in balanced]
        partial = not all(present[alive].all() for _, _, present in even)
        self.arrays: tuple[Any, ...] = (
            [(used, allocatable, weight) for (used, allocatable, _), weight in zip(fit, weights, strict=True)],
            np.maximum(sum(weights, np.zeros(len(table))), 1),
            [(used, allocatable) for used, allocatable, _ in even],
            [present for _, _, present in even] if partial else None,
            np.zeros(len(table)),  # the balance without the pod
        )
        self.cells = _cells(self.arrays)
        self.clock = -1


def _cells(nested: Any) -> Any:
    if isinstance(nested, np.ndarray):
        return nested.data
    return type(nested)(map(_cells, nested)) if isinstance(nested, list | tuple) else nested


class Ranking:
    def __init__(
        self,
        context: Context,
        demand: Demand,
        fit: Fit | None,
        scorer: tuple[NodeResourcesFit, int] | None,
        balancer: tuple[NodeResourcesBalancedAllocation, int] | None,
    ) -> None:
        self._table = table = context.table
        self.fit, requests = fit, demand.requests
        self._scorer, self._fit_weight = scorer or (None, 0)
        plugin, self._balance_weight = balancer or (None, 0)
        # A scalar resource counts only for pods that ask for it.
        scored = (
            {r: w for r, w in scorer[0].weights.items() if r in CORE_RESOURCES or requests.get(r)} if scorer else {}
        )
        balanced = tuple(r for r in plugin.resources if r in CORE_RESOURCES or requests.get(r)) if plugin else ()
        padded = requests | {"cpu": demand.scored[0], "memory": demand.scored[1]}
        self._scored_requests = [padded.get(resource, 0) for resource in scored]
        self._balanced_requests = [requests.get(resource, 0) for resource in balanced]
        if not any(self._balanced_requests):
            self._balance_weight = 0
        self._relative = bool(plugin and plugin.relative and self._balance_weight)
        key = (_Columns, *scored.items(), balanced)
        self._columns = table.cached(key, lambda: _Columns(context, scored, balanced))
        self.volatile = self._columns.volatile
        if self.volatile:
            self._columns = _Columns(context, scored, balanced)
        self._room = [(table.used(r), request, fit.limits[r]) for r, request in fit.requests.items()] if fit else []
        self._room_cells: Any = None
        self._value: Numbers = np.empty(0)
        self._clock = -1

    def value(self) -> Numbers:
        """Each node's weighted scores, or EXCLUDED if it has no room. Don't write to it."""
        table = self._table
        touched = table.touched_since(self._clock)
        if self._relative:
            self._refresh_balance()
        if touched is None or len(touched) > 4 + len(table) // _ROWS_FOR_A_PASS:
            value = self._value = self._total(ALL_ROWS, self._columns.arrays, _EVERY_ROW) + np.zeros(len(table))
            for used, request, limit in self._room:
                np.putmask(value, overflows(used, request, limit), EXCLUDED)
        elif touched:
            if self._room_cells is None:
                self._room_cells = _cells(self._room)
            for row in touched:
                for used, request, limit in self._room_cells:
                    if overflows(used[row], request, limit[row]):
                        self._value[row] = EXCLUDED
                        break
                else:
                    self._value[row] = self._total(ONE_ROW, self._columns.cells, row)
        self._clock = table.clock
        return self._value

    def breakdown(self) -> dict[str, Any]:
        """The weighted scores that `value` summed, by plugin."""
        arrays = self._columns.arrays
        return {
            "NodeResourcesFit": self._fit_score(ALL_ROWS, arrays, _EVERY_ROW),
            "NodeResourcesBalancedAllocation": self._balance_score(ALL_ROWS, arrays, _EVERY_ROW),
        }

    def _total(self, how: Arithmetic, columns: tuple[Any, ...], at: Any) -> Any:
        total = self._fit_score(how, columns, at)
        total += self._balance_score(how, columns, at)
        return total

    def _fit_score(self, how: Arithmetic, columns: tuple[Any, ...], at: Any) -> Any:
        if self._scorer is None or not self._scored_requests:
            return 0
        parts = [
            (used[at] + request, allocatable[at], weight[at])
            for (used, allocatable, weight), request in zip(columns[0], self._scored_requests, strict=True)
        ]
        score = self._scorer.score(how, parts, columns[1][at])
        return score if self._fit_weight == 1 else score * self._fit_weight

    def _balance_score(self, how: Arithmetic, columns: tuple[Any, ...], at: Any) -> Any:
        if not self._balance_weight:
            return 0
        score = _balance_with(how, columns, at, self._balanced_requests)
        if self._relative:
            score -= columns[4][at]
            score += MAX_SCORE * 1.5
            score *= 0.5
            score = how.floor(score)
        return score if self._balance_weight == 1 else score * self._balance_weight

    def _refresh_balance(self) -> None:
        columns, table = self._columns, self._table
        touched, nothing = table.touched_since(columns.clock), [0] * len(self._balanced_requests)
        if touched is None or len(touched) > 4 + len(table) // _ROWS_FOR_A_PASS:
            columns.arrays[4][:] = _balance_with(ALL_ROWS, columns.arrays, _EVERY_ROW, nothing)
        else:
            for row in touched:
                columns.cells[4][row] = _balance_with(ONE_ROW, columns.cells, row, nothing)
        columns.clock = table.clock


def _balance_with(how: Arithmetic, columns: tuple[Any, ...], at: Any, requests: Sequence[int]) -> Any:
    shares = []
    for (used, allocatable), request in zip(columns[2], requests, strict=True):
        share = used[at] + request
        share /= allocatable[at]
        shares.append(how.at_most(share, 1))
    return balance(how, shares, columns[3] and [present[at] for present in columns[3]])
