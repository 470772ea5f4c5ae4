"""How the scheduler's decisions read in the API: the same offline, in the sandbox and live."""

from collections.abc import Iterator

from moorage.model.decoding import revised
from moorage.model.effects import Bind, Decision, Event, GroupVerdict, Unplaced
from moorage.model.objects import Object, set_condition

PREEMPTION_REASON = "PreemptionByScheduler"
CONDITION_REASONS = {"pending": "Unschedulable", "gated": "SchedulingGated", "error": "SchedulerError"}
_LONGEST_NOTE = 1024


def scheduler_of(decision: Decision) -> str:
    return decision.scheduler_name if isinstance(decision, GroupVerdict) else decision.pod.shape.rules.scheduler_name


def disruption_message(decision: Unplaced | GroupVerdict) -> str:
    """The text of the victims' DisruptionTarget condition."""
    preemptor = "pod" if isinstance(decision, Unplaced) else "podgroup"
    return f"{scheduler_of(decision)}: preempting to accommodate a higher priority {preemptor}"


def events_of(decision: Decision) -> Iterator[Event]:
    source = scheduler_of(decision)
    if isinstance(decision, Bind):
        pod = decision.pod
        yield Event(pod, "Scheduled", f"Successfully assigned {pod.path} to {pod.node}", source=source)
        return
    if isinstance(decision, Unplaced):
        preempted = f"Preempted by pod {decision.pod.uid} on node {decision.nominated}"
        if not decision.silent:
            message = decision.message
            note = message if len(message) <= _LONGEST_NOTE else f"{message[: _LONGEST_NOTE - 4]} ..."
            yield Event(decision.pod, "FailedScheduling", note, warning=True, source=source)
    else:
        preempted = f"Preempted by podgroup {decision.group.uid} on node cluster"
    for victim in decision.victims:
        yield Event(victim, "Preempted", preempted, source=source)


def judged_group(verdict: GroupVerdict, group: Object, now: float) -> Object:
    """The group with its condition, which never turns back once it is true."""
    raw = group.copy()
    if not any(
        (c.get("type"), c.get("status")) == ("PodGroupScheduled", "True") for c in group.status.get("conditions") or ()
    ):
        status = str(verdict.reason == "Scheduled")
        condition = {
            "type": "PodGroupScheduled",
            "status": status,
            "reason": verdict.reason,
            "message": verdict.message,
        }
        set_condition(raw, condition, now)
    return revised(group, raw)
