"""A Deployment with its ReplicaSets, and the writes that it makes to them."""

from moorage.controllers import Effects
from moorage.controllers.workloads.actions import may_create
from moorage.controllers.workloads.deployment.intent import HISTORY, Intent
from moorage.controllers.workloads.outline import REVISION, outline_of
from moorage.controllers.workloads.templates import TEMPLATE_HASH, labelled, labels_in, same_template, short_hash
from moorage.model.decoding import annotated, parse
from moorage.model.defaults import default_object
from moorage.model.effects import Create, Delete, Event, Update, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject
from moorage.model.timestamps import timestamp
from moorage.store import World

_LONGEST_HISTORY = 2000


class ReplicaSet:
    """One of a Deployment's, which keeps up with the writes of one reconcile."""

    __slots__ = ("counts", "desired", "obj", "observed", "revision", "size")

    def __init__(self, obj: Object) -> None:
        self.become(obj)

    def become(self, obj: Object) -> None:
        outline = obj.view(outline_of)
        self.obj, self.size, self.counts = obj, outline.size, outline.counts
        self.observed, self.revision, self.desired = outline.observed, outline.revision, outline.desired

    @property
    def available(self) -> int:
        return self.counts.available_replicas


def _age_order(one: ReplicaSet) -> tuple[float, int, str]:
    # On a virtual clock several can be made in one second, so the revision comes before the name.
    return one.obj.created or 0, one.revision, one.obj.name


def replica_set_of(deployment: Object, template: RawObject, code: str, size: int, **metadata: object) -> Object:
    mark, wanted = {TEMPLATE_HASH: code}, deployment.spec
    selector, template = wanted["selector"], labelled(template, mark)
    spec = {"replicas": size, "selector": selector | {"matchLabels": (selector.get("matchLabels") or {}) | mark}}
    if wanted.get("minReadySeconds"):
        spec["minReadySeconds"] = wanted["minReadySeconds"]
    identity = {"name": f"{deployment.name[: 252 - len(code)]}-{code}", "namespace": deployment.namespace}
    metadata = identity | {"labels": labels_in(template), "ownerReferences": [deployment.reference()]} | metadata
    raw = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec | {"template": template}}
    return parse(raw, deployment.origin)


class Rollout:
    def __init__(self, world: World, deployment: Object, intent: Intent, sets: list[ReplicaSet]) -> None:
        self.world, self.deployment, self.intent, self.status = world, deployment, intent, deployment.status
        self.conditions: dict[str, RawObject] = {c.get("type"): c for c in self.status.get("conditions") or ()}
        self.collisions: int = self.status.get("collisionCount") or 0
        self.sets = sorted(sets, key=_age_order) if len(sets) > 1 else sets
        self.new = self._find_new() if sets else None
        self.old = [one for one in self.sets if one is not self.new]  # oldest first
        self.total = sum([one.size for one in sets])

    def _find_new(self) -> ReplicaSet | None:
        candidates, template = self.sets, self.intent.template
        if len(candidates) > 1:  # those in use come first, which spares decoding the others' templates
            candidates = sorted(candidates, key=lambda one: not one.size)
        for one in candidates:
            if same_template(one.obj.spec.get("template") or {}, template):
                return one
        # A trimmed dump may lack defaults, and admission may have changed the ReplicaSet that we made.
        code, wanted = short_hash(template, self.collisions), self._stored_template(self.deployment)
        for one in candidates:
            if one.obj.labels.get(TEMPLATE_HASH) == code or same_template(self._stored_template(one.obj), wanted):
                return one
        return None

    def _stored_template(self, obj: Object) -> RawObject:
        return (default_object(obj.raw, self.world.features).get("spec") or {}).get("template") or {}

    def was_rescaled(self) -> bool:
        return any(one.size and one.desired not in (None, self.intent.replicas) for one in self.sets)

    def room_for_new(self) -> int:
        """The size that the new ReplicaSet may have now."""
        intent, present = self.intent, self.new.size if self.new else 0
        if intent.recreates or present >= intent.replicas:
            return intent.replicas
        return min(present + max(intent.most - self.total, 0), intent.replicas)

    def set_condition(self, kind: str, status: str, reason: str, message: str, renew: bool = False) -> None:
        old = self.conditions.get(kind, {})
        if renew or old.get("reason") != reason or old.get("status") != status:
            now = timestamp(self.world.now)
            self.conditions.pop(kind, None)
            self.conditions[kind] = {
                "type": kind,
                "status": status,
                "lastUpdateTime": now,
                "lastTransitionTime": old.get("lastTransitionTime", now) if old.get("status") == status else now,
                "reason": reason,
                "message": message,
            }

    def progress(self, status: str, reason: str, message: str, renew: bool = False) -> None:
        if self.intent.deadline is not None:
            self.set_condition("Progressing", status, reason, message, renew)

    def promote(self, new: ReplicaSet) -> Effects:
        """Give the new ReplicaSet the highest revision and what else it takes from the Deployment."""
        obj, annotations, revision = new.obj, self.intent.handed_down, self._next_revision()
        if new.revision < revision:
            annotations = annotations | {REVISION: str(revision)}
            if REVISION in obj.annotations:
                history = f",{obj.annotations.get(HISTORY, '')},{obj.annotations[REVISION]}".replace(",,", ",")
                annotations[HISTORY] = history[-_LONGEST_HISTORY - 1 :].partition(",")[2]
        if (min_ready := self.intent.min_ready) != (obj.spec.get("minReadySeconds") or 0):
            spec = obj.spec | {"minReadySeconds": min_ready}
            if not min_ready:
                del spec["minReadySeconds"]
            self._take(new, (yield Update(annotated(obj, annotations, spec=spec))))
        elif annotations and not annotations.items() <= obj.annotations.items():
            self._take(new, (yield Write(annotated(obj, annotations))))
        if "Progressing" not in self.conditions:
            self.progress("True", "FoundNewReplicaSet", f'Found new replica set "{obj.name}"')

    def create_new(self) -> Effects:
        deployment, intent, count = self.deployment, self.intent, self.room_for_new()
        if not may_create(self.world, deployment):
            return
        annotations = intent.handed_down | intent.sizes | {REVISION: str(self._next_revision())}
        while True:
            code = short_hash(intent.template, self.collisions)
            new = replica_set_of(deployment, intent.template, code, count, annotations=annotations)
            if self.world.store.get(new.key) is None:
                break
            self.collisions += 1
        try:
            self.new = ReplicaSet((yield Create(new, cause=f"revision {annotations[REVISION]} of {deployment.title}")))
        except Refusal as refusal:
            message = f'Failed to create new replica set "{new.name}": {refusal.message}'
            self.progress("False", "ReplicaSetCreateError", message)
            yield Event(deployment, "ReplicaSetCreateError", message, warning=True)
            return
        self.sets.append(self.new)
        self.total += self.new.size
        if count:
            yield Event(deployment, "ScalingReplicaSet", f"Scaled up replica set {new.name} from 0 to {count}")
        self.progress("True", "NewReplicaSetCreated", f'Created new replica set "{new.name}"')

    def scale(self, one: ReplicaSet, count: int, cause: str) -> Effects:
        obj, before, sizes = one.obj, one.size, self.intent.sizes
        if before != count:
            cause = f"scaled from {before} to {count}: {cause}"
            self._take(one, (yield Update(annotated(obj, sizes, spec=obj.spec | {"replicas": count}), cause)))
            message = f"Scaled {'up' if count > before else 'down'} replica set {obj.name}"
            yield Event(self.deployment, "ScalingReplicaSet", f"{message} from {before} to {count}")
        elif not sizes.items() <= obj.annotations.items():
            self._take(one, (yield Write(annotated(obj, sizes))))

    def trim_history(self) -> Effects:
        kept = [one for one in self.old if one.obj.deleted is None]
        if (surplus := len(kept) - self.intent.history_limit) > 0:
            for one in sorted(kept, key=lambda one: one.revision)[:surplus]:
                if not one.size and not one.counts.replicas:
                    yield Delete(one.obj, "beyond revisionHistoryLimit")

    def _next_revision(self) -> int:
        return max([one.revision for one in self.old]) + 1 if self.old else 1

    def _take(self, one: ReplicaSet, stored: Object) -> None:
        self.total -= one.size
        one.become(stored)
        self.total += one.size
