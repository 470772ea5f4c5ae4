"""Watch another scheduler at work, and judge each bind against the cluster as it was just before.

That scheduler binds many pods at once and reads through watches of its own, so what it saw differs from what we saw by
whatever changed at about the same time. A difference that such a change could explain is "unsure", not "disagreed".
"""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import get_args

from msgspec import Struct

from moorage.live import cases
from moorage.live.judging import Judgement, Verdict, judge
from moorage.live.logs import log
from moorage.live.mirror import Mirror
from moorage.live.monitoring import Metrics
from moorage.live.settings import Settings
from moorage.model.node import Node
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.model.versions import Features
from moorage.scheduler import Scheduler
from moorage.store import World

_SAME_TIME = 1.0
_SUMMARY_SECONDS = 60.0
_MOST_CASES = 200
_PLACEMENT = attrgetter("labels", "taints", "allocatable", "images", "unschedulable")  # of a node


class _Stir(Struct, gc=False):
    time: float
    node: str  # "" for a change to a claim, a volume or the like
    key: Key


class _Suspect(Struct):
    time: float
    pod: Pod
    node: str
    judgement: Judgement
    exhibits: list[Object]


class Shadow(Mirror):
    """A mirror that shows the scheduler one change at a time."""

    def __init__(self, settings: Settings, features: Features, metrics: Metrics, clock: Callable[[], float]) -> None:
        super().__init__()
        self._settings, self._metrics, self._clock = settings, metrics, clock
        self._scheduler = Scheduler(World(self.store, features, now=clock(), complete=True), config=settings.config)
        self._verdicts: Counter[Verdict] = Counter()
        self._stirs: deque[_Stir] = deque()
        self._suspects: deque[_Suspect] = deque()
        self._judging = False

    async def run(self) -> None:
        self._judging, summarised = True, self._clock()
        try:
            while True:
                for doubt in self._scheduler.take_doubts():
                    log.warning("cannot tell", subject=doubt.subject, why=doubt.message)
                await asyncio.sleep(_SAME_TIME / 2)
                self._settle(self._clock() - _SAME_TIME)
                if self._clock() - summarised >= _SUMMARY_SECONDS:
                    summarised = self._clock()
                    self._summarise()
        finally:
            self._settle(float("inf"))
            self._summarise()

    def replace(self, kind: str, listed: Iterable[tuple[Object, str]]) -> None:
        """A list does not tell in which order things happened."""
        judging, self._judging = self._judging, False
        super().replace(kind, listed)
        self._judging = judging

    def _changed(self, key: Key) -> None:
        scheduler, old, new = self._scheduler, self.store.get(key), self.server.get(key)
        if isinstance(old, Pod) and isinstance(new, Pod) and old.uid == new.uid and not old.node:
            if new.node and self._judging and old.shape.rules.scheduler_name in scheduler.profiles:
                self._judge(old, new.node)
            elif not new.nominated:
                scheduler.suspend_nomination(old)
        self._show(key)
        if self._judging and (node := _stirred(old, new)) is not None:
            self._stirs.append(_Stir(self._clock(), node, key))
        scheduler.observe(self.store.take_changes())
        while scheduler.queue.pop():  # nobody decides here
            pass

    def _judge(self, pod: Pod, node: str) -> None:
        self._scheduler.world.now = now = self._clock()
        judgement = judge(self._scheduler, self._settings.config, pod, node)
        if judgement.verdict == "disagreed":
            exhibits = cases.exhibits(self.store, pod, [node, *judgement.better[:1]])
            self._suspects.append(_Suspect(now, pod, node, judgement, exhibits))
        else:
            self._count(judgement.verdict)

    def _settle(self, until: float) -> None:
        while self._suspects and self._suspects[0].time <= until:
            suspect = self._suspects.popleft()
            if self._is_explained(suspect):
                self._count("unsure")
            else:
                self._count("disagreed")
                self._tell(suspect)
        while self._stirs and self._stirs[0].time < until - _SAME_TIME:
            self._stirs.popleft()

    def _is_explained(self, suspect: _Suspect) -> bool:
        near = (stir for stir in self._stirs if abs(stir.time - suspect.time) <= _SAME_TIME)
        nodes, judgement = {stir.node for stir in near if stir.key != suspect.pod.key}, suspect.judgement
        if suspect.node in nodes or (nodes and judgement.far_reaching):
            return True
        return bool(judgement.better) and nodes.issuperset(judgement.better)

    def _tell(self, suspect: _Suspect) -> None:
        settings, node, judgement, case = self._settings, suspect.node, suspect.judgement, "not saved: there are enough"
        if settings.shadow and self._verdicts["disagreed"] <= _MOST_CASES:
            try:
                features = self._scheduler.world.features
                case = str(cases.save(settings.shadow, suspect.exhibits, node, judgement, settings.config, features))
            except OSError as error:
                case = f"not saved: {error}"
        log.warning("disagreed", pod=suspect.pod.path, node=node, why=judgement.why, case=case)

    def _count(self, verdict: Verdict) -> None:
        self._verdicts[verdict] += 1
        self._metrics.shadow.labels(verdict).inc()

    def _summarise(self) -> None:
        log.info("verdicts so far", **{name: self._verdicts[name] for name in get_args(Verdict)})


def _stirred(old: Object | None, new: Object | None) -> str | None:
    """The node on which a change bears, "" if on any, None if on none."""
    either = new or old
    if isinstance(either, Pod):
        return None if _seat(old) == _seat(new) else either.node or either.nominated or ""
    if isinstance(old, Node) and isinstance(new, Node):
        return None if _PLACEMENT(old) == _PLACEMENT(new) else new.name
    return either.name if isinstance(either, Node) else ""


def _seat(pod: Object | None) -> object:
    if not isinstance(pod, Pod) or not (pod.node or pod.nominated):
        return None
    return pod.uid, pod.node or pod.nominated, pod.labels, pod.demand.requests, pod.deleted
