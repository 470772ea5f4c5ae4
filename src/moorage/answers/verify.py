"""Our verdict on each Pending pod, against what the cluster's own scheduler recorded."""

from collections.abc import Iterator
from typing import Any, Literal, Unpack

from moorage.answers.doubts import note_doubts
from moorage.answers.result import Finding, Level, Result, Value
from moorage.answers.samples import decide_alone
from moorage.answers.sources import Options, read_sources, without_collector, working_on
from moorage.engine import Engine, load
from moorage.model.decisions import CONDITION_REASONS
from moorage.model.effects import Bind
from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.objects import condition_of
from moorage.model.pod import GATED_MESSAGE, Pod


class Comparison(Value, kw_only=True):
    namespace: str
    name: str
    verdict: Literal["same", "reworded", "different"]  # reworded: both refuse it, in other words
    recorded: str
    ours: str


class Verify(Result, kw_only=True):
    pods: list[Comparison]


def verify(sources: Any, **options: Unpack[Options]) -> Verify:
    """Nothing is played: each pod is judged alone, on the cluster as the sources show it."""
    if options.get("changes") or hasattr(sources, "played"):
        problem = "a recorded verdict says nothing about a cluster that was changed since"
        raise InputError(Problem(problem=problem, fix="give verify a snapshot, a dump or --live, and no changes"))
    with without_collector():
        objects = read_sources(sources, **options)
        with working_on(objects):
            engine = load(objects, options.get("kubernetes_version"), options.get("feature_gates"))
            engine.dispatch()
            note_doubts(engine, objects)
            pods = list(_comparisons(engine))
    engine.doubts |= engine.scheduler.take_doubts()
    if not pods:
        message = "none is Pending with a verdict on record, so there is nothing to compare"
        engine.doubts[Doubt("the cluster's pods", message)] = None
    if not engine.store.all("KubeSchedulerConfiguration"):
        engine.notes["the default profile was assumed: add the KubeSchedulerConfiguration, if there is one"] = None
    return Verify.of(engine, [_finding(one) for one in pods if one.verdict != "same"], pods=pods)


def _comparisons(engine: Engine) -> Iterator[Comparison]:
    for pod in list(engine.scheduler.queue.pods.values()):
        condition = condition_of(pod.status, "PodScheduled") or {}
        if condition.get("status") != "False" or condition.get("reason") not in CONDITION_REASONS.values():
            continue
        if pod.shape.group:
            engine.doubts[Doubt(pod.title, "it is judged with its group, so it was not compared")] = None
            continue
        recorded, (reason, ours) = condition.get("message") or "", _judge(engine, pod)
        verdict: Any = "different" if reason != condition["reason"] else "same" if ours == recorded else "reworded"
        yield Comparison(namespace=pod.namespace, name=pod.name, verdict=verdict, recorded=recorded, ours=ours)


def _judge(engine: Engine, pod: Pod) -> tuple[str, str]:
    """The reason and the message of its PodScheduled condition."""
    if pod.shape.gated:
        return CONDITION_REASONS["gated"], GATED_MESSAGE
    if isinstance(decision := decide_alone(engine, pod), Bind):
        return "", f"it fits on {decision.pod.node}"
    return CONDITION_REASONS[decision.outcome], decision.message


def _finding(one: Comparison) -> Finding:
    level: Level = "error" if one.verdict == "different" else "warning"
    message = "our verdict differs" if one.verdict == "different" else "the verdict is the same, but not the message"
    fix = "a record can be five minutes old: if this is still so later, please report it"
    details = f"recorded: {one.recorded}", f"ours: {one.ours}"
    subject = f"Pod {one.namespace}/{one.name}"
    return Finding(
        rule=f"verify/{one.verdict}", level=level, subject=subject, message=message, details=details, fix=fix
    )
