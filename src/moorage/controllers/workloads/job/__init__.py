"""A Job runs pods until enough have succeeded, or too many have failed.

A finalizer keeps each pod until it has been counted, so the status alone holds the totals.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat

from moorage.controllers import Controller, Effects
from moorage.controllers.memos import forget, remember
from moorage.controllers.workloads.actions import create_pods, delete_pods, field, may_create, restated, with_condition
from moorage.controllers.workloads.census import ACTIVE, DELETED, FINISHED, READY, Standard
from moorage.controllers.workloads.job.gangs import group_of
from moorage.controllers.workloads.job.indexes import INDEX, absent_from, bit_of
from moorage.controllers.workloads.job.progress import FAILING, SUCCEEDING, Progress, setbacks_key
from moorage.controllers.workloads.job.runs import RESTARTED, UNCOUNTED, Runs, removal_order, terms_of
from moorage.controllers.workloads.ownership import (
    JOB_TRACKING,
    adopt_pods,
    count_pods,
    its_dependants,
    unless_restated,
    without_finalizer,
)
from moorage.controllers.workloads.rosters import workload_at
from moorage.controllers.workloads.selecting import own_selector
from moorage.controllers.workloads.templates import labels_in, pod_of
from moorage.model.effects import Create, Delete, Event, WakeAt, Write
from moorage.model.errors import Doubt
from moorage.model.objects import Key, Object, RawObject, condition_of
from moorage.model.pod import Pod
from moorage.model.timestamps import seconds, timestamp
from moorage.store import World

_OURS = "kubernetes.io/job-controller"
_ENDS = {SUCCEEDING: "Complete", FAILING: "Failed"}
_INDEX_SOURCE = {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.labels['{INDEX}']"}}


def ending_of(job: Object) -> RawObject | None:
    """The condition with which it has finished."""
    return _holding(job.status, *_ENDS.values())


def _holding(status: RawObject, *kinds: str) -> RawObject | None:
    for kind in kinds if status.get("conditions") else ():
        if (condition := condition_of(status, kind)) and condition.get("status") == "True":
            return condition
    return None


def reconcile(world: World, key: Key) -> Effects:
    job = workload_at(world.store, key)
    if job is None:
        yield from forget(world, setbacks_key(key))
        return
    if job.spec.get("managedBy", _OURS) != _OURS:
        if not (ending_of(job) or job.spec.get("suspend") or world.complete):
            yield Doubt(job.title, f"{job.spec['managedBy']} manages it, so its pods are not modelled")
        return
    selector, over = job.view(own_selector), ending_of(job)
    if not over:
        yield from adopt_pods(world, job, selector)
    runs = yield from count_pods(world, job, Runs, Standard(selector, more=terms_of(job.spec)))
    progress = Progress(world, job)
    for pod in list(runs.each(UNCOUNTED)):
        progress.count(pod)
        yield Write(without_finalizer(pod, JOB_TRACKING))
    runs.update()
    if not over:
        yield from _Sync(world, job, runs, progress).advance()
    yield from _expire(world, world.store.get(key) or job)


def _expire(world: World, job: Object) -> Effects:
    lifetime = job.spec.get("ttlSecondsAfterFinished")
    if lifetime is not None and job.deleted is None and (ending := ending_of(job)) and ending.get("lastTransitionTime"):
        due = seconds(ending["lastTransitionTime"]) + lifetime
        cause = "its ttlSecondsAfterFinished are over"
        yield Delete(job, cause, propagation="Foreground") if due <= world.now else WakeAt(due, idle=True)


class _Sync:
    def __init__(self, world: World, job: Object, runs: Runs, progress: Progress) -> None:
        self.world, self.job, self.runs, self.progress = world, job, runs, progress
        self.status = dict(job.status)

    def advance(self) -> Effects:
        world, job, runs, progress, status = self.world, self.job, self.runs, self.progress, self.status
        group = (yield from group_of(world, job)) if may_create(world, job) else None
        yield from self._follow_suspension()
        restarts_count = job.spec["template"]["spec"].get("restartPolicy") == "OnFailure"
        restarts = sum(pod.restarts for pod in runs.each(ACTIVE | RESTARTED)) if restarts_count else 0
        verdict = progress.verdict(runs.count(ACTIVE), restarts, status.get("startTime"))
        if verdict and not _holding(status, *_ENDS):
            self._set(verdict[0], "True", *verdict[1:])
        target = _holding(status, *_ENDS)
        if target:
            progress.failed += runs.count(ACTIVE) if target["type"] == FAILING else 0
            yield from self._dismiss(runs.each(ACTIVE), f"{job.title} is over: {target.get('reason')}")
        elif job.spec.get("suspend"):
            yield from self._dismiss(runs.each(ACTIVE), f"{job.title} is suspended")
        elif job.deleted is None:
            yield from self._staff(group)
            if (deadline := progress.deadline(status.get("startTime"))) is not None:
                # A pod that just runs has no end of its own, so a plan that waited would fail every such Job.
                yield WakeAt(deadline, idle=True)
        runs.update()
        terminating = runs.count(DELETED, FINISHED)
        if target and not terminating:
            yield self._finish(target)
        counts = {"active": runs.count(ACTIVE) or None, "ready": runs.count(ACTIVE | READY), "terminating": terminating}
        key = setbacks_key(job.key)
        yield from (
            remember(world, key, uid=job.uid, rows=progress.setbacks) if progress.setbacks else forget(world, key)
        )
        if (stated := restated(job, self.status | counts | progress.status())) is not job:
            yield Write(stated.knowing(own_selector, runs.standard.selector))

    def _set(self, kind: str, state: str, reason: str, message: str) -> None:
        condition = {"type": kind, "status": state, "reason": reason, "message": message}
        now = self.world.now
        self.status.update(with_condition(self.status, condition | {"lastProbeTime": timestamp(now)}, now))

    def _follow_suspension(self) -> Iterator[Event]:
        suspended, was = bool(self.job.spec.get("suspend")), _holding(self.status, "Suspended") is not None
        if suspended != was:
            word = "Suspended" if suspended else "Resumed"
            self._set("Suspended", str(suspended), f"Job{word}", f"Job {word.lower()}")
            self.status.pop("startTime", None)
            yield Event(self.job, word, f"Job {word.lower()}")
        if not suspended:
            self.status.setdefault("startTime", timestamp(self.world.now))

    def _finish(self, target: RawObject) -> Event:
        reason, message = target.get("reason", ""), target.get("message", "")
        self._set(_ENDS[target["type"]], "True", reason, message)
        if target["type"] == FAILING:
            return Event(self.job, reason, message, warning=True)
        self.status["completionTime"] = timestamp(self.world.now)
        return Event(self.job, "Completed", "Job completed")

    def _dismiss(self, pods: Iterable[Pod], cause: str) -> Effects:
        """Without their finalizer, they don't count as failures."""
        for pod in list(pods):
            yield Write(without_finalizer(pod, JOB_TRACKING))
            yield from delete_pods(self.job, [pod], cause)

    def _staff(self, group: Object | None) -> Effects:
        job, runs, progress = self.job, self.runs, self.progress
        active, parallelism = runs.count(ACTIVE), field(job.spec, "parallelism", 1)
        if progress.completions is None:  # a work queue: after one success, the others only finish
            wanted = active if progress.succeeded else parallelism
        else:
            wanted = max(min(parallelism, progress.completions - progress.succeeded), 0)
        leaving = list(runs.each(DELETED, FINISHED)) if runs.terms.waits else []
        if misfits := runs.misfits():  # a deletion wakes us again, so the two steps below can wait
            yield from self._dismiss(misfits, f"{job.title} has no index for it")
        elif active > wanted:
            pods = sorted(runs.each(ACTIVE), key=removal_order)
            yield from self._dismiss(pods[: active - wanted], f"{job.title} needs only {wanted} pods")
        elif (missing := wanted - active - len(leaving)) > 0:
            yield from self._hire(missing, leaving, group)

    def _hire(self, missing: int, leaving: list[Pod], group: Object | None) -> Effects:
        world, job, progress = self.world, self.job, self.progress
        if progress.next_try(None) > world.now:
            yield WakeAt(progress.next_try(None))
            return
        template, cause = job.spec["template"], f"{job.title} lacks {missing} pods"
        spec = {"schedulingGroup": {"podGroupName": group.name}} if group else {}
        finalizers = [*((template.get("metadata") or {}).get("finalizers") or ()), JOB_TRACKING]
        if not progress.indexed:
            creation = Create(pod_of(job, template, spec, finalizers=finalizers), f"{job.name}-", cause)
            yield from create_pods(world, job, repeat(creation, missing))
            return
        taken = progress.completed | progress.given_up | self.runs.held
        for pod in leaving:
            taken |= bit_of(pod)
        for index in islice(absent_from(taken, progress.completions or 0), missing):
            if progress.next_try(index) > world.now:
                yield WakeAt(progress.next_try(index))
            elif (yield from create_pods(world, job, [_indexed(job, index, spec, finalizers)])):
                return


def _indexed(job: Object, index: int, spec: RawObject, finalizers: list[str]) -> Create:
    template, mark = job.spec["template"], {INDEX: str(index)}
    spec = spec | {"hostname": f"{job.name}-{index}"}
    variable = {"name": "JOB_COMPLETION_INDEX", "valueFrom": _INDEX_SOURCE}
    for part in filter(template["spec"].get, ("initContainers", "containers")):
        spec[part] = [one | {"env": [variable, *(one.get("env") or ())]} for one in template["spec"][part]]
    prefix = f"{job.name[: 56 - len(str(index))]}-{index}-"
    annotations = ((template.get("metadata") or {}).get("annotations") or {}) | mark
    labels = labels_in(template) | mark
    pod = pod_of(job, template, spec, prefix=prefix, labels=labels, annotations=annotations, finalizers=finalizers)
    return Create(pod, prefix, f"index {index} of {job.title}")


CONTROLLER = Controller("job-controller", reconcile, {"Job": unless_restated, "Pod": its_dependants("Job")})
