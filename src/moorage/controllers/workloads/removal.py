"""Which pods a ReplicaSet gives up first.

Candidates wait in a heap. Time and departures only move a pod back, so a stale place is corrected when it comes up.
A change to the pod or a relative's arrival on its node may move it forward, so those file it anew.
"""

from heapq import heappop, heappush
from itertools import takewhile

from moorage.controllers.workloads.rosters import Roster, controller_in
from moorage.model.pod import Pod
from moorage.model.taints import is_plain_integer
from moorage.store import World

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_PHASES = {"Unknown": 1, "Running": 2}


def progress(pod: Pod) -> tuple[bool, int, bool]:
    """The pod that has come least far is the least loss."""
    return bool(pod.node), _PHASES.get(pod.phase, 0), pod.ready


def _age(moment: float | None, now: float) -> int:
    """Ages within one power of two of nanoseconds count as equal."""
    return 0 if moment is None else int(max(now - moment, 0) * 1e9).bit_length()


class _TieBreak:
    def __init__(self, pod: Pod, now: float) -> None:
        self.pod, self.rest = pod, (-pod.restarts, _age(pod.created, now), pod.uid)

    def __lt__(self, other: "_TieBreak") -> bool:
        if self.pod.ready_since != other.pod.ready_since:
            return self.pod.uid < other.pod.uid
        return self.rest < other.rest


class RemovalQueue:
    def __init__(self) -> None:
        self._heap: list[tuple[tuple[int, ...], _TieBreak]] = []
        self._revision, self._now = 0, 0.0

    def take(self, world: World, roster: Roster, family: list[Roster], count: int) -> list[Pod]:
        """The next `count` active pods to delete. The pods of the `family` crowd a node."""
        relatives = {(member.key, member.uid) for member in family}
        crowds: dict[str, list[Pod]] = {"": []}

        def crowd(node: str) -> list[Pod]:
            if node not in crowds:
                pods = world.store.pods_on(node) if relatives else ()
                crowds[node] = [p for p in pods if controller_in(p.owners, p.namespace) in relatives and p.active]
            return crowds[node]

        def place(pod: Pod) -> tuple[int, ...]:
            cost = pod.annotations.get(DELETION_COST, "")
            price = int(cost) if is_plain_integer(cost) else 0
            return *progress(pod), price, -len(crowd(pod.node)), _age(pod.ready_since, world.now)

        def changed(member: Roster) -> list[Pod]:
            return list(takewhile(lambda pod: pod.version > self._revision, reversed(member.pods.values())))

        if world.now < self._now or len(self._heap) > 4 * len(roster.pods):
            self._heap, self._revision = [], 0
        moved = dict.fromkeys(changed(roster))
        if self._revision:
            nodes = dict.fromkeys(pod.node for member in family for pod in changed(member) if pod.active)
            moved.update((pod, None) for node in nodes for pod in crowd(node) if pod.name in roster.pods)
        for pod in moved:
            heappush(self._heap, (place(pod), _TieBreak(pod, world.now)))
        self._revision, self._now = world.store.revision, world.now

        chosen: dict[Pod, None] = {}
        while len(chosen) < count:
            filed, entry = heappop(self._heap)
            pod = entry.pod
            if pod.active and roster.pods.get(pod.name) is pod:
                if place(pod) == filed:
                    chosen[pod] = None
                else:
                    heappush(self._heap, (place(pod), _TieBreak(pod, world.now)))
        return list(chosen)
