"""A Deployment's counts and conditions, and its progress deadline."""

from moorage.controllers import Effects
from moorage.controllers.workloads.actions import restate
from moorage.controllers.workloads.deployment.rollout import REVISION, Rollout, annotated
from moorage.controllers.workloads.outline import outline
from moorage.model.effects import WakeAt, Write
from moorage.model.objects import RawObject
from moorage.model.timestamps import seconds

COMPLETE, TIMED_OUT, PAUSED = "NewReplicaSetAvailable", "ProgressDeadlineExceeded", "DeploymentPaused"
_COUNTS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")


def _reason(rollout: Rollout) -> str | None:
    return rollout.conditions.get("Progressing", {}).get("reason")


def note_pause(rollout: Rollout) -> None:
    if rollout.deployment.spec.get("paused"):
        if _reason(rollout) != TIMED_OUT:
            rollout.progress("Unknown", PAUSED, "Deployment is paused")
    elif _reason(rollout) == PAUSED:
        rollout.progress("Unknown", "DeploymentResumed", "Deployment is resumed")


def report(rollout: Rollout, rolling: bool) -> Effects:
    """`rolling` is false while it is paused, deleted or only being scaled: its progress is then not judged."""
    deployment, new = rollout.deployment, rollout.new
    pods = ready = serving = terminating = 0
    for one in rollout.sets:
        counts = outline(one).counts
        pods += counts.replicas
        ready += counts.ready_replicas
        serving += counts.available_replicas
        terminating += counts.terminating_replicas or 0
    updated = outline(new).counts.replicas if new else 0

    if serving >= rollout.replicas - rollout.unavailable:
        rollout.set_condition("Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
    else:
        message = "Deployment does not have minimum availability."
        rollout.set_condition("Available", "False", "MinimumReplicasUnavailable", message)
    if rolling and _reason(rollout) != "ReplicaSetCreateError":
        yield from _judge_progress(rollout, pods, updated, ready, serving)
        _pass_on_failure(rollout)

    if new and deployment.annotations.get(REVISION) != new.annotations[REVISION]:
        deployment = yield Write(annotated(deployment, {REVISION: new.annotations[REVISION]}))
    counts_terminating = rollout.world.features["DeploymentReplicaSetTerminatingReplicas"]
    status = {
        "observedGeneration": deployment.generation,
        "replicas": pods or None,
        "updatedReplicas": updated or None,
        "readyReplicas": ready or None,
        "availableReplicas": serving or None,
        "unavailableReplicas": max(rollout.total - serving, 0) or None,
        "terminatingReplicas": terminating if counts_terminating else None,
        "collisionCount": rollout.collisions or None,
        "conditions": list(rollout.conditions.values()),
    }
    yield from restate(deployment, status)


def _judge_progress(rollout: Rollout, pods: int, updated: int, ready: int, serving: int) -> Effects:
    complete = rollout.new is not None and pods == updated == serving == rollout.replicas
    if complete:
        yield from rollout.trim_history()
    if rollout.deadline is None:
        rollout.conditions.pop("Progressing", None)
        return
    if pods == updated and _reason(rollout) == COMPLETE:
        return  # pods that a finished rollout loses later start no new deadline
    subject = f'ReplicaSet "{rollout.new.name}"' if rollout.new else f'Deployment "{rollout.deployment.name}"'
    if complete:
        rollout.progress("True", COMPLETE, f"{subject} has successfully progressed.")
        return
    had, had_updated, had_ready, had_serving = (rollout.deployment.status.get(name) or 0 for name in _COUNTS)
    if updated > had_updated or pods - updated < had - had_updated or ready > had_ready or serving > had_serving:
        rollout.progress("True", "ReplicaSetUpdated", f"{subject} is progressing.", renew=True)
    last = rollout.conditions.get("Progressing", {}).get("lastUpdateTime")
    if last and _reason(rollout) not in (COMPLETE, TIMED_OUT):
        due = seconds(last) + rollout.deadline
        if rollout.world.now > due:
            rollout.progress("False", TIMED_OUT, f"{subject} has timed out progressing.")
        else:
            yield WakeAt(due + 1)


def _pass_on_failure(rollout: Rollout) -> None:
    failures: list[RawObject] = [
        condition
        for one in ([rollout.new] if rollout.new else []) + rollout.old
        for condition in outline(one).counts.conditions or ()
        if condition.get("type") == "ReplicaFailure"
    ]
    if failures:
        rollout.set_condition("ReplicaFailure", "True", failures[0].get("reason", ""), failures[0].get("message", ""))
    else:
        rollout.conditions.pop("ReplicaFailure", None)
