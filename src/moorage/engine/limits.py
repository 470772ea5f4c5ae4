"""How many pods a cluster may hold."""

from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object
from moorage.store import Store

MOST_PODS = 2_000_000
PODS_BETWEEN_CHECKS = 10_000


def check_size(store: Store) -> None:
    """Raises InputError, also for pods that are yet to be made: making them all would take minutes."""
    kinds = "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job"
    deployed, replicated, *others = (sum(map(_asked_by, store.all(kind))) for kind in kinds)
    if max(len(store.pods()), max(deployed, replicated) + sum(others)) > MOST_PODS:
        problem = f"the cluster would hold more than {MOST_PODS:,} pods"
        raise InputError(Problem(problem=problem, fix="lower the replica counts"))


def _asked_by(obj: Object) -> int:
    spec = obj.spec
    if obj.kind != "Job":
        return spec.get("replicas") or 0
    over = spec.get("suspend") or obj.status.get("completionTime")
    return 0 if over else min(spec.get("parallelism") or 0, spec.get("completions") or MOST_PODS + 1)
