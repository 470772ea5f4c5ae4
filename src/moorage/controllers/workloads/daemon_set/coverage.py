"""A DaemonSet's nodes, sorted by state. Bringing it up to date costs only the nodes and pods that changed."""

from itertools import takewhile

from msgspec import Struct

from moorage.controllers.workloads.census import AVAILABLE, DELETED, FINISHED, READY, Census, Standard, Tally
from moorage.controllers.workloads.daemon_set.placement import belonging, target_of
from moorage.controllers.workloads.revisions import REVISION_LABEL
from moorage.controllers.workloads.rosters import Roster
from moorage.model.node import Node
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.rules import rules_of
from moorage.store import BY_LABEL, World

# A node's state. The FIRST_ bits are of its oldest pod, as the status counts; NEW and OLD are of its active pods.
WANTED, KEPT, OCCUPIED, FIRST_READY, FIRST_AVAILABLE, FIRST_UPDATED = (1 << bit for bit in range(6))
NEW, NEW_AVAILABLE, OLD, OLD_AVAILABLE, UNTIDY = (1 << bit for bit in range(6, 11))


class Layout(Struct):
    spec: RawObject  # of its pods
    updated: tuple[str | None, ...]
    surges: bool


def bears_on_daemons(old: Node | None, new: Node | None) -> bool:
    return old is None or new is None or old.taints != new.taints or old.labels != new.labels


class _NodeLog:
    def __init__(self) -> None:
        self.serial = 0
        self.changed: dict[str, int] = {}  # the last changed last

    def change(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) and bears_on_daemons(old, new):
            self.serial += 1
            self.changed.pop(node.name, None)
            self.changed[node.name] = self.serial

    def since(self, serial: int) -> list[str]:
        return list(takewhile(lambda name: self.changed[name] > serial, reversed(self.changed)))[::-1]


class Coverage(Census):
    def __init__(self, roster: Roster, standard: Standard) -> None:
        super().__init__(roster, standard)
        self.layout: Layout = standard.more
        self.nodes: Tally[str] = Tally()
        self._rules = rules_of(self.layout.spec)
        self._on: dict[str, dict[str, Pod]] = {}
        self._targets: dict[str, str] = {}
        self._stale: dict[str, None] = {}
        self._serial = 0

    def note(self, name: str, pod: Pod | None) -> None:
        super().note(name, pod)
        if (node := self._targets.pop(name, None)) is not None:
            del self._on[node][name]
            self._stale[node] = None
        if pod is not None and not (pod.finished and pod.deleted is not None):
            node = self._targets[name] = target_of(pod)
            self._on.setdefault(node, {})[name] = pod
            self._stale[node] = None

    def survey(self, world: World) -> None:
        self.update()
        log = world.store.follower("Node", _NodeLog)
        changed = log.since(self._serial) if self._serial else self._first_look(world, log)
        stale, self._stale = dict.fromkeys(changed) | self._stale, {}
        self._serial, comparisons = log.serial, world.features["TaintTolerationComparisonOperators"]
        named = self.layout.spec.get("nodeName")
        for name in stale:
            node = world.store.node(name)
            if node is None:  # bound pods are the pod garbage collector's
                self.nodes.file(name, UNTIDY * any(not pod.node for pod in self._live(name)), name)
            else:
                wanted, kept = belonging(self._rules, node, comparisons) if named in (None, name) else (False, False)
                self.nodes.file(name, WANTED * wanted | KEPT * kept | self._holds(name, kept), name)

    def _first_look(self, world: World, log: _NodeLog) -> list[str]:
        """The nodes that it may suit or has pods on. Many a DaemonSet is for a few nodes only."""
        labels = [label for anchor in self._rules.node_selector.anchors for label in anchor]
        if not labels:
            return log.since(0)
        rarest = min(labels, key=lambda label: world.store.count("Node", BY_LABEL, label))
        names = {node.name for node in world.store.lookup("Node", BY_LABEL, rarest)} | self._stale.keys()
        return sorted(names & log.changed.keys(), key=log.changed.__getitem__)

    def _holds(self, node: str, kept: bool) -> int:
        pods = self._by_age(node)
        if not pods:
            return 0
        first = self.state(pods[0].name)
        state = OCCUPIED | FIRST_UPDATED * self.is_updated(pods[0])
        state |= FIRST_READY * bool(first & READY) | FIRST_AVAILABLE * bool(first & AVAILABLE)
        for pod in pods:
            if not (own := self.state(pod.name)) & (DELETED | FINISHED):
                present, available = (NEW, NEW_AVAILABLE) if self.is_updated(pod) else (OLD, OLD_AVAILABLE)
                state |= present | available * bool(own & AVAILABLE)
        untidy = (len(pods) > 1 or not kept or first & FINISHED) and self.unwanted(node, kept)
        return state | UNTIDY * bool(untidy)

    def _by_age(self, node: str) -> list[Pod]:
        pods = list(self._on[node].values()) if node in self._on else []
        return pods if len(pods) < 2 else sorted(pods, key=lambda pod: (not pod.node, pod.created or 0, pod.name))

    def _live(self, node: str) -> list[Pod]:
        return [pod for pod in self._by_age(node) if pod.deleted is None]

    def is_updated(self, pod: Pod) -> bool:
        return pod.labels.get(REVISION_LABEL) in self.layout.updated

    def outdated(self, node: str) -> list[Pod]:
        return [pod for pod in self._live(node) if not self.is_updated(pod)]

    def unwanted(self, node: str, kept: bool) -> list[Pod]:
        """A node keeps its oldest pod; in a surge, the oldest new one and, until that serves, a Ready old one."""
        live = self._live(node)
        running = [pod for pod in live if kept and not pod.finished]
        keep = running[:1]
        if self.layout.surges:
            new, old = ([pod for pod in running if self.is_updated(pod) is side][:1] for side in (True, False))
            replaced = new and old and (not old[0].ready or self.state(new[0].name) & AVAILABLE)
            keep = new if replaced else new + old
        return [pod for pod in live if pod not in keep]
