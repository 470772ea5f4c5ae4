"""A Job's pods: which have yet to be counted, and which index each active one holds."""

from msgspec import Struct

from moorage.controllers.workloads.census import ACTIVE, DELETED, FINISHED, FIRST_FREE_BIT, Census, Standard
from moorage.controllers.workloads.job.indexes import index_of
from moorage.controllers.workloads.ownership import JOB_TRACKING
from moorage.controllers.workloads.removal import progress
from moorage.controllers.workloads.rosters import Roster
from moorage.model.objects import RawObject
from moorage.model.pod import Pod

UNCOUNTED, RESTARTED = 1 << FIRST_FREE_BIT, 2 << FIRST_FREE_BIT
_NO_INDEX = -1


class Terms(Struct):
    waits: bool  # for a terminating pod, rather than count it as failed
    indexes: int | None  # how many it has, if it is Indexed


def terms_of(spec: RawObject) -> Terms:
    indexed = spec.get("completionMode") == "Indexed"
    return Terms(spec.get("podReplacementPolicy") == "Failed", spec.get("completions") or 0 if indexed else None)


def removal_order(pod: Pod) -> tuple[object, ...]:
    """The pod that has come least far goes first, then the one that has served for the shortest time."""
    return *progress(pod), -(pod.ready_since or 0), -pod.restarts, -(pod.created or 0)


class Runs(Census):
    def __init__(self, roster: Roster, standard: Standard) -> None:
        super().__init__(roster, standard)
        self.terms: Terms = standard.more
        self.held = 0  # the indexes that have an active pod, as bits
        self._indexes: dict[str, int] = {}
        self._holders: dict[int, dict[str, Pod]] = {}
        self._crowded: set[int] = set()  # the indexes that more pods hold than may

    def judge(self, pod: Pod) -> int:
        state = super().judge(pod)
        over = state & FINISHED or (state & DELETED and not (self.terms.waits and pod.node))
        return state | UNCOUNTED * bool(over and JOB_TRACKING in pod.finalizers) | RESTARTED * bool(pod.restarts)

    def note(self, name: str, pod: Pod | None) -> None:
        super().note(name, pod)
        if self.terms.indexes is None:
            return
        if not self.state(name) & ACTIVE:
            pod = None
        if (index := self._indexes.get(name)) is not None:
            holders = self._holders[index]
            if pod is not None and pod.annotation_data is holders[name].annotation_data:
                holders[name] = pod
                return
            del holders[name], self._indexes[name]
            self._recount(index)
        if pod is not None:
            index = index_of(pod)
            index = self._indexes[name] = _NO_INDEX if index is None or index >= self.terms.indexes else index
            self._holders.setdefault(index, {})[name] = pod
            self._recount(index)

    def _recount(self, index: int) -> None:
        count = len(self._holders[index])
        (self._crowded.add if count > (index != _NO_INDEX) else self._crowded.discard)(index)
        if index != _NO_INDEX and count <= 1:
            self.held = self.held | 1 << index if count else self.held & ~(1 << index)

    def misfits(self) -> list[Pod]:
        """Active pods without a valid index, and all but the furthest of those that share one."""
        crowds = {index: sorted(self._holders[index].values(), key=removal_order) for index in sorted(self._crowded)}
        return [pod for index, pods in crowds.items() for pod in (pods if index == _NO_INDEX else pods[:-1])]
