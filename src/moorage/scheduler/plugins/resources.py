"""Requests against allocatable: the filter, and the two scores.

The formulas take either whole columns or one row's numbers, so that `Ranking` can rescore just the rows that changed.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from moorage.model.demand import is_extended
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import spell
from moorage.scheduler.arrays import Arithmetic, Mask, Numbers
from moorage.scheduler.plugin import MAX_SCORE, Context, Detail, Plugin, Refused, Rule
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View

CORE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_DEFAULT_RESOURCES: tuple[RawObject, ...] = ({"name": "cpu"}, {"name": "memory"})


def overflows(load: Any, allocatable: Any) -> Any:
    return load > allocatable


def device_backed(context: Context, resource: str) -> bool:
    if resource in CORE_RESOURCES or not (context.features["DRAExtendedResource"] and context.store.all("DeviceClass")):
        return False
    from moorage.scheduler.devices import backs

    return backs(context, resource)


def counted_classically(context: Context, resource: str) -> Mask:
    """The nodes whose own allocatable serves a resource that devices could."""
    if context.features["extended_resources_use_dra_at_zero"]:
        return context.table.allocatable(resource) > 0
    return context.table.interned(("lists", resource), lambda node: resource in node.allocatable).among([True])


class Fit(Rule):
    name = "NodeResourcesFit"
    local = lists_all = True

    def __init__(self, table: NodeTable, requests: dict[str, int], limits: dict[str, Numbers]) -> None:
        self._table, self.requests, self.limits = table, requests, limits

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        for resource, request in self.requests.items():
            used = view.adjusted(self._table.used(resource), resource, _WEIGHTS[resource])
            limit = view.pick(self.limits[resource])
            if resource == "pods":
                yield Refused("Too many pods", overflows(used + 1, limit), True, resource)
            else:
                yield Refused(f"Insufficient {resource}", overflows(used + request, limit), limit >= request, resource)

    def shortfalls(self, view: View) -> Iterable[tuple[str, Callable[[Pod], float], Numbers]]:
        """Each resource that some node lacks, how much of it a pod holds, and how much each node lacks."""
        for resource, request in self.requests.items():
            weigh = _WEIGHTS[resource]
            short = (
                view.adjusted(self._table.used(resource), resource, weigh) + request - view.pick(self.limits[resource])
            )
            if short.max() > 0:
                yield resource, weigh, short

    def explain(self, refused: Refused, row: int) -> Detail:
        resource, table = refused.subject, self._table
        request, limit, weigh = self.requests[resource], self.limits[resource][row], _WEIGHTS[resource]
        free = max(limit - table.used(resource)[row], 0)
        holders = tuple(pod.key for pod in sorted(table.pods[row].values(), key=weigh, reverse=True) if weigh(pod))
        asked, whole = spell(resource, request), spell(resource, limit)
        if resource == "pods":
            text = f"the node already has its {whole} pods"
        elif not limit:
            text = f"the pod needs {asked} {resource}, and the node has none"
        elif request > limit:
            text = f"the pod needs {asked} {resource}, and the whole node has {whole}"
        elif request <= free:
            text = f"the {resource} that is free is kept for a nominated pod"
        else:
            short = spell(resource, request - free)
            text = f"{short} {resource} short: the pod needs {asked}, and {spell(resource, free)} of {whole} is free"
        return Detail(text, holders, shortfall=max(request - free, 0))


class _Weights(dict[str, Callable[[Pod], float]]):
    def __missing__(self, resource: str) -> Callable[[Pod], float]:
        return lambda pod: pod.demand.requests.get(resource, 0)


_WEIGHTS = _Weights(pods=lambda _: 1)


def _weights(listed: Iterable[RawObject] | None) -> dict[str, int]:
    weights = {entry.get("name") or "": entry.get("weight") or 1 for entry in listed or _DEFAULT_RESOURCES}
    if not all(1 <= weight <= 100 for weight in weights.values()):
        raise ValueError("resources: each weight must be from 1 to 100")
    return weights


def _broken_line(points: Sequence[RawObject]) -> list[int]:
    """The score at each utilisation from 0 to 100."""
    corners = [(point.get("utilization") or 0, (point.get("score") or 0) * 10) for point in points]
    rising = all(left[0] < right[0] for left, right in pairwise(corners))
    if not corners or not rising or not all(0 <= x <= 100 and 0 <= y <= 100 for x, y in corners):
        problem = "needs points with rising utilization from 0 to 100, and scores from 0 to 10"
        raise ValueError(f"scoringStrategy.requestedToCapacityRatio.shape: {problem}")
    line = [corners[0][1]] * (corners[0][0] + 1)
    for (x0, y0), (x1, y1) in pairwise(corners):
        line += [y0 + int((y1 - y0) * (x - x0) / (x1 - x0)) for x in range(x0 + 1, x1 + 1)]
    return line + [corners[-1][1]] * (101 - len(line))


class NodeResourcesFit(Plugin):
    per_pod = True

    def __init__(self, context: Context, args: RawObject) -> None:
        super().__init__(context, args)
        strategy = args.get("scoringStrategy") or {}
        self.weights = _weights(strategy.get("resources"))
        self.strategy = strategy.get("type") or "LeastAllocated"
        self.looks_up = self.strategy == "RequestedToCapacityRatio"
        if self.looks_up:
            points = (strategy.get("requestedToCapacityRatio") or {}).get("shape") or ()
            self._line = np.array(_broken_line(points), dtype=float)
        elif self.strategy not in ("LeastAllocated", "MostAllocated"):
            raise ValueError("scoringStrategy.type: must be LeastAllocated, MostAllocated or RequestedToCapacityRatio")
        self.offset = MAX_SCORE if self.strategy == "LeastAllocated" else 0  # what `score` leaves out
        self._ignored = set(args.get("ignoredResources") or ())
        self._ignored_groups = set(args.get("ignoredResourceGroups") or ())

    def prepare(self, pod: Pod) -> None:
        """`Ranking` makes its rule."""

    def limits(self, asked: Iterable[str]) -> dict[str, Numbers]:
        """What each node allows of pods, and of each of these resources that is checked."""
        limits = {r: self.table.allocatable(r) for r in ("pods", *asked) if r in CORE_RESOURCES or not self._ignores(r)}
        for resource in limits:
            if device_backed(self.context, resource):  # where a node has none, devices stand in
                limits[resource] = np.where(counted_classically(self.context, resource), limits[resource], np.inf)
        return limits

    def _ignores(self, resource: str) -> bool:
        return is_extended(resource) and (resource in self._ignored or resource.split("/")[0] in self._ignored_groups)

    def score(self, how: Arithmetic, columns: tuple[Any, ...], shares: Sequence[Any], at: Any) -> Any:
        """`columns` has each resource's place in `shares` and its weight (None if all are 1); then the sum of the
        weights, and what a node with none of them forfeits (None if none does). Arrays in `shares` are overwritten.
        """
        parts, weights, forfeit = columns
        total, counted = None, 0
        # LeastAllocated rounds the free share down, so the used one rounds up.
        least = self.strategy == "LeastAllocated"
        percent, whole = (how.under_100, how.ceil) if least else (how.over_100, how.floor)
        for slot, weight in parts:
            score = shares[slot]
            score *= percent
            score = whole(score)
            if self.looks_up:
                score = how.pick(self._line, score)
                counted += (score > 0) * (1.0 if weight is None else weight[at])
            if weight is not None:
                score *= weight[at]
            if total is None:
                total = score
            else:
                total += score
        assert total is not None
        if self.looks_up:
            return how.floor(total / (counted + (counted == 0)) + 0.5)
        if type(weights) is float and weights == 2:
            total *= how.minus_half if least else 0.5  # as exact as dividing, and faster
        else:
            total /= (weights if type(weights) is float else weights[at]) * (-1 if least else 1)
        total = how.floor(total)
        return total - forfeit[at] if least and forfeit is not None else total


class NodeResourcesBalancedAllocation(Plugin):
    def __init__(self, context: Context, args: RawObject) -> None:
        super().__init__(context, args)
        self.resources = tuple(_weights(args.get("resources")))
        self.relative = context.features["balance_is_relative"]

    def prepare(self, pod: Pod) -> None:
        """`Ranking` does its scoring."""


def twice_the_deviation(how: Arithmetic, shares: list[Any], present: Sequence[Any] | None) -> Any:
    """Of the used shares of a node's resources. `present` tells which it has, unless every node has all."""
    if len(shares) == 2:
        twice = how.size(shares[0] - shares[1])
        if present is not None:
            twice *= present[0] * present[1]
    else:
        present = present or [1.0] * len(shares)
        count = sum(present)
        divisor = count + (count == 0)
        mean = sum(shares) / divisor
        squares = sum((share - mean) * (share - mean) * there for share, there in zip(shares, present, strict=True))
        # With two, upstream's shortcut can round differently.
        gap, seen = 0, 0
        for share, there in zip(shares, present, strict=True):
            gap, seen = gap + share * (1 - 2 * seen), seen + there
        twice = how.sqrt(squares / divisor) * 2 * (count != 2) + abs(gap) * (count == 2)
    return twice
