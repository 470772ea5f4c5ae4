"""A Deployment's counts and conditions, and its progress deadline."""

from moorage.controllers import Effects
from moorage.controllers.workloads.actions import restated
from moorage.controllers.workloads.deployment.intent import intent_of
from moorage.controllers.workloads.deployment.rollout import Rollout
from moorage.controllers.workloads.outline import REVISION
from moorage.model.decoding import annotated
from moorage.model.effects import WakeAt, Write
from moorage.model.timestamps import seconds

COMPLETE, TIMED_OUT, PAUSED = "NewReplicaSetAvailable", "ProgressDeadlineExceeded", "DeploymentPaused"


def _reason(rollout: Rollout) -> str | None:
    return rollout.conditions.get("Progressing", {}).get("reason")


def note_pause(rollout: Rollout) -> None:
    if rollout.intent.paused:
        if _reason(rollout) != TIMED_OUT:
            rollout.progress("Unknown", PAUSED, "Deployment is paused")
    elif _reason(rollout) == PAUSED:
        rollout.progress("Unknown", "DeploymentResumed", "Deployment is resumed")


def report(rollout: Rollout, rolling: bool) -> Effects:
    """`rolling` is false while it is paused, deleted or only being scaled: its progress is then not judged."""
    intent, new = rollout.intent, rollout.new
    pods = ready = serving = terminating = 0
    for one in rollout.sets:
        counts = one.counts
        pods += counts.replicas
        ready += counts.ready_replicas
        serving += counts.available_replicas
        terminating += counts.terminating_replicas or 0
    updated = new.counts.replicas if new else 0

    if serving >= intent.fewest:
        rollout.set_condition("Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
    else:
        message = "Deployment does not have minimum availability."
        rollout.set_condition("Available", "False", "MinimumReplicasUnavailable", message)
    if rolling and _reason(rollout) != "ReplicaSetCreateError":
        complete = new is not None and pods == updated == serving == intent.replicas
        if complete and rollout.old:
            yield from rollout.trim_history()
        if (due := _judge_progress(rollout, complete, pods, updated, ready, serving)) is not None:
            yield WakeAt(due + 1)
        _pass_on_failure(rollout)

    counts_terminating = rollout.world.features["DeploymentReplicaSetTerminatingReplicas"]
    status = {
        "observedGeneration": intent.generation,
        "replicas": pods or None,
        "updatedReplicas": updated or None,
        "readyReplicas": ready or None,
        "availableReplicas": serving or None,
        "unavailableReplicas": rollout.total - serving if rollout.total > serving else None,
        "terminatingReplicas": terminating if counts_terminating else None,
        "collisionCount": rollout.collisions or None,
        "conditions": list(rollout.conditions.values()),
    }
    deployment = restated(rollout.deployment, status)
    if new and deployment.annotations.get(REVISION) != (revision := new.obj.annotations[REVISION]):
        deployment = annotated(deployment, {REVISION: revision})
    if deployment is not rollout.deployment:
        yield Write(deployment.knowing(intent_of, intent))


def _judge_progress(
    rollout: Rollout, complete: bool, pods: int, updated: int, ready: int, serving: int
) -> float | None:
    """Returns the deadline, if one is running."""
    if rollout.intent.deadline is None:
        rollout.conditions.pop("Progressing", None)
        return None
    if pods == updated and _reason(rollout) == COMPLETE:
        return None  # pods that a finished rollout loses later start no new deadline
    subject = f'ReplicaSet "{rollout.new.obj.name}"' if rollout.new else f'Deployment "{rollout.deployment.name}"'
    if complete:
        rollout.progress("True", COMPLETE, f"{subject} has successfully progressed.")
        return None
    had = rollout.status.get
    if (
        updated > (had_updated := had("updatedReplicas") or 0)
        or pods - updated < (had("replicas") or 0) - had_updated
        or ready > (had("readyReplicas") or 0)
        or serving > (had("availableReplicas") or 0)
    ):
        rollout.progress("True", "ReplicaSetUpdated", f"{subject} is progressing.", renew=True)
    last = rollout.conditions.get("Progressing", {}).get("lastUpdateTime")
    if not last or _reason(rollout) in (COMPLETE, TIMED_OUT):
        return None
    if rollout.world.now <= (due := seconds(last) + rollout.intent.deadline):
        return due
    rollout.progress("False", TIMED_OUT, f"{subject} has timed out progressing.")
    return None


def _pass_on_failure(rollout: Rollout) -> None:
    for one in (rollout.new, *rollout.old) if rollout.new else rollout.old:
        for said in one.counts.conditions or ():
            if said.get("type") == "ReplicaFailure":
                rollout.set_condition("ReplicaFailure", "True", said.get("reason", ""), said.get("message", ""))
                return
    rollout.conditions.pop("ReplicaFailure", None)
