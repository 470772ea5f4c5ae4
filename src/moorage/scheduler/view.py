"""The nodes as a filter is asked to see them.

Placing, preempting and explaining ask the same filters. Preemption asks about many nodes at once, each without some of
its pods, and any filter may be asked to count the pods that are nominated to a node. Each node is judged as if it alone
differed from the table. A filter reads its columns through `pick`, and adds `change` to whatever pods contribute.
"""

from collections.abc import Callable, Hashable

import numpy as np

from moorage.model.pod import Pod
from moorage.scheduler.arrays import Column, Mask, Numbers, Rows, row_sums
from moorage.scheduler.roster import Roster
from moorage.scheduler.table import NodeTable


class Seats:
    """Some of a roster's pods, for each row of a view, with their summed weights kept up to date."""

    def __init__(self, roster: Roster, rows: Rows | None, chosen: Callable[[Numbers], Mask]) -> None:
        self.roster = roster
        self.kins = roster.kins if rows is None else roster.kins.take(rows, axis=0)
        self.priorities = roster.priorities if rows is None else roster.priorities.take(rows, axis=0)
        self.chosen = chosen(self.priorities)
        self._sums: dict[Hashable, tuple[Numbers, Numbers]] = {}

    def total(self, key: Hashable, weigh: Callable[[Pod], float]) -> Numbers:
        if key not in self._sums:
            weights = self.roster.weights(key, weigh).take(self.kins)
            self._sums[key] = weights, row_sums(weights * self.chosen)
        return self._sums[key][1]

    def toggle(self, seat: int, where: Mask, chosen: bool) -> None:
        """`where` are the slots whose seat changes sides."""
        column = self.chosen[:, seat]
        column ^= where
        for weights, sums in self._sums.values():
            (np.add if chosen else np.subtract)(sums, weights[:, seat] * where, out=sums)


class View:
    def __init__(
        self, table: NodeTable, rows: Rows | None = None, without: Seats | None = None, nominees: Seats | None = None
    ) -> None:
        self.table = table
        self.rows = rows  # None for all. Masks have one entry, a "slot", for each row of the view.
        self.without, self.nominees = without, nominees
        self.hypothetical = without is not None or nominees is not None

    def __len__(self) -> int:
        return len(self.table) if self.rows is None else len(self.rows)

    def pick(self, column: Column) -> Column:
        return column if self.rows is None else column.take(self.rows)  # type: ignore[return-value]

    def row(self, slot: int) -> int:
        return slot if self.rows is None else int(self.rows[slot])

    def change(self, key: Hashable, weigh: Callable[[Pod], float]) -> Numbers | float:
        """How the summed weight of each node's pods differs from the table's.

        `key` names the weight, which may depend only on a pod's rules, demand, namespace, labels and being deleted.
        """
        gain = 0.0 if self.nominees is None else self.nominees.total(key, weigh)
        return gain if self.without is None else gain - self.without.total(key, weigh)

    def adjusted(self, column: Numbers, key: Hashable, weigh: Callable[[Pod], float]) -> Numbers:
        """A column that sums such weights, as it is in this view."""
        return self.pick(column) + self.change(key, weigh) if self.hypothetical else self.pick(column)

    def differing(self) -> Mask:
        """The slots whose pods are not the table's."""
        mask = np.zeros(len(self), dtype=bool)
        for seats in (self.without, self.nominees):
            if seats is not None:
                mask |= seats.chosen.any(axis=1)
        return mask

    def pods(self, slot: int) -> list[Pod]:
        """One node's pods, for what `change` cannot express."""
        row = self.row(slot)
        if self.without is None:
            pods = list(self.table.pods[row].values())
        else:
            pods = [
                pod
                for pod, out in zip(self.without.roster.pods[row], self.without.chosen[slot], strict=False)
                if not out
            ]
        if self.nominees is not None:
            pods += [
                pod for pod, on in zip(self.nominees.roster.pods[row], self.nominees.chosen[slot], strict=False) if on
            ]
        return pods
