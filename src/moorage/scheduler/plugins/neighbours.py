"""What the plugins that count other pods share: domains, and tallies as a view sees them."""

from collections.abc import Iterable

import numpy as np

from moorage.model.objects import Key
from moorage.scheduler.arrays import Numbers
from moorage.scheduler.census import Count, Domains, Test, cohort_of
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View

_MOST_NAMED = 20


def by_label(table: NodeTable, key: str) -> Domains:
    return table.cached((by_label, key), lambda: Domains(table.label(key).codes, len(table.label(key).code_of)))


def by_node(table: NodeTable) -> Domains:
    return table.cached(by_node, lambda: Domains(np.arange(1, len(table) + 1), len(table) + 1))


def shift(view: View, tally: Count, test: Test | None = None) -> Numbers:
    """How the view's removals and nominees change the count of each node's own domain."""
    test = test or tally.test
    return np.where(
        view.pick(tally.domains.counted) > 0, view.change(test, lambda pod: test.weigh(cohort_of(pod))), 0.0
    )


def seen(view: View, tally: Count, *more: Count) -> Numbers:
    """The count in each node's domain. Several tallies must have the same domains, and are summed."""
    domains, sums = tally.domains, tally.counts.copy() if more else tally.counts
    for other in more:
        other.add_to(sums, 1)
    counts = domains.by_row(sums) if view.rows is None else sums.take(view.pick(domains.codes))
    return sum((shift(view, one) for one in (tally, *more)), counts) if view.hypothetical else counts


def are_empty(tallies: Iterable[Count]) -> bool:
    return not any([tally.held for tally in tallies])  # noqa: C419 - a generator is slower


def counted_pods(table: NodeTable, tally: Count, row: int) -> tuple[Key, ...]:
    """Some of the pods that the tally counts in this row's domain."""

    def find() -> tuple[Key, ...]:
        found: list[Key] = []
        for other in np.flatnonzero(tally.domains.counted == code).tolist() if code else ():
            found += [key for key, pod in table.pods[other].items() if tally.test.weigh(cohort_of(pod))]
            if len(found) >= min(_MOST_NAMED, tally.counts[code]):
                break
        return tuple(found[:_MOST_NAMED])

    code = int(tally.domains.codes[row])
    return find() if tally.domains.one_each else table.cached((tally, code, table.clock), find)


def listed(keys: tuple[Key, ...]) -> str:
    names = [f"{namespace}/{name}" for _, namespace, name in keys[:2]]
    return f"{', '.join(names)} and others" if len(keys) > 2 else " and ".join(names)
