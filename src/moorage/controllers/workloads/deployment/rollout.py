"""A Deployment with its ReplicaSets, and the writes that it makes to them."""

from collections.abc import Mapping

from moorage.controllers import Effects
from moorage.controllers.workloads.actions import field, may_create, scaled
from moorage.controllers.workloads.outline import outline
from moorage.controllers.workloads.templates import TEMPLATE_HASH, labelled, labels_in, same_template, short_hash
from moorage.model.decoding import parse, revised
from moorage.model.defaults import default_object
from moorage.model.effects import Create, Delete, Event, Update, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject
from moorage.model.timestamps import timestamp
from moorage.store import World

REVISION = "deployment.kubernetes.io/revision"
HISTORY = "deployment.kubernetes.io/revision-history"
DESIRED = "deployment.kubernetes.io/desired-replicas"
MOST = "deployment.kubernetes.io/max-replicas"
_NOT_HANDED_DOWN = {REVISION, HISTORY, DESIRED, MOST, "kubectl.kubernetes.io/last-applied-configuration"}
_NEVER = 2**31 - 1
_LONGEST_HISTORY = 2000


def size(replica_set: Object) -> int:
    return outline(replica_set).wanted


def available(replica_set: Object) -> int:
    return outline(replica_set).counts.available_replicas


def noted(replica_set: Object, annotation: str) -> int | None:
    text = replica_set.annotations.get(annotation, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def age_order(obj: Object) -> tuple[float, int, str]:
    # On a virtual clock several can be made in one second, so the revision comes before the name.
    return obj.created or 0, noted(obj, REVISION) or 0, obj.name


def annotated(obj: Object, annotations: Mapping[str, str], **spec: object) -> Object:
    metadata = obj.raw["metadata"] | {"annotations": {**obj.annotations, **annotations}}
    return revised(obj, obj.raw | {"metadata": metadata} | ({"spec": obj.spec | spec} if spec else {}))


def replica_set_of(deployment: Object, template: RawObject, code: str, size: int, **metadata: object) -> Object:
    mark = {TEMPLATE_HASH: code}
    selector, template = deployment.spec["selector"], labelled(template, mark)
    spec = {"replicas": size, "selector": selector | {"matchLabels": (selector.get("matchLabels") or {}) | mark}}
    if deployment.spec.get("minReadySeconds"):
        spec["minReadySeconds"] = deployment.spec["minReadySeconds"]
    identity = {"name": f"{deployment.name[: 252 - len(code)]}-{code}", "namespace": deployment.namespace}
    metadata = identity | {"labels": labels_in(template), "ownerReferences": [deployment.reference()]} | metadata
    raw = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec | {"template": template}}
    return parse(raw, deployment.origin)


class Rollout:
    def __init__(self, world: World, deployment: Object, replica_sets: list[Object]) -> None:
        self.world, self.deployment, spec = world, deployment, deployment.spec
        self.replicas: int = field(spec, "replicas", 1)
        deadline = field(spec, "progressDeadlineSeconds", 600)
        self.deadline: int | None = None if deadline == _NEVER else deadline
        strategy = spec.get("strategy") or {}
        self.recreates = strategy.get("type") == "Recreate"
        self.surge = self.unavailable = 0
        if not self.recreates:
            limits = strategy.get("rollingUpdate") or {}
            self.surge = scaled(field(limits, "maxSurge", "25%"), self.replicas, up=True)
            unavailable = scaled(field(limits, "maxUnavailable", "25%"), self.replicas, up=False)
            self.unavailable = min(unavailable or int(not self.surge), self.replicas)
        self.conditions: dict[str, RawObject] = {c.get("type"): c for c in deployment.status.get("conditions") or ()}
        self.collisions: int = deployment.status.get("collisionCount") or 0

        self.sets = sorted(replica_sets, key=age_order) if len(replica_sets) > 1 else replica_sets
        self.new = self._find_new()

    def _find_new(self) -> Object | None:
        # Those in use come first, which spares decoding the others' templates.
        candidates, template = sorted(self.sets, key=lambda one: not size(one)), self.deployment.spec["template"]
        for one in candidates:
            if same_template(one.spec.get("template") or {}, template):
                return one
        # A trimmed dump may lack defaults, and admission may have changed the ReplicaSet that we made.
        code, stored = short_hash(template, self.collisions), self._stored_template
        wanted = stored(self.deployment) if candidates else {}
        fitting = (
            one for one in candidates if one.labels.get(TEMPLATE_HASH) == code or same_template(stored(one), wanted)
        )
        return next(fitting, None)

    def _stored_template(self, obj: Object) -> RawObject:
        return (default_object(obj.raw, self.world.features).get("spec") or {}).get("template") or {}

    @property
    def old(self) -> list[Object]:
        """Oldest first."""
        return [one for one in self.sets if one is not self.new]

    @property
    def total(self) -> int:
        return sum(map(size, self.sets))

    def was_rescaled(self) -> bool:
        return any(size(one) and noted(one, DESIRED) not in (None, self.replicas) for one in self.sets)

    def room_for_new(self) -> int:
        """The size that the new ReplicaSet may have now."""
        present = size(self.new) if self.new else 0
        if self.recreates:
            return self.replicas
        return min(present + max(self.replicas + self.surge - self.total, 0), self.replicas)

    def set_condition(self, kind: str, status: str, reason: str, message: str, renew: bool = False) -> None:
        old = self.conditions.get(kind, {})
        if renew or (old.get("status"), old.get("reason")) != (status, reason):
            now = timestamp(self.world.now)
            since = old.get("lastTransitionTime", now) if old.get("status") == status else now
            self.conditions.pop(kind, None)
            times = {"lastUpdateTime": now, "lastTransitionTime": since}
            self.conditions[kind] = {"type": kind, "status": status, **times, "reason": reason, "message": message}

    def progress(self, status: str, reason: str, message: str, renew: bool = False) -> None:
        if self.deadline is not None:
            self.set_condition("Progressing", status, reason, message, renew)

    def promote(self) -> Effects:
        """Give the new ReplicaSet the highest revision and what else it takes from the Deployment."""
        new = self.new
        if new is None:
            return
        annotations, revision = self._handed_down(), self._next_revision()
        if (noted(new, REVISION) or 0) < revision:
            annotations[REVISION] = str(revision)
            if REVISION in new.annotations:
                history = f",{new.annotations.get(HISTORY, '')},{new.annotations[REVISION]}".replace(",,", ",")
                annotations[HISTORY] = history[-_LONGEST_HISTORY - 1 :].partition(",")[2]
        min_ready = self.deployment.spec.get("minReadySeconds") or 0
        if min_ready != (new.spec.get("minReadySeconds") or 0):
            self._replace(new, (yield Update(annotated(new, annotations, minReadySeconds=min_ready))))
        elif not annotations.items() <= new.annotations.items():
            self._replace(new, (yield Write(annotated(new, annotations))))
        if "Progressing" not in self.conditions:
            self.progress("True", "FoundNewReplicaSet", f'Found new replica set "{new.name}"')

    def create_new(self) -> Effects:
        deployment, template, count = self.deployment, self.deployment.spec["template"], self.room_for_new()
        if not may_create(self.world, deployment):
            return
        annotations = self._handed_down() | self.sizes() | {REVISION: str(self._next_revision())}
        while True:
            code = short_hash(template, self.collisions)
            new = replica_set_of(deployment, template, code, count, annotations=annotations)
            if self.world.store.get(new.key) is None:
                break
            self.collisions += 1
        try:
            self.new = yield Create(new, cause=f"revision {annotations[REVISION]} of {deployment.title}")
        except Refusal as refusal:
            message = f'Failed to create new replica set "{new.name}": {refusal.message}'
            self.progress("False", "ReplicaSetCreateError", message)
            yield Event(deployment, "ReplicaSetCreateError", message, warning=True)
            return
        self.sets.append(self.new)
        if count:
            yield Event(deployment, "ScalingReplicaSet", f"Scaled up replica set {new.name} from 0 to {count}")
        self.progress("True", "NewReplicaSetCreated", f'Created new replica set "{new.name}"')

    def scale(self, replica_set: Object, count: int, cause: str) -> Effects:
        before, sizes = size(replica_set), self.sizes()
        if before != count:
            cause = f"scaled from {before} to {count}: {cause}"
            self._replace(replica_set, (yield Update(annotated(replica_set, sizes, replicas=count), cause)))
            message = f"Scaled {'up' if count > before else 'down'} replica set {replica_set.name}"
            yield Event(self.deployment, "ScalingReplicaSet", f"{message} from {before} to {count}")
        elif not sizes.items() <= replica_set.annotations.items():
            self._replace(replica_set, (yield Write(annotated(replica_set, sizes))))

    def trim_history(self) -> Effects:
        kept = [one for one in self.old if one.deleted is None]
        surplus = len(kept) - field(self.deployment.spec, "revisionHistoryLimit", 10)
        if surplus > 0:
            for one in sorted(kept, key=lambda one: noted(one, REVISION) or 0)[:surplus]:
                if not size(one) and not outline(one).counts.replicas:
                    yield Delete(one, "beyond revisionHistoryLimit")

    def sizes(self) -> dict[str, str]:
        return {DESIRED: str(self.replicas), MOST: str(self.replicas + self.surge)}

    def _handed_down(self) -> dict[str, str]:
        return {name: text for name, text in self.deployment.annotations.items() if name not in _NOT_HANDED_DOWN}

    def _next_revision(self) -> int:
        return max((noted(one, REVISION) or 0 for one in self.old), default=0) + 1

    def _replace(self, before: Object, after: Object) -> None:
        self.sets[self.sets.index(before)] = after
        if self.new is before:
            self.new = after
