"""Rules on disruption budgets that would stop a drain, or protect nothing."""

from collections.abc import Iterator

from moorage.answers.result import Finding, Level
from moorage.answers.words import counted, listed
from moorage.controllers.disruption.budgets import BUDGET, CONDITION, assess
from moorage.controllers.disruption.covered import Cohort, covered
from moorage.controllers.workloads.selecting import selector_of
from moorage.engine import Engine
from moorage.model.objects import Object, condition_of

RULES = ("budget-allows-nothing", "budgets-overlap", "budget-covers-nothing")


def check(engine: Engine) -> Iterator[tuple[Object, Finding]]:
    first: dict[Cohort, Object] = {}
    for budget in engine.store.all(BUDGET):
        for rule, level, message, fix, path in _faults(engine, budget, first):
            finding = Finding(rule=rule, level=level, subject=budget.title, message=message, fix=fix)
            yield budget, finding.at(budget, f"spec.{path}")


def _faults(engine: Engine, budget: Object, first: dict[Cohort, Object]) -> Iterator[tuple[str, Level, str, str, str]]:
    cohorts = covered(engine.store, budget.namespace, selector_of(budget))
    if not cohorts:
        fix = "correct the selector or the namespace, or delete the budget"
        yield "budget-covers-nothing", "warning", "its selector matches no pod", fix, "selector"
        return
    if rivals := {other.name: None for one in cohorts if (other := first.setdefault(one, budget)) is not budget}:
        message = f"it shares pods with {listed(rivals)}, and a pod with two budgets can never be evicted"
        yield "budgets-overlap", "error", message, "keep one budget for each pod", "selector"
    status = assess(engine.world, budget)[0]
    field = "minAvailable" if budget.spec.get("maxUnavailable") is None else "maxUnavailable"
    verdict = condition_of(status, CONDITION) or {}
    if verdict.get("reason") == "SyncFailed":
        message = f"its pods cannot be counted, so it never allows an eviction: {verdict.get('message')}"
        yield "budget-allows-nothing", "error", message, "give minAvailable as a number", field
    elif not status["expectedPods"]:
        message = "it takes its count from controllers, and its pods have none, so it never allows an eviction"
        yield "budget-allows-nothing", "error", message, "give minAvailable as a number", field
    elif status["desiredHealthy"] >= status["expectedPods"]:
        message = (
            f"{field} {budget.spec.get(field)} of {counted(status['expectedPods'], 'pod')} never allows an eviction"
        )
        yield "budget-allows-nothing", "error", message, "use maxUnavailable: 1, with 2 or more replicas", field
