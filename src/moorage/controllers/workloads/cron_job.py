"""A CronJob runs once when it is made, resumed or given a new template, to show where its pods would go.

Its schedule is not followed, so one that a dump shows starts nothing.
"""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects, its_controller
from moorage.controllers.workloads.actions import may_create, restate
from moorage.controllers.workloads.job import ending_of
from moorage.model.decoding import parse
from moorage.model.effects import Create, Delete, Event
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object
from moorage.model.timestamps import timestamp
from moorage.store import Change, World


def unfinished(world: World, cron_job: Object) -> list[Object]:
    return [job for job in world.store.owned_by("Job", cron_job) if job.deleted is None and not ending_of(job)]


def run_once(world: World, key: Key) -> Effects:
    cron_job = world.store.get(key)
    if cron_job is None or cron_job.spec.get("suspend") or not may_create(world, cron_job):
        return
    policy, running = cron_job.spec.get("concurrencyPolicy"), unfinished(world, cron_job)
    if running and policy == "Forbid":
        message = "Not starting job because prior execution is running and concurrency policy is Forbid"
        yield Event(cron_job, "JobAlreadyActive", message)
        return
    for job in running if policy == "Replace" else ():
        yield Delete(job, f"{cron_job.title} replaces it")
    minute, template = int(world.now // 60), cron_job.spec["jobTemplate"]
    while world.store.find("Job", f"{cron_job.name}-{minute}", cron_job.namespace):
        minute += 1
    given = template.get("metadata") or {}
    metadata = {part: given[part] for part in ("labels", "annotations") if given.get(part)}
    metadata.update(
        name=f"{cron_job.name}-{minute}", namespace=cron_job.namespace, ownerReferences=[cron_job.reference()]
    )
    raw = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template.get("spec") or {}}
    try:
        job = yield Create(parse(raw, cron_job.origin), cause=f"one run of {cron_job.title}")
    except Refusal as refusal:
        yield Event(cron_job, "FailedCreate", f"Error creating job: {refusal.message}", warning=True)
        return
    yield Event(cron_job, "SuccessfulCreate", f"Created job {job.name}")
    yield from restate(cron_job, cron_job.status | {"lastScheduleTime": timestamp(world.now)})


def _note_runs(world: World, key: Key) -> Effects:
    if (cron_job := world.store.get(key)) is not None:
        fields = ("apiVersion", "kind", "name", "uid")
        references = [(job.namespace, job.reference()) for job in unfinished(world, cron_job)]
        active = [{part: one[part] for part in fields} | {"namespace": namespace} for namespace, one in references]
        ends = [job.status.get("completionTime") for job in world.store.owned_by("Job", cron_job)]
        last = max(filter(None, [cron_job.status.get("lastSuccessfulTime"), *ends]), default=None)
        yield from restate(cron_job, cron_job.status | {"active": active or None, "lastSuccessfulTime": last})


def _is_due(world: World, old: Object | None, new: Object) -> bool:
    if old is not None:
        return any(old.spec.get(part) != new.spec.get(part) for part in ("suspend", "jobTemplate"))
    dumped = new.created != world.now or "resourceVersion" in new.raw["metadata"] or any(new.status.values())
    return new.version > world.loaded or not dumped


def _due(world: World, changes: list[Change]) -> Iterable[Key]:
    if world.complete:  # a sandbox has a clock, and follows the schedule itself
        return ()
    return [new.key for old, new in changes if new is not None and _is_due(world, old, new)]


CONTROLLER = (
    Controller("cronjob-controller", run_once, {"CronJob": _due}),
    Controller("cronjob-controller", _note_runs, {"Job": its_controller("CronJob")}),
)
