"""What happened after the changes began, and how many pods of each workload were ready meanwhile."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from moorage.answers.result import Value
from moorage.answers.workloads import Workloads, title_of
from moorage.engine import Engine, Rejected, Step
from moorage.model.effects import Bind, Create, Delete, Event, Evict, GroupVerdict, Unplaced
from moorage.model.objects import INTERNAL_GROUP, Key, Object
from moorage.model.pod import Pod
from moorage.store import Change

if TYPE_CHECKING:
    from moorage.answers.sources import Played


class Moment(Value, kw_only=True):
    time: float  # seconds since the first change
    what: str  # change, created, scheduled, pending, evicted, deleted, rejected...
    subject: str
    workload: str = ""
    node: str = ""
    cause: str = ""
    tied: bool = False  # Kubernetes may as well have chosen another node


class Eviction(Value, kw_only=True):
    namespace: str
    name: str
    node: str
    time: float
    cause: str
    workload: str = ""


def _serves(pod: Pod | None) -> bool:
    return pod is not None and pod.ready_since is not None and pod.deleted is None


class Readiness:
    """An observer of the engine. It counts each workload's ready pods over time."""

    def __init__(self, engine: Engine, first: "Counter[Key] | None" = None) -> None:
        """`first` is another one's, from the same state: with it, this costs only what changes."""
        self._engine, self._workload_of = engine, Workloads(engine.store)
        self.first = Counter(map(self._workload_of, filter(_serves, engine.store.pods()))) if first is None else first
        self.series: dict[Key, list[tuple[float, int]]] = {}  # for the workloads whose count has moved

    def fork(self, engine: Engine) -> "Readiness":
        twin = Readiness(engine, self.first)
        twin.series = {key: list(points) for key, points in self.series.items()}
        return twin

    def observe(self, changes: dict[str, list[Change]]) -> None:
        moves: dict[Key, int] = {}
        for old, new in changes.get("Pod", ()):
            if move := _serves(new) - _serves(old):
                key = self._workload_of(new or old)
                moves[key] = moves.get(key, 0) + move
        for key, move in moves.items():
            points = self.series.setdefault(key, [])
            points.append((self._engine.now, (points[-1][1] if points else self.first[key]) + move))

    def lowest(self, key: Key) -> int:
        return min([self.first[key], *(count for _, count in self.series.get(key, ()))])


def timeline(played: "Played") -> list[Moment]:
    workload_of, moments = Workloads(played.engine.store), list[Moment]()
    marks: dict[int, list[Moment]] = {}
    for index, time, change in played.marks:
        marks.setdefault(index, []).append(Moment(time=time - played.start, what="change", subject=str(change)))
    for index, step in enumerate(played.engine.steps[played.before :], played.before):
        moments += marks.pop(index, ())
        if (told := _told(step)) is not None:
            obj, what, cause = told
            moment = Moment(time=round(step.time - played.start, 1), what=what, subject=obj.title, cause=cause)
            if obj.kind.endswith(INTERNAL_GROUP):
                moment.subject = f"Node {obj.name}"
            elif isinstance(obj, Pod):
                moment.workload, moment.node = title_of(workload_of(obj)), obj.node
                moment.tied = isinstance(step.action, Bind) and step.action.tied
            moments.append(moment)
    return moments + [moment for rest in marks.values() for moment in rest]


def _told(step: Step) -> tuple[Object, str, str] | None:
    action: Any = step.action
    match action:
        case Bind():
            return action.pod, "scheduled", ""
        case Unplaced():
            return action.pod, "preempts" if action.victims else action.outcome, action.message
        case GroupVerdict():
            return action.group, action.reason.lower(), action.message
        case Evict():
            return action.pod, "evicted", action.cause
        case Rejected():
            return action.obj, "rejected", action.refusal.message
        case Event():
            telling = action.warning and step.actor in ("kubelet", "drain", "cluster-autoscaler")
            return (action.obj, action.reason, action.message) if telling else None
    if action.obj.kind.startswith("Drain."):
        return (action.obj, action.cause, "") if action.cause else None
    if not action.cause or action.obj.kind.endswith(INTERNAL_GROUP):
        return None
    verb = "created" if isinstance(action, Create) else "deleted" if isinstance(action, Delete) else "changed"
    return action.obj, verb, action.cause


def evictions(played: "Played") -> Iterator[Eviction]:
    """Pods that were taken off their node by anyone but their own controller or the user."""
    workload_of = Workloads(played.engine.store)
    for step in played.engine.steps:
        action = step.action
        if type(action) is Evict:
            pod: Any = action.pod
        elif (type(action) is Delete and step.actor != "user" and not _is_owner(step.actor)) or (
            type(action) is Event and action.reason == "Evicted"
        ):
            pod = action.obj
        else:
            continue
        if isinstance(pod, Pod) and pod.node:
            cause = action.message if isinstance(action, Event) else action.cause
            time = round(max(step.time - played.start, 0), 1)
            eviction = Eviction(namespace=pod.namespace, name=pod.name, node=pod.node, time=time, cause=cause)
            eviction.workload = title_of(workload_of(pod)) if pod.owners else ""
            yield eviction


def _is_owner(actor: str) -> bool:
    return actor.startswith(
        ("replica", "statefulset", "daemonset", "job", "cronjob", "garbage", "namespace", "kubelet")
    )
