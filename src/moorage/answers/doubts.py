"""What the sources show that could change the answer, and that the engine does not play."""

from collections.abc import Iterable
from typing import Any

from moorage.admission.accounts import ACCOUNT, shows_accounts
from moorage.controllers.pod_autoscaling import SCALER, target_of
from moorage.engine import Engine
from moorage.model.defaults.pods import template_spec
from moorage.model.errors import Doubt
from moorage.model.kinds import KINDS
from moorage.model.objects import INTERNAL_GROUP, Object
from moorage.model.snapshots import SNAPSHOT, record_of

_POD_MAKING_FIELDS = frozenset(("replicas", "instances", "containers", "podTemplate", "image", "nodeSets"))
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_AUTOSCALER_KINDS = ("NodePool.karpenter.sh", "Provisioner.karpenter.sh")


def note_doubts(engine: Engine, given: Iterable[Object]) -> None:
    store = engine.store
    for obj in given:
        if "." in obj.kind and not obj.kind.endswith(INTERNAL_GROUP) and not obj.uid and _makes_pods(obj.spec):
            engine.doubts[Doubt(obj.title, "its operator probably makes pods, which are not in this answer")] = None
    profiles = engine.scheduler.profiles
    for name in dict.fromkeys([pod.shape.rules.scheduler_name for pod in store.pods() if not pod.node and pod.active]):
        if name not in profiles:
            message = "pods wait for it, and it is not modelled: add its KubeSchedulerConfiguration if it has one"
            engine.doubts[Doubt(f"scheduler {name}", message)] = None
    for scaler in store.all(SCALER):
        scaled = store.get(target_of(scaler))
        if scaled is not None and scaled.version > engine.world.loaded and not scaler.status:
            limits = f"{scaler.spec.get('minReplicas', 1)} to {scaler.spec.get('maxReplicas')}"
            note = f"{scaler.title} keeps {scaled.title} within {limits} replicas; scaling on metrics is not played"
            engine.notes[note] = None


def doubt_homes(engine: Engine, new: Iterable[Object], existing: Iterable[Object]) -> None:
    """A manifest without a namespace lands in `default`, but is more likely meant for its namesake elsewhere."""
    strays = {(obj.kind, obj.name): obj for obj in new if obj.namespace == "default"}
    homes: dict[Object, list[str]] = {}
    for other in existing if strays else ():
        stray = strays.get((other.kind, other.name))
        if stray and other.namespace != "default" and not stray.raw["metadata"].get("namespace"):
            homes.setdefault(stray, []).append(other.namespace)
    for stray, names in homes.items():
        flags = " or ".join(f"-n {name}" for name in names[:3])
        message = f"it names no namespace, so it is played as a second copy beside the one in {names[0]}"
        engine.doubts[Doubt(stray.title, f"{message}: add {flags} to update that, or -n default to keep both")] = None


def doubt_accounts(engine: Engine, written: Iterable[Object], sources: Iterable[Object]) -> None:
    """A snapshot without ServiceAccounts shows only those that its pods use."""
    record = record_of(engine.store.get(SNAPSHOT))
    if record is None or record.has_accounts:
        return
    unseen = {
        (namespace, name): None
        for namespace, name in map(_account_of, written)
        if name != "default"
        and not (engine.store.find(ACCOUNT, name, namespace) or shows_accounts(engine.world, namespace))
    }
    homes = {namespace for namespace, _ in unseen}
    used = {_account_of(obj) for obj in sources if obj.kind == "Pod" and obj.uid and obj.namespace in homes}
    message = "pods are refused unless it exists, and the snapshot lists none: take it again with deploy/reader.yaml"
    for namespace, name in unseen:
        if (namespace, name) not in used:
            engine.doubts[Doubt(f"{ACCOUNT} {namespace}/{name}", message)] = None


def _account_of(obj: Object) -> tuple[str, str]:
    spec = obj.spec if obj.kind == "Pod" else template_spec(obj.raw) if obj.kind in KINDS else None
    return obj.namespace, (spec or {}).get("serviceAccountName") or "default"


def _makes_pods(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict) and not _POD_MAKING_FIELDS.isdisjoint(value):
        return True
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < 5 and any(_makes_pods(part, depth + 1) for part in inner)


def autoscaler_of(engine: Engine) -> str:
    """What shows that the cluster adds nodes by itself, if anything does."""
    store = engine.store
    for kind in ("Deployment", "ConfigMap", "Lease", *_AUTOSCALER_KINDS):
        for obj in store.all(kind):
            if kind in _AUTOSCALER_KINDS or any(name in obj.name for name in _AUTOSCALERS):
                return obj.title
    return next((node.title for node in store.nodes() if "karpenter.sh/nodepool" in node.labels), "")
