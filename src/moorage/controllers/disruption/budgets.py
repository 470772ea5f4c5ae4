"""A budget's status: how many of its pods are healthy, and how many must be."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.controllers.disruption.covered import Cohort, covered
from moorage.controllers.workloads.actions import field, restate, scaled, with_condition
from moorage.controllers.workloads.ownership import absence_key
from moorage.controllers.workloads.rosters import controller_in, controller_of, counts_differently, rosters
from moorage.controllers.workloads.selecting import selecting, selector_of
from moorage.model.effects import Event
from moorage.model.kinds import KINDS, SCALABLE
from moorage.model.objects import Key, Object, RawObject, condition_of
from moorage.store import Change, World

BUDGET = "PodDisruptionBudget"
CONDITION = "DisruptionAllowed"
_COUNTS = ("currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods")


class _UnknownScale(Exception):
    pass


def has_status(budget: Object) -> bool:
    """Whether its status is an answer to its spec. `kubectl create --dry-run` prints four zeros, which are none."""
    status = budget.status
    if status.get("observedGeneration"):
        return bool(status["observedGeneration"] >= budget.generation)
    return "disruptionsAllowed" in status and any(status.get(name) != 0 for name in _COUNTS)


def with_verdict(status: RawObject, now: float, failure: str = "") -> RawObject:
    allowed = status["disruptionsAllowed"] > 0
    reason = "SyncFailed" if failure else "SufficientPods" if allowed else "InsufficientPods"
    condition = {"type": CONDITION, "status": str(allowed), "reason": reason, "message": failure}
    if status.get("observedGeneration"):
        condition["observedGeneration"] = status["observedGeneration"]
    return with_condition(status, condition, now)


def assess(world: World, budget: Object) -> tuple[RawObject, list[Event]]:
    cohorts = covered(world.store, budget.namespace, selector_of(budget))
    events = [] if cohorts else [Event(budget, "NoPods", "No matching pods found")]
    most, least = budget.spec.get("maxUnavailable"), budget.spec.get("minAvailable")
    expected = desired = 0
    if most is not None or isinstance(least, str):
        try:
            expected = _expected_scale(world, budget, cohorts)
        except _UnknownScale as error:
            message = f"Failed to calculate the number of expected pods: {error}"
            status = dict.fromkeys(_COUNTS, 0) | budget.status | {"disruptionsAllowed": 0}
            event = Event(budget, "CalculateExpectedPodCountFailed", message, warning=True)
            return with_verdict(status, world.now, str(error)), [event]
        desired = scaled(least, expected, up=True) if most is None else max(expected - scaled(most, expected, True), 0)
    elif least is not None:
        expected, desired = sum(len(cohort.names) for cohort in cohorts), least
    healthy = sum(cohort.healthy for cohort in cohorts)
    allowed = max(healthy - desired, 0) if expected else 0
    status = dict(zip(_COUNTS, (healthy, desired, allowed, expected), strict=True))
    status |= {"observedGeneration": budget.generation, "conditions": budget.status.get("conditions")}
    return with_verdict(status, world.now), events


def _expected_scale(world: World, budget: Object, cohorts: list[Cohort]) -> int:
    """The replicas that the pods' controllers want. A pod without one counts for nothing."""
    controllers = {controller_in(cohort.owners, budget.namespace): cohort for cohort in cohorts}
    scales = dict(_scale(world, budget, *named, cohort) for named, cohort in controllers.items() if named)
    return sum(scales.values())


def _scale(world: World, budget: Object, key: Key, uid: str, cohort: Cohort) -> tuple[Key, int]:
    kind, namespace, name = key
    if kind in KINDS and kind not in SCALABLE:
        raise _UnknownScale(f"{KINDS[kind].resource} does not implement the scale subresource")
    failure = condition_of(budget.status, CONDITION) or {}
    if kind not in KINDS and failure.get("reason") == "SyncFailed" and "scale subresource" in failure["message"]:
        raise _UnknownScale(failure["message"])  # only the cluster knew this of the custom kind
    owner = world.store.get(key)
    if owner is not None and owner.uid == uid:
        above = controller_of(world.store, owner) if kind == "ReplicaSet" else None
        owner = above if above is not None and above.kind == "Deployment" else owner
        if kind in KINDS or isinstance(owner.spec.get("replicas"), int):
            return owner.key, field(owner.spec, "replicas", 1)
    if absence := world.store.get(absence_key(namespace, name, uid)):
        return key, absence.spec["replicas"]
    pods = rosters(world.store).pods_of(key, uid).values()
    if owner is None and all(pod.version > world.loaded for pod in pods):
        raise _UnknownScale(f'found no controllers for pod "{next(iter(cohort.names))}"')
    return key, sum(pod.active for pod in pods)


def reconcile(world: World, key: Key) -> Effects:
    budget = world.store.get(key)
    if budget is not None:
        status, events = assess(world, budget)
        if status != budget.status:
            yield from events
            yield from restate(budget, status)


def _unanswered(world: World, changes: list[Change]) -> Iterable[Key]:
    """A status that the sources give stands until the budget or its pods change."""
    return [new.key for old, new in changes if new and not (has_status(new) and (old or new.version <= world.loaded))]


def _covering(world: World, changes: list[Change]) -> Iterable[Key]:
    pods = [
        pod
        for old, new in changes
        if new is None or (new.version > world.loaded and (old is None or counts_differently(old, new)))
        for pod in (old, new)
        if pod is not None
    ]
    return selecting(world.store, BUDGET, pods)


CONTROLLER = Controller("controllermanager", reconcile, {BUDGET: _unanswered, "Pod": _covering})
