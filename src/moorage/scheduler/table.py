"""The nodes as rows of columns, and the pods that count against each.

Two things age what is computed from the table. A pod that comes or goes touches one row, which `touched_since` names.
A change to a node starts a new `epoch` and empties the cache of `cached`; the columns themselves are mended in place.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from msgspec.structs import replace

from moorage.model.decoding import parse
from moorage.model.node import Node
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.selectors import NodeTerm, Selector
from moorage.model.taints import Taint
from moorage.scheduler.arrays import Interned, Mask, Numbers
from moorage.scheduler.census import Census

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

# Pseudo-resources for `used`: CPU and memory as scoring counts them, with stand-ins for missing requests.
HELD = {"cpu": " cpu", "memory": " memory"}
_ABSENT_NODE = cast(Node, parse({"apiVersion": "v1", "kind": "Node"}))
_LONGEST_LOG = 8192
_CACHED_CELLS = 6_000_000


class NodeTable:
    def __init__(self) -> None:
        self.nodes: list[Node] = []  # a row whose node is gone, or not yet seen, holds a blank one
        self.names: list[str] = []
        self.row_of: dict[str, int] = {}
        self.pods: list[dict[Key, Pod]] = []
        self.placed: dict[Key, Pod] = {}
        self.nominees: dict[int, dict[Key, Pod]] = {}
        self.priorities: dict[int, int] = {}  # how many placed pods have each
        self.count = 0  # of nodes that exist
        self.epoch = 0
        self.sweeps = 0  # how often the cache has let go of what was not asked for lately
        self.has_pod_terms = False
        self.has_stand_ins = False  # until then, what is HELD equals what is used
        self.taint_tests: dict[Hashable, Callable[[Taint], bool]] = {}  # the tolerations behind this epoch's masks
        self._census: Census | None = None
        self._capacity = 64
        self._used: dict[str, Numbers] = {}
        self._cells: dict[str, memoryview[float]] = {}  # the same memory, three times faster for one row
        self._interned: dict[Hashable, Interned[Any]] = {}
        self._allocatable: dict[str, Numbers] = {}
        self._images: dict[str, tuple[int, list[int]]] | None = None
        self._cache: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}  # what the next sweep drops, unless it is asked for first
        self._vacant: dict[int, None] = {}
        self._log: list[int] = []
        self._log_start = 0
        for resource in ("pods", *HELD.values()):
            self._add_resource(resource)

    def __len__(self) -> int:
        """The number of rows, which is the length of every column."""
        return len(self.nodes)

    # Columns

    @property
    def alive(self) -> Mask:
        return self.cached("alive", lambda: self.interned("exists", lambda node: node.name != "").among([True]))

    def interned(self, key: Hashable, extract: Callable[[Node], H | None]) -> Interned[H]:
        if key not in self._interned:
            self._interned[key] = Interned(extract, self.nodes)
        return self._interned[key]

    def label(self, key: str) -> Interned[str]:
        return self.interned(("label", key), lambda node: node.labels.get(key))

    @property
    def taints(self) -> Interned[tuple[Taint, ...]]:
        return self.interned("taints", lambda node: node.taints or None)

    def allocatable(self, resource: str) -> Numbers:
        if resource not in self._allocatable:
            column = [node.allocatable.get(resource, 0) for node in self.nodes]
            self._allocatable[resource] = np.array(column, dtype=float)
        return self._allocatable[resource]

    def used(self, resource: str) -> Numbers:
        """What the pods of each node request. It follows binds until the epoch ends."""
        if resource not in self._used:
            self._add_resource(resource)
        return self._used[resource][: len(self.nodes)]

    @property
    def resources(self) -> list[str]:
        return list(self._used)

    @property
    def images(self) -> dict[str, tuple[int, list[int]]]:
        """Each image's size, as the first node gave it, and the rows that have it."""
        if self._images is None:
            self._images = {}
            for row, node in enumerate(self.nodes):
                for name, size in dict(node.images).items():
                    self._images.setdefault(name, (size, []))[1].append(row)
        return self._images

    @property
    def census(self) -> Census:
        if self._census is None:
            self._census = Census()
            for pod in self.placed.values():
                self._census.count(pod, self.row_of[pod.node], 1)
            for pods in self.nominees.values():
                for pod in pods.values():
                    self._census.meet(pod)
        return self._census

    def census_version(self) -> int:
        """It moves when rules that count pods must be made anew. Ask only between pods."""
        if self._census is None:
            return -self.has_pod_terms
        self._census.make_room()
        return self._census.version

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """`build()`, kept until a node changes or it falls out of use. Don't write to what it returns."""
        found: T | None = self._cache.get(key)
        if found is None:
            if len(self._cache) * max(len(self.nodes), 1000) > _CACHED_CELLS:
                self._older, self._cache = self._cache, {}
                self.sweeps += 1
            if not self._older or (found := self._older.get(key)) is None:
                found = build()
            self._cache[key] = found
        return found

    def cached_call(self, build: Callable[["NodeTable", H], T], argument: H) -> T:
        """`build(self, argument)`, kept likewise."""
        found: tuple[T] | None = self._cache.get((build, argument))
        return (found or self.cached((build, argument), lambda: (build(self, argument),)))[0]

    def named(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.nodes), dtype=bool)
        mask[[self.row_of[name] for name in names if name in self.row_of]] = True
        return mask

    def selected(self, selector: Selector) -> Mask:
        mask = self.alive
        for requirement in selector.requirements:
            mask = mask & self.label(requirement.key).accepted(requirement)
        return mask

    def matching(self, terms: Iterable[NodeTerm]) -> Mask:
        """The nodes that any of these terms matches."""
        found = np.zeros(len(self.nodes), dtype=bool)
        for term in terms:
            mask = self.selected(term.labels)
            for requirement in term.names.requirements:
                listed = self.named(requirement.values)
                mask = mask & (listed if requirement.operator == "In" else ~listed)
            found |= mask
        return found

    # What changed

    @property
    def clock(self) -> int:
        return self._log_start + len(self._log)

    def touched_since(self, clock: int) -> list[int] | None:
        """The rows whose pods or nominees changed, with repeats; None if that was too long ago to tell."""
        return self._log[clock - self._log_start :] if clock >= self._log_start else None

    def touch(self, row: int) -> None:
        log = self._log
        log.append(row)
        if len(log) > _LONGEST_LOG:
            self._log_start += _LONGEST_LOG // 2
            del log[: _LONGEST_LOG // 2]

    # Changes

    def new_epoch(self) -> None:
        self.epoch += 1
        self.taint_tests = {}
        self._cache, self._older = {}, {}
        if self._census is not None:
            self._census.drop_tallies()

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        """Into an empty table."""
        self.nodes = list(nodes)
        self.names = [node.name for node in self.nodes]
        self.row_of = {name: row for row, name in enumerate(self.names)}
        self.pods = [{} for _ in self.nodes]
        self.count, self._capacity = len(self.nodes), len(self.nodes) + 64
        for resource in self.resources:
            self._add_resource(resource)
        self._interned, self._allocatable, self._images = {}, {}, None
        self.new_epoch()

    def set_node(self, name: str, node: Node | None) -> None:
        row = self.row(name)
        old, new = self.nodes[row], node or _ABSENT_NODE
        self.nodes[row] = new
        self.count += (node is not None) - (old is not _ABSENT_NODE)
        if node is None:
            self._vacant[row] = None
        if old.name and node is not None and _placement(old) == _placement(new):
            return
        for key, column in list(self._interned.items()):
            column.update(row, new)
            if len(column.code_of) > 2 * len(self.nodes) + 64:
                del self._interned[key]
        for resource, amounts in self._allocatable.items():
            amounts[row] = new.allocatable.get(resource, 0)
        if old.images != new.images:
            self._images = None
        if not self._is_just_as_lost(old, new):
            self.new_epoch()

    def _is_just_as_lost(self, old: Node, new: Node) -> bool:
        """Dead nodes get their second taint one by one, and it seldom keeps off a pod that the first let in."""
        known, added = new.taints[: len(old.taints)], new.taints[len(old.taints) :]
        if new.ready or not (known and added) or _placement(old) != _placement(replace(new, taints=known)):
            return False
        same = all(all(map(lets_in, known)) == all(map(lets_in, new.taints)) for lets_in in self.taint_tests.values())
        return same and all(taint.repels for taint in added)

    def row(self, name: str) -> int:
        """A node's row. A pod may name a node that has not been seen, so this makes one if need be."""
        row = self.row_of.get(name)
        if row is None:
            row = self.row_of[name] = self._reuse_row(name) if self._vacant else self._append_row(name)
        return row

    def _reuse_row(self, name: str) -> int:
        for row in list(self._vacant):
            if self.nodes[row] is not _ABSENT_NODE:
                del self._vacant[row]
            elif not self.pods[row] and row not in self.nominees:
                del self._vacant[row], self.row_of[self.names[row]]
                self.names[row] = name
                self.new_epoch()
                return row
        return self._append_row(name)

    def _append_row(self, name: str) -> int:
        self.nodes.append(_ABSENT_NODE)
        self.names.append(name)
        self.pods.append({})
        if len(self.nodes) > self._capacity:
            self._capacity *= 2
            for resource, column in list(self._used.items()):
                self._add_resource(resource)[: len(column)] = column
        if self._interned or self._allocatable:
            self._interned, self._allocatable = {}, {}
        self.new_epoch()
        return len(self.nodes) - 1

    def _add_resource(self, resource: str) -> Numbers:
        column = self._used[resource] = np.zeros(self._capacity)
        self._cells[resource] = cast("memoryview[float]", column.data)
        return column

    def place(self, pod: Pod) -> Pod | None:
        """Count a pod against its node, in place of an earlier form of it, which is returned."""
        key = pod.key
        old = self.placed.get(key)
        if old is not None:
            if _weighs_the_same(old, pod):
                row = self.row_of[pod.node]
                self.placed[key] = self.pods[row][key] = pod
                if old.started != pod.started:
                    self.touch(row)
                return old
            self.remove(key)
        row = self.row_of.get(pod.node) or self.row(pod.node)
        self.placed[key] = self.pods[row][key] = pod
        self._charge(pod, row, 1)
        return old

    def remove(self, key: Key) -> Pod | None:
        pod = self.placed.pop(key, None)
        if pod is not None:
            row = self.row_of[pod.node]
            del self.pods[row][key]
            self._charge(pod, row, -1)
            if not self.priorities[pod.shape.priority]:
                del self.priorities[pod.shape.priority]
            if self._census is not None and self._census.is_littered(len(self.placed)):
                self._census = None
                self.new_epoch()
        return pod

    def _charge(self, pod: Pod, row: int, sign: int) -> None:
        shape, cells = pod.shape, self._cells
        demand = pod.resized or shape.demand
        for resource, amount in demand.requests.items():
            if resource not in cells:
                self._add_resource(resource)
            cells[resource][row] += sign * amount
        cpu, memory = demand.held
        if demand.padded and not self.has_stand_ins:
            self.has_stand_ins = True
            self.new_epoch()
        cells[" cpu"][row] += sign * cpu
        cells[" memory"][row] += sign * memory
        cells["pods"][row] = len(self.pods[row])
        self.priorities[shape.priority] = self.priorities.get(shape.priority, 0) + sign
        if shape.rules.pod_terms:
            self.has_pod_terms = True
        if self._census is not None:
            self._census.count(pod, row, sign)
        self.touch(row)

    def nominate(self, pod: Pod, node: str) -> None:
        row = self.row(node)
        self.nominees.setdefault(row, {})[pod.key] = pod
        if pod.shape.rules.pod_terms:
            self.has_pod_terms = True
            self.census.meet(pod)
        self.touch(row)

    def withdraw(self, key: Key, node: str) -> None:
        row = self.row_of.get(node, -1)
        if self.nominees.get(row, {}).pop(key, None) is not None:
            if not self.nominees[row]:
                del self.nominees[row]
            self.touch(row)


def _placement(node: Node) -> tuple[object, ...]:
    return node.labels, node.taints, node.unschedulable, node.allocatable, node.images, node.declared_features


def _weighs_the_same(old: Pod, new: Pod) -> bool:
    same_spec = old.shape is new.shape and old.resized is new.resized and old.labels is new.labels
    return same_spec and old.node == new.node and (old.deleted is None) == (new.deleted is None)
