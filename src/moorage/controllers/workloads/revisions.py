"""ControllerRevisions: the templates that a StatefulSet or a DaemonSet has had."""

from collections.abc import Generator
from typing import Any

from msgspec import Struct

from moorage.controllers import Effects
from moorage.controllers.workloads.actions import field, may_create
from moorage.controllers.workloads.ownership import adopt_pods, claim
from moorage.controllers.workloads.rosters import rosters, workload_at
from moorage.controllers.workloads.selecting import own_selector
from moorage.controllers.workloads.templates import could_have_made, labels_in, same_template, short_hash, template_of
from moorage.model.decoding import parse, revised
from moorage.model.effects import Create, Delete, Effect, Write
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.selectors import Selector
from moorage.store import World

REVISION_LABEL = "controller-revision-hash"
GENERATION_LABEL, GENERATION_ANNOTATION = "pod-template-generation", "deprecated.daemonset.template.generation"
_KIND = "ControllerRevision"
_INFERRED = "moorage/inferred"  # on the revision that pods without the label are taken to be of


class History(Struct):
    owner: Object
    selector: Selector
    revisions: list[Object]  # oldest first; the last has the owner's template
    as_of: int  # the last change to any revision in the store

    def mark(self, revision: Object) -> str:
        """What its pods have in their label."""
        return revision.name if self.owner.kind == "StatefulSet" else revision.labels.get(REVISION_LABEL, "")

    def marks(self, revision: Object) -> tuple[str | None, ...]:
        return (self.mark(revision), None) if _INFERRED in revision.annotations else (self.mark(revision),)

    @property
    def latest(self) -> Object:
        return self.revisions[-1]

    def trim(self, world: World, *kept: Object) -> Effects:
        limit = field(self.owner.spec, "revisionHistoryLimit", 10)
        if len(self.revisions) - 1 > limit:
            pods = rosters(world.store).of(self.owner).pods.values()
            used = {pod.labels.get(REVISION_LABEL) for pod in pods}
            idle = [one for one in self.revisions[:-1] if one not in kept and used.isdisjoint(self.marks(one))]
            for one in idle[: max(len(idle) - limit, 0)]:
                yield Delete(one, "beyond revisionHistoryLimit")


def template_in(revision: Object) -> RawObject:
    template = ((revision.raw.get("data") or {}).get("spec") or {}).get("template") or {}
    return {name: part for name, part in template.items() if name != "$patch"}


def _number(revision: Object) -> int:
    return revision.raw.get("revision") or 0


def history_of(world: World, key: Key, prefix: str = "") -> Generator[Effect, Any, History | None]:
    """A reconcile begins with this, which also adopts pods. None if the workload is to make no more of them."""
    owner = workload_at(world.store, key)
    if owner is None or not may_create(world, owner):
        return None
    roster = rosters(world.store).of(owner)
    known: History | None = roster.history
    if known is not None and known.owner.spec is not owner.spec:
        known = None
    selector = known.selector if known else own_selector(owner)
    yield from adopt_pods(world, owner, selector, prefix)
    if known and known.as_of == world.store.last_change(_KIND):
        revisions = known.revisions
    else:
        revisions = yield from _revisions(world, owner, selector)
    history = roster.history = History(owner, selector, revisions, world.store.last_change(_KIND))
    return history


def _revisions(world: World, owner: Object, selector: Selector) -> Generator[Effect, Any, list[Object]]:
    revisions = sorted((yield from claim(world, owner, _KIND, selector)), key=_number)
    recorded = bool(revisions)
    if not recorded:
        revisions = yield from _recover(world, owner)
    template, following = owner.spec["template"], _number(revisions[-1]) + 1 if revisions else 1
    same = next((one for one in reversed(revisions) if same_template(template_in(one), template)), None)
    if same is None and recorded and (owner.status.get("observedGeneration") or 0) >= owner.generation:
        # An upgrade adds defaults to the owner's template, but not to the copy in its revision.
        latest = revisions.pop()
        revisions.append((yield Write(revised(latest, latest.raw | {"data": _data(template)}))))
    elif same is None:
        collisions = 0
        while world.store.find(_KIND, _name(owner, short_hash(template, collisions)), owner.namespace):
            collisions += 1
        fresh = _revision(owner, template, short_hash(template, collisions), following)
        revisions.append((yield Create(fresh, cause=f"revision {following} of {owner.title}")))
    elif same is not revisions[-1]:
        revisions.remove(same)
        revisions.append((yield Write(revised(same, same.raw | {"revision": following}))))
    return revisions


def _name(owner: Object, code: str) -> str:
    return f"{owner.name[:223]}-{code}"


def _data(template: RawObject) -> RawObject:
    return {"spec": {"template": template | {"$patch": "replace"}}}


def _revision(owner: Object, template: RawObject, code: str, number: int, inferred: bool = False) -> Object:
    label = "controller.kubernetes.io/hash" if owner.kind == "StatefulSet" else REVISION_LABEL
    metadata = {
        "name": _name(owner, code),
        "namespace": owner.namespace,
        "labels": labels_in(owner.spec["template"]) | {label: code},
        "annotations": {**owner.annotations, **({_INFERRED: "true"} if inferred else {})},
        "ownerReferences": [owner.reference()],
    }
    data = _data(template)
    return parse({"apiVersion": "apps/v1", "kind": _KIND, "metadata": metadata, "data": data, "revision": number})


def _recover(world: World, owner: Object) -> Generator[Effect, Any, list[Object]]:
    """Dumps seldom hold the revisions. The pods and the status tell what they were."""
    pods = sorted(rosters(world.store).of(owner).pods.values(), key=lambda pod: pod.created or 0)
    newest = {pod.labels.get(REVISION_LABEL, ""): pod for pod in pods}
    present = _present_mark(owner, sorted(newest.values(), key=lambda pod: pod.created or 0))
    templates = {mark: template_of(pod) for mark, pod in newest.items() if mark and mark != present}
    templates |= {} if present is None else {present: owner.spec["template"]}
    revisions = []
    for number, (mark, template) in enumerate(templates.items(), 1):
        code = mark.removeprefix(f"{owner.name}-") or short_hash(template)
        inferred = mark == present and "" in newest
        revisions.append((yield Create(_revision(owner, template, code, number, inferred))))
    return revisions


def _present_mark(owner: Object, samples: list[Pod]) -> str | None:
    """The label of those pods that are of the owner's template, if any are."""
    status, generation = owner.status, owner.annotations.get(GENERATION_ANNOTATION)
    if status.get("updateRevision") and (status.get("observedGeneration") or 0) >= owner.generation:
        return str(status["updateRevision"])
    for pod in reversed(samples):
        counted = generation and GENERATION_LABEL in pod.labels
        if pod.labels[GENERATION_LABEL] == generation if counted else could_have_made(owner, pod):
            return pod.labels.get(REVISION_LABEL, "")
    return None
