"""Make room for a pod by removing pods of lower priority.

Candidate nodes are tried in batches. Each loses every pod that could be a victim; then, seat by seat, each gets one
back if the pod still fits. Until a node is tried, the least that it could cost stands in for its cost, so most never
are. If no pod can affect another node, what is known serves the next like pod, but for rows that have changed.
"""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
from msgspec import Struct

from moorage.model.decisions import PREEMPTION_REASON
from moorage.model.objects import Labels, Object
from moorage.model.pod import Pod
from moorage.model.selectors import SelectorIndex, label_selector
from moorage.scheduler.arrays import Mask, Numbers, Rows, row_sums
from moorage.scheduler.attempt import Attempt, Sifted, no_nodes, passing
from moorage.scheduler.plugin import Context
from moorage.scheduler.roster import Roster
from moorage.scheduler.view import Seats
from moorage.store import Store

NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_CRITERIA = 5
_PRIORITY_OFFSET = 2**31  # upstream adds it to each victim's, so that no victim lowers the sum
_MOST_MEMOS = 16
_BATCH = 128  # fewer nodes are hardly quicker to try


class Budget(Struct, eq=False):
    allowed: int
    already_disrupted: frozenset[str]


class Budgets:
    def __init__(self, store: Store) -> None:
        self._indexes: dict[str, SelectorIndex[Budget]] = {}
        self._covering: dict[tuple[str, Labels], list[Budget]] = {}
        for obj in store.all("PodDisruptionBudget"):
            selector = label_selector(obj.spec.get("selector"))
            if selector.requirements:
                self._indexes.setdefault(obj.namespace, SelectorIndex()).add(selector, _budget(obj))

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def charged_for(self, pod: Pod) -> Iterator[Budget]:
        key = pod.namespace, pod.labels
        if key not in self._covering:
            index = self._indexes.get(pod.namespace)
            self._covering[key] = list(index.matching(pod.labels)) if index and pod.labels else []
        return (budget for budget in self._covering[key] if pod.name not in budget.already_disrupted)


def _budget(obj: Object) -> Budget:
    return Budget(obj.status.get("disruptionsAllowed") or 0, frozenset(obj.status.get("disruptedPods") or ()))


def budgets_of(store: Store) -> Budgets:
    return store.derived(Budgets, "PodDisruptionBudget")


def _breaking_points(pods: Iterable[Pod], budgets: Budgets) -> list[float]:
    """For each pod of a node, most important first: preemptors above this priority break a budget by taking it."""
    charged: dict[Budget, list[int]] = {}
    points = []
    for pod in pods:
        point = np.inf
        for budget in budgets.charged_for(pod):
            priorities = charged.setdefault(budget, [])
            priorities.append(pod.shape.priority)
            if len(priorities) > budget.allowed:
                point = min(point, priorities[-1 - max(budget.allowed, 0)])
        points.append(point)
    return points


class Outcome(Struct):
    message: str = ""  # if it did not work
    node: str | None = None  # the nomination: "" clears it, None leaves it
    victims: tuple[Pod, ...] = ()


class _Memo:
    def __init__(self, size: int) -> None:
        self.clock = -1
        self.known = np.zeros(size, dtype=bool)
        self.tried = np.zeros(size, dtype=bool)  # the other known rows have a bound for their cost
        self.costs = np.full((_CRITERIA, size), np.inf)  # the lower the better, in order; infinite where it fails
        self.victims = np.zeros((size, 0), dtype=bool)


class Preemption:
    def __init__(self, context: Context) -> None:
        self._context, self._table = context, context.table
        self._roster = Roster(self._table, lambda row: self._table.pods[row].values())
        self._memos: dict[Hashable, _Memo] = {}
        self._points: Numbers = np.zeros((0, 0))  # each seat's breaking point
        self._pointed: Mask = np.zeros(0, dtype=bool)  # the rows for which that is up to date
        self._points_as_of: tuple[Budgets | None, int] = None, -1

    def refusal(self, pod: Pod, nominated: str, resolvable: Mask | None) -> str:
        """Why the pod may not preempt now, if so."""
        if not pod.shape.preempts:
            return "not eligible due to preemptionPolicy=Never."
        row = self._table.row_of.get(nominated)
        if row is not None and resolvable is not None and resolvable[row]:
            for other in self._table.pods[row].values():
                leaving = other.deleted is not None and other.disruption == PREEMPTION_REASON
                if leaving and other.shape.priority < pod.shape.priority:
                    return "not eligible due to a terminating pod on the nominated node."
        return ""

    def run(self, attempt: Attempt, resolvable: Mask) -> Outcome:
        table, priority = self._table, attempt.pod.shape.priority
        helpful = int(np.count_nonzero(resolvable))
        counts = {NOT_HELPFUL: table.count - helpful, _NO_VICTIMS: helpful}
        if helpful and min(table.priorities, default=priority) < priority:
            roster = self._roster.refresh()
            candidates = resolvable & (roster.lowest < priority)
            memo = self._memo(attempt)
            if (row := self._search(attempt, candidates, memo)) is not None:
                victims = [pod for pod, taken in zip(roster.pods[row], memo.victims[row], strict=False) if taken]
                return Outcome(node=table.names[row], victims=tuple(table.placed[pod.key] for pod in victims))
            rows = np.flatnonzero(candidates)
            counts[_NO_VICTIMS] -= len(rows)
            view = attempt.view(rows, Seats(roster, rows, lambda theirs: theirs < priority))
            counts |= Sifted(attempt.filters, view, np.ones(len(rows), dtype=bool)).counts
        return Outcome(no_nodes(table.count, counts), node="")

    def _memo(self, attempt: Attempt) -> _Memo:
        table = self._table
        if attempt.own or not all(rule.local for rule in attempt.plan.dynamic):
            return _Memo(len(table))
        skipped = tuple([rule.is_skipped() for rule in attempt.plan.dynamic])  # a pod on any node can change that
        key = attempt.plan, skipped, attempt.ranking, attempt.pod.shape.priority, budgets_of(self._context.store)
        memo = self._memos.pop(key, None)
        touched = None if memo is None else table.touched_since(memo.clock)
        if memo is None or touched is None:
            memo = _Memo(len(table))
        else:
            memo.known[touched] = False
        if len(self._memos) >= _MOST_MEMOS:
            del self._memos[next(iter(self._memos))]
        self._memos[key], memo.clock = memo, table.clock
        return memo

    def _search(self, attempt: Attempt, candidates: Mask, memo: _Memo) -> int | None:
        stale = np.flatnonzero(candidates > memo.known)
        if len(stale) > _BATCH:
            memo.tried &= memo.known
            np.copyto(memo.costs, self._bounds(attempt), where=~memo.tried)
        elif len(stale):
            self._try(attempt, stale, memo)
        memo.known[stale] = True
        row = _cheapest(memo.costs, candidates)
        if row is not None and not memo.tried[row]:
            rows = np.flatnonzero((candidates > memo.tried) & (memo.costs[0] < np.inf))
            self._try(attempt, _foremost(memo.costs, rows), memo)
            # Then all that might still beat the best so far.
            best, rows = _cheapest(memo.costs, candidates & memo.tried), rows[~memo.tried.take(rows)]
            if len(rivals := rows if best is None else _ahead_of(memo.costs, rows, best)):
                self._try(attempt, rivals, memo)
            row = _cheapest(memo.costs, candidates)
        return row

    def _bounds(self, attempt: Attempt) -> Numbers:
        """Each node's costs if only room were lacking, and all victims were as large as the largest that may be one."""
        roster, fit = self._roster, attempt.ranking.fit
        shortfalls = fit.shortfalls(attempt.view()) if fit else ()
        needs = [(short, *roster.reserves(resource, weigh)) for resource, weigh, short in shortfalls]
        first = self._table.used("pods").astype(np.intp) - 1  # the most important victim sits no later than this
        for short, sums, _ in needs:
            first = np.minimum(first, row_sums(sums >= short[:, None]).astype(np.intp) - 1)
        cells, number = np.arange(len(first)) * roster.kins.shape[1] + first, np.ones(len(first))
        for short, _, largest in needs:
            number = np.maximum(number, np.ceil(short / np.maximum(largest.take(cells), 1)))
        highest = roster.priorities.take(cells)
        lowest = np.minimum(roster.lowest, highest)
        hopeless = (first < 0) | (highest >= attempt.pod.shape.priority)
        return np.array([
            np.where(hopeless, np.inf, 0),
            highest,
            highest - lowest + (lowest + _PRIORITY_OFFSET) * number,
            number,
            -roster.starts.take(cells),
        ])  # fmt: skip

    def _try(self, attempt: Attempt, rows: Rows, memo: _Memo) -> None:
        roster, priority = self._roster, attempt.pod.shape.priority
        seats = Seats(roster, rows, lambda theirs: theirs < priority)
        view, filters = attempt.view(rows, seats), attempt.filters
        works = passing(filters, view, np.ones(len(rows), dtype=bool))
        movable = [rule for rule in filters if not rule.static]
        victims = seats.chosen
        victims &= works[:, None]
        breaking = victims & self._breaking(rows, priority)
        for turn in (breaking.copy(), victims & ~breaking):
            for seat in np.flatnonzero(turn.any(axis=0)).tolist():
                spared = turn[:, seat]
                seats.toggle(seat, spared, False)
                seats.toggle(seat, spared & ~passing(movable, view, spared), True)
        first, slots = victims.argmax(axis=1), np.arange(len(rows))
        number = row_sums(victims)
        costs = np.array([
            row_sums(victims & breaking),
            seats.priorities[slots, first],
            row_sums(np.where(victims, seats.priorities + _PRIORITY_OFFSET, 0)),
            number,
            -roster.starts[rows, first],
        ])  # fmt: skip
        costs[:, number == 0] = np.inf
        if memo.victims.shape[1] != victims.shape[1]:
            memo.victims = np.pad(memo.victims, ((0, 0), (0, max(victims.shape[1] - memo.victims.shape[1], 0))))
        memo.costs[:, rows], memo.tried[rows] = costs, True
        memo.victims[rows, : victims.shape[1]] = victims

    def _breaking(self, rows: Rows, priority: int) -> Mask | bool:
        """Which victims would take a budget below zero."""
        budgets, roster, table = budgets_of(self._context.store), self._roster, self._table
        if not budgets:
            return False
        touched = table.touched_since(self._points_as_of[1])
        if touched is None or self._points_as_of[0] is not budgets or self._points.shape != roster.kins.shape:
            self._points, self._pointed = np.zeros(roster.kins.shape), np.zeros(len(table), dtype=bool)
        else:
            self._pointed[touched] = False
        self._points_as_of = budgets, table.clock
        for row in rows[~self._pointed.take(rows)].tolist():
            self._points[row, : len(roster.pods[row])] = _breaking_points(roster.pods[row], budgets)
        self._pointed[rows] = True
        return self._points.take(rows, axis=0) < priority


def _foremost(costs: Numbers, rows: Rows) -> Rows:
    return rows[np.lexsort(costs[::-1].take(rows, axis=1))[:_BATCH]]


def _ahead_of(costs: Numbers, rows: Rows, best: int) -> Rows:
    ahead = rows < best
    for cost in costs[::-1]:
        theirs = cost.take(rows)
        ahead = (theirs < cost[best]) | (ahead & (theirs == cost[best]))
    return rows[ahead]


def _cheapest(costs: Numbers, candidates: Mask) -> int | None:
    rows = np.flatnonzero(candidates & (costs[0] < np.inf))
    if not len(rows):
        return None
    for cost in costs:
        theirs = cost.take(rows)
        rows = rows[theirs == theirs[theirs.argmin()]]
    return int(rows[0])
