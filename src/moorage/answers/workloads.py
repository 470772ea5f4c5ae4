"""The workload that a pod belongs to, as its owner would name it."""

from moorage.controllers.workloads.rosters import controller_in, deployment_key
from moorage.model.kinds import SCALABLE
from moorage.model.objects import Key, Object, Owner
from moorage.model.pod import Pod
from moorage.store import Store

TEMPLATE_SPEC = {"Pod": "spec", "CronJob": "spec.jobTemplate.spec.template.spec"}
_GO_BETWEENS = ("ReplicaSet", "Job")  # they may make pods for another workload


def spec_path(kind: str) -> str:
    """Where the pod spec stands in an object of this kind."""
    return TEMPLATE_SPEC.get(kind, "spec.template.spec")


def title_of(key: Key) -> str:
    kind = key[0].partition(".")[0]
    return f"{kind} {key[1]}/{key[2]}" if key[1] else f"{kind} {key[2]}"


def _no_tops(_: Store) -> dict[tuple[tuple[Owner, ...], str], Key | None]:
    return {}


class Workloads:
    """Maps an object to the key of its topmost controller; one without any, to its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = store.derived(_no_tops, *_GO_BETWEENS)

    def __call__(self, obj: Object) -> Key:
        if not obj.owners:
            return obj.key
        if (obj.owners, obj.namespace) not in self._known:
            self._known[obj.owners, obj.namespace] = self._top(obj)
        return self._known[obj.owners, obj.namespace] or obj.key

    def _top(self, obj: Object) -> Key | None:
        top = None
        for _ in range(3):
            named = controller_in(obj.owners, obj.namespace)
            if named is None or named[0][0] == "Node":
                break
            top, owner = named[0], self._store.get(named[0])
            if owner is None:
                hashed = top[2].endswith(f"-{obj.labels.get('pod-template-hash')}")
                return deployment_key(top) if top[0] == "ReplicaSet" and hashed else top
            if top[0] not in _GO_BETWEENS:
                break
            obj = owner
        return top

    def pods(self) -> dict[Key, list[Pod]]:
        grouped: dict[Key, list[Pod]] = {}
        for pod in self._store.pods():
            grouped.setdefault(self(pod), []).append(pod)
        return grouped


def wanted_by(workload: Object | None) -> int | None:
    """How many pods it wants running, where that is a fixed number."""
    if workload is None or workload.deleted is not None:
        return None
    if workload.kind == "DaemonSet":
        return workload.status.get("desiredNumberScheduled")
    return workload.spec.get("replicas", 1) if workload.kind in SCALABLE else None
