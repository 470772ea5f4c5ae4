"""A StatefulSet keeps numbered pods. They come in order, go in reverse, and are updated from the top down."""

from collections.abc import Iterable
from contextlib import suppress

from moorage.controllers import Controller, Effects
from moorage.controllers.batches import Batch, work_off
from moorage.controllers.workloads.actions import field, restate, scaled
from moorage.controllers.workloads.census import AVAILABLE, DELETED, EXISTS, FINISHED, READY, UPDATED, Standard
from moorage.controllers.workloads.ownership import count_pods, its_dependants, unless_restated
from moorage.controllers.workloads.revisions import REVISION_LABEL, History, history_of, template_in
from moorage.controllers.workloads.stateful_set import claims
from moorage.controllers.workloads.stateful_set.members import CURRENT, SURPLUS, Layout, Members
from moorage.controllers.workloads.templates import labels_in, pod_of
from moorage.model.effects import Create, Delete, Event
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object, RawObject
from moorage.store import Change, World

_KIND = "StatefulSet"


def reconcile(world: World, key: Key) -> Effects:
    if isinstance(key, Batch):
        yield from work_off(world, key)
        return
    if (history := (yield from history_of(world, key, f"{key[2]}-"))) is None:
        return
    owner, spec = history.owner, history.owner.spec
    named = owner.status.get("currentRevision")
    current = next((one for one in history.revisions if one.name == named), history.latest)
    start = (spec.get("ordinals") or {}).get("start") or 0
    ordinals = range(start, start + field(spec, "replicas", 1))
    retention = spec.get("persistentVolumeClaimRetentionPolicy")
    layout = Layout(ordinals, history.marks(current), history.marks(history.latest), retention)
    members = yield from count_pods(
        world, owner, Members, Standard(history.selector, spec.get("minReadySeconds") or 0, more=layout)
    )
    if not members.claims_checked:
        members.claims_checked = True
        for ordinal, pod in members.pods.items() if spec.get("volumeClaimTemplates") else ():
            yield from claims.follow_policy(world, owner, pod, ordinal not in ordinals)
    sync = _Sync(world, history, current, members)
    with suppress(Refusal):  # an event has it
        yield from sync.all_at_once() if spec.get("podManagementPolicy") == "Parallel" else sync.in_order()
    members.update()
    yield from restate(owner, sync.status())
    yield from history.trim(world, current)
    yield from members.wake_ups()


class _Sync:
    def __init__(self, world: World, history: History, current: Object, members: Members) -> None:
        self.world, self.owner, self.history = world, history.owner, history
        self.current, self.members = current, members
        strategy = self.owner.spec.get("updateStrategy") or {}
        self.rolls, self.limits = strategy.get("type") != "OnDelete", strategy.get("rollingUpdate") or {}
        self.wanted = len(members.layout.ordinals)
        self.first_updated = members.layout.ordinals.start + (self.limits.get("partition") or 0)

    def in_order(self) -> Effects:
        members = self.members
        ailing, gap = members.not_serving(), next(members.gaps(), None)
        if ailing and (gap is None or ailing[0] < gap):
            yield from self._tend(ailing[0])
        elif gap is not None:
            yield from self._create(gap)
        elif members.surplus:
            last, ailing = members.surplus[-1], members.not_serving(surplus=True)
            if last not in ailing[1:]:
                yield from self._delete(last, f"{self.owner.title} was scaled down to {self.wanted}")
        else:
            yield from self._update()

    def all_at_once(self) -> Effects:
        members = self.members
        for ordinal in members.not_serving():
            yield from self._tend(ordinal)
        for ordinal in members.gaps():
            yield from self._create(ordinal)
        for ordinal in reversed(members.surplus):
            yield from self._delete(ordinal, f"{self.owner.title} was scaled down to {self.wanted}")
        members.update()
        yield from self._update()

    def _update(self) -> Effects:
        members = self.members
        if not (self.rolls and members.outdated):
            return
        ailing = [*members.not_serving(), *members.gaps()]
        if self.world.features["MaxUnavailableStatefulSet"]:
            room = max(scaled(field(self.limits, "maxUnavailable", 1), self.wanted, up=False), 1) - len(ailing)
        else:
            room = int(max(ailing, default=-1) <= members.outdated[-1])
        for ordinal in members.outdated[: -room - 1 : -1] if room > 0 else ():
            if ordinal >= self.first_updated:
                yield from self._delete(ordinal, f"rolling update of {self.owner.title}")

    def _tend(self, ordinal: int) -> Effects:
        pod = self.members.pods[ordinal]
        if self.members.state(pod.name) & FINISHED:
            yield from self._delete(ordinal, f"it has ended, and {self.owner.title} needs its name")
        elif not pod.node:
            yield from self._create_claims(pod.name)

    def _create(self, ordinal: int) -> Effects:
        owner, name = self.owner, f"{self.owner.name}-{ordinal}"
        for claim in claims.existing(self.world, owner, name):
            if claim.deleted is not None:
                yield self._event("Create", f"Pod {name}", f"pvc {claim.name} is being deleted")
                return
            if any(one.kind == "Pod" and one.name == name for one in claim.owners):
                return  # it is about to go with the pod that had this name
        revision = self.current if ordinal < self._first_made_anew() else self.history.latest
        template = template_in(revision)
        identity = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
        labels = labels_in(template) | identity | {REVISION_LABEL: revision.name}
        spec = {"hostname": name, "subdomain": owner.spec.get("serviceName")}
        spec["volumes"] = claims.volumes_of(owner, template, name)
        pod = pod_of(owner, template, {part: value for part, value in spec.items() if value}, name, labels=labels)
        yield from self._create_claims(name)
        yield from self._report(Create(pod, cause=f"{owner.title} lacks it"), f"Pod {name}")

    def _first_made_anew(self) -> int:
        """`type: RollingUpdate` alone gets no default partition, and the count of old pods stands in for one."""
        counted = self.rolls and not self.limits and self.owner.status.get("currentReplicas")
        return self.first_updated + (counted or 0)

    def _create_claims(self, pod_name: str) -> Effects:
        for claim in claims.missing(self.world, self.owner, pod_name):
            yield from self._report(Create(claim, cause=f"for {pod_name}"), f"Claim {claim.name} Pod {pod_name}")

    def _report(self, creation: Create, what: str) -> Effects:
        try:
            yield creation
        except Refusal as refusal:
            yield self._event("Create", what.replace(" Pod ", " for Pod "), refusal.message)
            raise
        yield self._event("Create", what)

    def _delete(self, ordinal: int, cause: str) -> Effects:
        pod = self.members.pods[ordinal]
        if pod.deleted is None:
            yield Delete(pod, cause)
            yield self._event("Delete", f"Pod {pod.name}")

    def _event(self, verb: str, what: str, error: str = "") -> Event:
        word = verb if self.world.features["stateful_events_are_capitalized"] else verb.lower()
        outcome = f"failed error: {error}" if error else "success" if what.startswith("Claim") else "successful"
        message = f"{word} {what} in StatefulSet {self.owner.name} {outcome}"
        return Event(self.owner, f"{'Failed' if error else 'Successful'}{verb}", message, warning=bool(error))

    def status(self) -> RawObject:
        count, latest = self.members.count, self.history.latest
        pods, ready, updated = count(EXISTS), count(READY), count(UPDATED, DELETED)
        finished = self.rolls and pods == ready == updated == self.wanted and not count(SURPLUS)
        return {
            "observedGeneration": self.owner.generation,
            "replicas": pods,
            "readyReplicas": ready or None,
            "availableReplicas": count(AVAILABLE),
            "currentReplicas": (updated if finished else count(CURRENT, DELETED)) or None,
            "updatedReplicas": updated or None,
            "currentRevision": (latest if finished else self.current).name,
            "updateRevision": latest.name,
            "collisionCount": self.owner.status.get("collisionCount") or 0,
        }


_its_pods = its_dependants(_KIND)


def _watch_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    keys, unseen = list(_its_pods(world, changes)), []
    for pod in [old for old, new in changes if new is None and old.node] if keys and not world.complete else ():
        owner = pod.controller and world.store.find(pod.controller.kind, pod.controller.name, pod.namespace)
        if owner and owner.kind == _KIND and any(claims.missing(world, owner, pod.name)):
            unseen.append(pod)
    return [Batch(claims.doubt_unseen, unseen, world.now), *keys] if unseen else keys


def _watch_claims(world: World, changes: list[Change]) -> Iterable[Key]:
    namespaces = dict.fromkeys(old.namespace for old, new in changes if new is None)
    return [owner.key for namespace in namespaces for owner in world.store.in_namespace(_KIND, namespace)]


CONTROLLER = Controller(
    "statefulset-controller", reconcile, {_KIND: unless_restated, "Pod": _watch_pods, claims.CLAIM: _watch_claims}
)
