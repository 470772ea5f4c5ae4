"""What the sources show that could change the answer, and that the engine does not play."""

from collections.abc import Iterable
from typing import Any

from moorage.engine import Engine
from moorage.model.errors import Doubt
from moorage.model.objects import INTERNAL_GROUP, Object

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
    for scaler in store.all("HorizontalPodAutoscaler"):
        target = scaler.spec.get("scaleTargetRef") or {}
        if (scaled := store.find(str(target.get("kind")), str(target.get("name")), scaler.namespace)) is not None:
            limits = f"{scaler.spec.get('minReplicas', 1)} to {scaler.spec.get('maxReplicas')}"
            if scaled.version > engine.world.loaded and not scaler.status:
                engine.notes[f"{scaler.title} may scale {scaled.title} from {limits} replicas; that is not played"] = (
                    None
                )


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
