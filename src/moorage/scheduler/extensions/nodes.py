"""The nodes as a plugin sees them: columns for speed, or one by one for ease."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Numbers, Rows
from moorage.scheduler.view import View


class Nodes:
    """Those that are still in the running. Amounts are in millicores, bytes or whole units.

    During preemption they are shown without their would-be victims, so a plugin needs no code for that.
    """

    def __init__(self, view: View, slots: Rows) -> None:
        self._view, self._slots, self._table = view, slots, view.table
        self._rows = slots if view.rows is None else view.rows[slots]
        self.asked_about_pods = False

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator["NodeInfo"]:
        for slot, row in zip(self._slots.tolist(), self._rows.tolist(), strict=True):
            yield NodeInfo(self, slot, self._table.nodes[row])

    def label(self, key: str) -> "np.ndarray[Any, Any]":
        """Each node's value of a label, or None."""
        column = self._table.label(key)
        values = self._table.cached((Nodes, key), lambda: np.array(list(column.code_of), dtype=object))
        return values.take(column.codes[self._rows])

    def allocatable(self, resource: str) -> Numbers:
        return self._table.allocatable(resource).take(self._rows)

    def requested(self, resource: str) -> Numbers:
        """By the pods of each node."""
        self.asked_about_pods = True
        used = self._view.adjusted(self._table.used(resource), (Nodes, resource), lambda pod: _request(pod, resource))
        return used.take(self._slots)

    def free(self, resource: str) -> Numbers:
        return self.allocatable(resource) - self.requested(resource)

    def _pods(self, slot: int) -> list[Pod]:
        self.asked_about_pods = True
        return self._view.pods(slot)


class NodeInfo:
    def __init__(self, nodes: Nodes, slot: int, node: Node) -> None:
        self._nodes, self._slot = nodes, slot
        self.node, self.name = node, node.name
        self.labels: Mapping[str, str] = node.labels

    @property
    def pods(self) -> list[Pod]:
        return self._nodes._pods(self._slot)

    def free(self, resource: str) -> int:
        return self.node.allocatable.get(resource, 0) - sum(_request(pod, resource) for pod in self.pods)


def _request(pod: Pod, resource: str) -> int:
    return 1 if resource == "pods" else pod.demand.requests.get(resource, 0)
