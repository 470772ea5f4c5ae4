"""Each pod's last outcome, read from the journal."""

from typing import Any, Literal

from moorage.answers.result import Value
from moorage.answers.workloads import Workloads, title_of
from moorage.engine import Engine, Rejected
from moorage.model.demand import all_containers
from moorage.model.effects import Bind, Create, GroupVerdict, Unplaced
from moorage.model.objects import Key, Object, Owner, RawObject, condition_of
from moorage.model.pod import Pod


class PodOutcome(Value, kw_only=True):
    namespace: str
    name: str
    outcome: Literal["scheduled", "pending", "gated", "rejected", "error"]
    node: str = ""
    message: str = ""  # upstream's text
    victims: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    workload: str = ""  # unless it is a bare pod
    tied: bool = False  # Kubernetes may as well have chosen another node
    deleted: bool = False  # later on
    qos_class: str = ""
    priority: int | None = None
    tolerations: list[RawObject] | None = None
    resources: dict[str, RawObject] | None = None
    scores: dict[str, dict[str, int]] | None = None


class Outcomes:
    def __init__(self, engine: Engine, since: int = 0) -> None:
        self._engine = engine
        self.last: dict[Key, Bind | Unplaced | Rejected] = {}  # in the order of the decisions
        self.victims: dict[str, dict[str, None]] = {}  # by the uid of the pod that they made way for
        self.refused: dict[Key, Rejected] = {}  # objects other than pods
        last, refused_for = self.last, dict[tuple[Owner, ...], Key]()
        action: Any
        for step in engine.steps[since:]:
            action = step.action
            kind = type(action)
            if kind is Bind or kind is Unplaced:
                last.pop(action.pod.key, None)
                last[action.pod.key] = action
                if kind is Unplaced and action.victims:
                    self._charge(action.pod, action.victims)
            elif kind is GroupVerdict and action.victims:
                for member in filter(None, map(engine.store.pod, action.members)):
                    self._charge(member, action.victims)
            elif kind is Rejected or ((refused_for or self.refused) and kind is Create):
                self._note_write(action, refused_for)
        for key in refused_for.values():
            if isinstance(rejection := last.get(key), Rejected) and not self._stands(rejection.obj):
                del last[key]

    def _charge(self, pod: Pod, victims: tuple[Pod, ...]) -> None:
        self.victims.setdefault(pod.uid, {}).update(dict.fromkeys(victim.path for victim in victims))

    def _note_write(self, action: Rejected | Create, refused_for: dict[tuple[Owner, ...], Key]) -> None:
        """A controller tries again under a new name. Only its latest try counts."""
        obj = action.obj
        if obj.kind != "Pod":
            self.refused.pop(obj.key, None)
            if isinstance(action, Rejected):
                self.refused[obj.key] = action
            return
        if (earlier := refused_for.pop(obj.owners, None)) and isinstance(self.last.get(earlier), Rejected):
            del self.last[earlier]
        if isinstance(action, Rejected):
            self.last.pop(obj.key, None)
            self.last[obj.key] = action
            if obj.controller:
                refused_for[obj.owners] = obj.key

    def _stands(self, pod: Object) -> bool:
        named = pod.controller
        owner = self._engine.store.find(named.kind, named.name, pod.namespace) if named else None
        if owner is not None and owner.kind == "ReplicaSet":
            return condition_of(owner.status, "ReplicaFailure") is not None
        return owner is not None

    def waiting(self) -> list[Unplaced | Rejected]:
        """Those that are still without a node."""
        return [
            action
            for action in self.last.values()
            if isinstance(action, Rejected) or (isinstance(action, Unplaced) and self._is_there(action.pod))
        ]

    def _is_there(self, pod: Pod) -> bool:
        stored = self._engine.store.pod(pod.key)
        return stored is not None and stored.uid == pod.uid and stored.deleted is None

    def entries(self, details: bool) -> list[PodOutcome]:
        entries, workload_of, victims = [], Workloads(self._engine.store), self.victims
        for (_, namespace, name), action in self.last.items():
            if isinstance(action, Rejected):
                pod: Any = action.obj
                entry = PodOutcome(namespace=namespace, name=name, outcome="rejected", message=action.refusal.message)
            else:
                pod = action.pod
                if isinstance(action, Bind):
                    entry = PodOutcome(namespace=namespace, name=name, outcome="scheduled", node=pod.node)
                    entry.devices, entry.tied, entry.scores = action.devices, action.tied, action.scores
                else:
                    entry = PodOutcome(namespace=namespace, name=name, outcome=action.outcome, message=action.message)
                entry.deleted = not self._is_there(pod)
                if victims and pod.uid in victims:
                    entry.victims = tuple(victims[pod.uid])
                if details:
                    _add_details(entry, pod)
            if pod.owners and (key := workload_of(pod)) != pod.key:
                entry.workload = title_of(key)
            entries.append(entry)
        return entries


def _add_details(entry: PodOutcome, pod: Pod) -> None:
    shape, spec = pod.shape, pod.shape.spec
    entry.qos_class, entry.priority, entry.tolerations = shape.qos_class, shape.priority, spec.get("tolerations") or []
    entry.resources = {container["name"]: container.get("resources") or {} for container in all_containers(spec)}
