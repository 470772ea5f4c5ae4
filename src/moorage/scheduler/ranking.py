"""For one set of requests: which nodes have room, and their two resource scores, kept up to date row by row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from moorage.model.pod import Pod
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
_NEUTRAL = 1.5 * MAX_SCORE  # halved, the relative score of a pod that leaves the balance as it is


class Basis:
    """The columns for pods that ask for the same resources, in any amounts: as arrays, and as cells for one row."""

    def __init__(
        self,
        context: Context,
        asked: Sequence[str],
        fit: NodeResourcesFit | None,
        scorer: tuple[NodeResourcesFit, int] | None,
        balancer: tuple[NodeResourcesBalancedAllocation, int] | None,
    ) -> None:
        self.context, self.table, self.volatile = context, context.table, False
        table, alive = context.table, context.table.alive
        self.scorer: NodeResourcesFit | None = scorer[0] if scorer else None
        self.fit_weight = scorer[1] if scorer else 0
        plugin, self.balance_weight = balancer or (None, 0)
        # A scalar resource counts only for pods that ask for it.
        scored = {r: w for r, w in scorer[0].weights.items() if r in CORE_RESOURCES or r in asked} if scorer else {}
        self.scored = list(scored)
        self.balanced = [r for r in plugin.resources if r in CORE_RESOURCES or r in asked] if plugin else []
        if not any(resource in asked for resource in self.balanced):
            self.balance_weight = 0
        self.relative = bool(plugin and plugin.relative and self.balance_weight)
        self.limits = None if fit is None else fit.limits(asked)
        # Whether the filter already keeps every share that is scored within the node's allocatable.
        self.bounded = {*scored, *self.balanced} <= set(self.limits or ()) and not (
            self.scorer and self.scorer.strategy == "RequestedToCapacityRatio"
        )
        self.fewest_pods = float(table.allocatable("pods").min(initial=np.inf))
        # The fewer distinct arrays a pass reads, the more of them stay in the processor's cache.
        held = HELD if table.has_stand_ins else {}
        parts = [self._columns(resource, held.get(resource, resource)) for resource in scored]
        weights = [present * weight for (_, _, present), weight in zip(parts, scored.values(), strict=True)]
        total = sum(weights, np.zeros(len(table)))
        even = [self._columns(resource, resource) for resource in self.balanced]
        self.arrays: tuple[Any, ...] = (
            (
                [(*part[:2], None if (w[alive] == 1).all() else w) for part, w in zip(parts, weights, strict=True)],
                float(total[0]) if len(total) and 0 < total.min() == total.max() else np.maximum(total, 1),
                np.where(total > 0, float(MAX_SCORE), 0),  # the score of an empty node
            ),
            [(used, allocatable) for used, allocatable, _ in even],
            None if all(present[alive].all() for _, _, present in even) else [present for _, _, present in even],
            np.zeros(len(table)),  # the balance without the pod, less _NEUTRAL
            [(table.used(resource), limit) for resource, limit in (self.limits or {}).items()],
        )
        self.cells = _cells(self.arrays)
        self.most_touched = 4 + len(table) // _ROWS_FOR_A_PASS
        self._nothing, self._clock = [0.0] * len(self.balanced), -1

    def _columns(self, resource: str, used_as: str) -> tuple[Numbers, Numbers, Numbers]:
        """Use, allocatable (infinite where there is none), and 1 where there is some."""
        used, allocatable = self.table.used(used_as), self.table.allocatable(resource)
        if device_backed(self.context, resource):
            from moorage.scheduler.devices import totals

            self.volatile = True  # the table's log does not tell when devices change
            devices, taken = totals(self.context, resource)
            used, allocatable = np.where(allocatable > 0, used, taken), np.where(allocatable > 0, allocatable, devices)
        present = allocatable > 0
        return used, allocatable if present.all() else np.where(present, allocatable, np.inf), present.astype(float)

    def refresh_balance(self, clock: int) -> None:
        touched = self.table.touched_since(self._clock)
        if touched is None or len(touched) > self.most_touched:
            self.arrays[3][:] = _balance_with(ALL_ROWS, self.arrays, _EVERY_ROW, self._nothing) - _NEUTRAL
        else:
            for row in touched:
                self.cells[3][row] = _balance_with(ONE_ROW, self.cells, row, self._nothing) - _NEUTRAL
        self._clock = clock


def _cells(nested: Any) -> Any:
    if isinstance(nested, np.ndarray):
        return nested.data
    return type(nested)(map(_cells, nested)) if isinstance(nested, list | tuple) else nested


class Ranking:
    def __init__(self, basis: Basis, pod: Pod) -> None:
        self._basis, demand = basis, pod.shape.demand
        requests = self._requests = demand.requests
        self._padded = demand.padded
        padded = requests | {"cpu": demand.scored[0], "memory": demand.scored[1], "pods": 1}
        self._scored = [float(padded.get(resource, 0)) for resource in basis.scored]
        self._balanced = [float(requests.get(resource, 0)) for resource in basis.balanced]
        self._needed = [float(requests.get(resource, 1)) for resource in basis.limits or ()]
        self._value: Any = None
        self._clock = -1

    @cached_property
    def fit(self) -> Fit | None:
        limits = self._basis.limits
        return (
            Fit(self._basis.table, {name: self._requests.get(name, 1) for name in limits}, limits) if limits else None
        )

    def value(self) -> Numbers:
        """Each node's weighted scores, or EXCLUDED if it has no room. Don't write to it."""
        basis = self._basis
        table, value = basis.table, self._value
        touched, clock = table.touched_since(self._clock), table.clock
        if basis.relative:
            basis.refresh_balance(clock)
        if touched is None or len(touched) > basis.most_touched:
            value = self._value = self._all_rows()
        else:
            cells = basis.cells
            for row in touched:
                for (used, limit), request in zip(cells[4], self._needed):  # noqa: B905
                    if overflows(used[row], request, limit[row]):
                        value[row] = EXCLUDED
                        break
                else:
                    value[row] = self._fit_score(ONE_ROW, cells, row) + self._balance_score(ONE_ROW, cells, row)
        self._clock = clock
        return value  # type: ignore[no-any-return]

    def _all_rows(self) -> Numbers:
        basis, arrays, full = self._basis, self._basis.arrays, None
        bounded = basis.bounded and not (self._padded or basis.table.has_stand_ins or basis.volatile)
        how = ALL_ROWS_UNBOUNDED if bounded else ALL_ROWS
        value = self._fit_score(how, arrays, _EVERY_ROW) if self._scored else np.zeros(len(basis.table))
        value += self._balance_score(how, arrays, _EVERY_ROW)
        first = basis.table.most_pods < basis.fewest_pods  # the limit on pods comes first, and mostly cannot bind
        for (used, limit), request in zip(arrays[4][first:], self._needed[first:], strict=True):
            short = overflows(used, request, limit)
            full = short if full is None else full | short
        if full is not None and np.count_nonzero(full):
            np.putmask(value, full, EXCLUDED)
        return value  # type: ignore[no-any-return]

    def breakdown(self) -> dict[str, Any]:
        """The weighted scores that `value` summed, by plugin."""
        arrays = self._basis.arrays
        return {
            "NodeResourcesFit": self._fit_score(ALL_ROWS, arrays, _EVERY_ROW),
            "NodeResourcesBalancedAllocation": self._balance_score(ALL_ROWS, arrays, _EVERY_ROW),
        }

    def _fit_score(self, how: Arithmetic, columns: tuple[Any, ...], at: Any) -> Any:
        basis = self._basis
        if basis.scorer is None or not self._scored:
            return 0
        score = basis.scorer.score(how, columns[0], self._scored, at)
        return score if basis.fit_weight == 1 else score * basis.fit_weight

    def _balance_score(self, how: Arithmetic, columns: tuple[Any, ...], at: Any) -> Any:
        basis = self._basis
        if not basis.balance_weight:
            return 0
        score = _balance_with(how, columns, at, self._balanced)
        if basis.relative:
            score -= columns[3][at]
            score *= 0.5
            score = how.floor(score)
        return score if basis.balance_weight == 1 else score * basis.balance_weight


def _balance_with(how: Arithmetic, columns: tuple[Any, ...], at: Any, requests: Sequence[float]) -> Any:
    shares = []
    for (used, allocatable), request in zip(columns[1], requests):  # noqa: B905
        share = used[at] + request
        share /= allocatable[at]
        shares.append(how.at_most(share, 1.0))
    return balance(how, shares, columns[2] and [present[at] for present in columns[2]])
