"""The eviction API: a deletion that a budget may refuse."""

from collections.abc import Iterator

from moorage.controllers.disruption.budgets import BUDGET, CONDITION, assess, has_status, with_verdict
from moorage.controllers.workloads.selecting import selecting
from moorage.model.decoding import with_status
from moorage.model.effects import Delete, Effect, Write
from moorage.model.errors import FieldError, Refusal
from moorage.model.objects import Object, RawObject, condition_of
from moorage.model.pod import Pod
from moorage.store import Store, World

_OVERLAP = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."


def budgets_of(store: Store, pod: Pod) -> list[Object]:
    return [budget for key in sorted(selecting(store, BUDGET, [pod])) if (budget := store.get(key))]


def eviction(world: World, pod: Pod) -> Iterator[Effect]:
    """Raises Refusal before it yields anything, or yields the writes and the Delete."""
    budgets = budgets_of(world.store, pod) if pod.active and pod.phase != "Pending" else []
    if len(budgets) > 1:
        raise Refusal(500, "", _OVERLAP, by=budgets[0].key)
    for budget in budgets:
        status = budget.status if has_status(budget) else assess(world, budget)[0]
        if pod.ready or not _lets_unhealthy_go(budget, status):
            if status.get("disruptionsAllowed", 0) <= 0:
                raise _refusal(world, budget, status)
            spent = status | {"disruptionsAllowed": status["disruptionsAllowed"] - 1}
            spent["observedGeneration"] = budget.generation
            yield Write(with_status(budget, with_verdict(spent, world.now)))
    yield Write(pod.disrupted("EvictionByEvictionAPI", "Eviction API: evicting", world.now))
    yield Delete(pod, "evicted")


def _lets_unhealthy_go(budget: Object, status: RawObject) -> bool:
    if budget.spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow":
        return True
    return bool(status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0)


def _refusal(world: World, budget: Object, status: RawObject) -> Refusal:
    healthy, desired = status.get("currentHealthy", 0), status.get("desiredHealthy", 0)
    condition = condition_of(status, CONDITION) or {}
    why = f"needs {desired} healthy pods and has {healthy} currently"
    if not status.get("observedGeneration") and condition.get("reason") == "SyncFailed":
        why = "is still being processed by the server."
    elif world.features["budget_refusals_name_failures"]:
        if condition.get("reason") == "SyncFailed":
            why = f"does not allow evicting pods currently because it failed sync: {condition.get('message')}"
        elif healthy > desired:
            why = "does not allow evicting pods currently"
    cause = FieldError("", f"The disruption budget {budget.name} {why}", reason="DisruptionBudget")
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    return Refusal(429, "TooManyRequests", message, [cause], by=budget.key)
