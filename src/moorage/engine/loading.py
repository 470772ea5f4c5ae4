"""From the sources' objects to an engine: what exists is a fact, and the rest is created through admission."""

from collections.abc import Collection, Mapping, Sequence

from moorage.engine.loop import Engine
from moorage.model.assumptions import Assumptions
from moorage.model.errors import Doubt, Refusal
from moorage.model.kinds import CONFIGURATION
from moorage.model.node import Node
from moorage.model.objects import INTERNAL_GROUP, Object
from moorage.model.pod import Pod
from moorage.model.running import running
from moorage.model.snapshots import SNAPSHOT, record_of
from moorage.model.timestamps import seconds
from moorage.model.versions import DEFAULT_VERSION, UNMODELLED_GATES, VERSIONS, Features, minor_version
from moorage.store import Store, World
from moorage.store.usage import unseen_usage

_DEFAULT_START = seconds("2026-01-01T00:00:00Z")
# These set the scene, so they are there before anything is admitted. So is every cluster-scoped object.
_SCENERY = frozenset(
    ("ConfigMap", "LimitRange", "PodDisruptionBudget", "PodMetrics", "ResourceQuota", "ServiceAccount")
)


def load(
    objects: Sequence[Object],
    version: str | None = None,
    gates: Mapping[str, bool] | None = None,
    *,
    assumptions: Assumptions | None = None,
    details: bool = False,
    now: float | None = None,
    complete: bool = False,
    seed: int = 0,
    coming: Collection[str] = (),
) -> Engine:
    """Nothing has been played yet: call `run` or `settle`. The clock starts at `now`, or the sources' latest time.

    `coming` are the kinds that will be applied later, which also show what gates are on.
    """
    pods: list[Pod] = []
    others: list[Object] = []
    for obj in objects:
        (pods if type(obj) is Pod else others).append(obj)  # type: ignore[arg-type]
    features, notes, doubts = choose_features(others, version, gates, coming)
    start = _latest_time(others, pods) if now is None else now
    world = World(Store(), features, assumptions or Assumptions(), start)
    engine = Engine(world, seed, details)
    engine.notes, engine.doubts = dict.fromkeys(notes), dict.fromkeys(doubts)
    engine.api.skip_uids(objects)
    put, identified, adopt = engine.store.put, engine.api.identified, engine.api.admission.adopt

    new: list[Object] = []
    for obj in others:
        if _is_stored(obj) or obj.kind == CONFIGURATION:
            put(obj)
        elif not obj.namespace or obj.kind in _SCENERY or obj.kind.endswith(INTERNAL_GROUP) or _exists(obj):
            put(adopt(identified(obj)))
        else:
            new.append(obj)
    # A policy's parameters may be custom resources, and a pod group needs its Workload.
    new.sort(key=lambda obj: "." not in obj.kind and obj.kind != "Workload")
    for pod in pods:
        if pod.created is not None and pod.uid:
            put(pod)
        elif pod.node:
            fact = adopt(identified(pod))
            put(fact if pod.phase else running(fact, start))  # type: ignore[arg-type]
        else:
            new.append(pod)
    for memo in unseen_usage(world):
        put(memo)
    for obj in new:
        try:  # noqa: SIM105 - `suppress` would add a tenth to the cost of each
            engine.create(obj)
        except Refusal:
            pass  # the journal has it
    world.complete, world.loaded = complete, engine.store.revision
    return engine


def _is_stored(obj: Object) -> bool:
    return obj.created is not None and bool(obj.uid)


def _exists(obj: Object) -> bool:
    """Written by hand as something that is already at work. `kubectl create --dry-run` prints an empty status."""
    return any(obj.status.values()) or (obj.kind == "PersistentVolumeClaim" and "volumeName" in obj.spec)


def choose_features(
    objects: Sequence[Object], version: str | None, gates: Mapping[str, bool] | None, coming: Collection[str] = ()
) -> tuple[Features, list[str], list[Doubt]]:
    """The version and gates to use, with what was assumed and what is in doubt."""
    notes: list[str] = []
    doubts: list[Doubt] = []
    for record in filter(None, [record_of(obj) for obj in objects if obj.key == SNAPSHOT]):
        doubts += record.doubts()
        if version is None:  # the server's gates belong to its own version
            gates = {**(record.gates or {}), **(gates or {})}
    if version is None:
        shown, witness = _shown_version(objects)
        version = shown or DEFAULT_VERSION
        if shown and shown not in VERSIONS:
            version = VERSIONS[0] if _order(shown) < _order(VERSIONS[0]) else VERSIONS[-1]
            doubts.append(
                Doubt(f"Kubernetes {shown}", f"{witness} shows it, but it is not modelled: {version} stands in")
            )
        elif shown:
            notes.append(f"Kubernetes {shown} was taken from {witness}")
    features = Features(version, gates)
    evident = features.evident(sorted({obj.kind for obj in objects}.union(coming)))
    notes += [f"the gate {gate} was turned on, because the sources hold a {kind}" for gate, kind in evident.items()]
    for gate, on in features.chosen.items():
        if on and gate in UNMODELLED_GATES:
            doubts.append(Doubt(f"gate {gate}", "it can change placement, and is not modelled"))
        elif not features.knows(gate):
            notes.append(f"the gate {gate} was ignored: it is not one that bears on placement in {features.version}")
    return features.turning_on(evident), notes, doubts


def _shown_version(objects: Sequence[Object]) -> tuple[str | None, str]:
    for obj in objects:
        if obj.key == SNAPSHOT and (server := minor_version(obj.spec.get("serverVersion") or "")):
            return server, "the server's version"
    kubelets = filter(None, map(minor_version, {obj.kubelet_version for obj in objects if type(obj) is Node}))
    # No kubelet may be newer than the control plane.
    return max(kubelets, key=_order, default=None), "the newest kubelet"


def _order(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _latest_time(others: Sequence[Object], pods: Sequence[Pod]) -> float:
    times = [obj.created for obj in others]
    times += [obj.heartbeat for obj in others if type(obj) is Node]
    times += [seconds(obj.spec["takenAt"]) for obj in others if obj.key == SNAPSHOT and obj.spec.get("takenAt")]
    times += [
        moment for pod in pods if pod.phase or pod.created for moment in (pod.created, pod.started, pod.ready_since)
    ]
    return max(filter(None, times), default=_DEFAULT_START)
