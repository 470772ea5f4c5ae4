"""CronJobs on the sandbox's clock. A plan has no clock to follow, and runs each of them once instead."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from msgspec import Struct

from moorage.controllers import Controller, Effects, its_controller, itself
from moorage.controllers.nodes.script import RUNS_FOR
from moorage.controllers.workloads.cron_job import run_once, unfinished
from moorage.controllers.workloads.job import ending_of
from moorage.model.dotted import dig
from moorage.model.effects import Delete, WakeAt
from moorage.model.errors import Doubt
from moorage.model.objects import Key, Object, RawObject
from moorage.model.timestamps import duration, seconds
from moorage.sandbox.job_time import JOB_TIME
from moorage.store import World

_MACROS = {"@hourly": "0 * * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_MACROS |= dict.fromkeys(("@daily", "@midnight"), "0 0 * * *") | dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *")
_MONTHS, _WEEKDAYS = "jan feb mar apr may jun jul aug sep oct nov dec", "sun mon tue wed thu fri sat"
_FIELDS = ((0, 59, ""), (0, 23, ""), (1, 31, ""), (1, 12, _MONTHS), (0, 6, _WEEKDAYS))
_TERM = re.compile(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/([1-9]\d{0,3}))?")
_FURTHEST = 5 * 366  # days
_HISTORY = {"Complete": "successfulJobsHistoryLimit", "Failed": "failedJobsHistoryLimit"}


class Schedule(Struct, frozen=True):
    fields: tuple[list[int], ...] = ()  # minutes, hours, days, months, weekdays
    either_day: bool = False  # if both a day and a weekday are named, one of them is enough
    zone: tzinfo = UTC
    every: float = 0

    def after(self, moment: float) -> float | None:
        if self.every:
            return moment + self.every
        minutes, hours, days, months, weekdays = self.fields
        start = datetime.fromtimestamp(moment, self.zone)
        for day in (start.date() + timedelta(count) for count in range(_FURTHEST)):
            fits = (day.day in days, day.isoweekday() % 7 in weekdays)
            if day.month in months and (any(fits) if self.either_day else all(fits)):
                later = (time(h, m) for h in hours if (day, h) >= (start.date(), start.hour) for m in minutes)
                for due in (datetime.combine(day, clock, self.zone).timestamp() for clock in later):
                    if due > moment:
                        return due
        return None


def schedule_of(spec: RawObject) -> Schedule:
    """Raises ValueError."""
    text = spec.get("schedule") or ""
    if text.startswith("@every "):
        return Schedule(every=max(duration(text.removeprefix("@every ")), 1))
    words = _MACROS.get(text, text).lower().split()
    if len(words) != len(_FIELDS):
        raise ValueError(f"expected exactly 5 fields, found {len(words)}: [{' '.join(words)}]")
    try:
        zone = ZoneInfo(spec["timeZone"]) if spec.get("timeZone") else UTC
    except (LookupError, OSError):
        raise ValueError(f"unknown time zone {spec['timeZone']}") from None
    fields = tuple(_values(word, *field) for word, field in zip(words, _FIELDS, strict=True))
    return Schedule(fields, {words[2], words[4]}.isdisjoint("*?"), zone)


def _values(word: str, least: int, most: int, names: str) -> list[int]:
    named, values = {name: str(number) for number, name in enumerate(names.split(), least)}, set[int]()
    for term in word.split(","):
        found = _TERM.fullmatch(term)
        if not found:
            raise ValueError(f"failed to parse {term}")
        first = int(named.get(found[1], found[1] or least))
        last = int(named.get(found[2], found[2] or (first if found[1] and not found[3] else most)))
        if not least <= first <= last <= most:
            raise ValueError(f"out of the range {least}-{most}: {term}")
        values.update(range(first, last + 1, int(found[3] or 1)))
    return sorted(values)


def _reconcile(world: World, key: Key) -> Effects:
    cron_job = world.store.get(key)
    if cron_job is None or cron_job.deleted is not None:
        return
    yield from _forget_old_jobs(world, cron_job)
    spec = cron_job.spec
    ends = world.store.get(JOB_TIME) or RUNS_FOR in dig(spec, "jobTemplate.spec.template.metadata.annotations", ())
    # Pods that are not told when to end run for ever, and would pile up as they never do in a real cluster.
    if spec.get("suspend") or (not ends and unfinished(world, cron_job)):
        return
    try:
        schedule = schedule_of(spec)
    except ValueError as error:
        yield Doubt(cron_job.title, f"its schedule is not followed: {error}")
        return
    last = cron_job.status.get("lastScheduleTime")
    earliest = world.now - (spec.get("startingDeadlineSeconds") or world.now)
    due = schedule.after(max(seconds(last) if last else cron_job.created or world.now, earliest))
    if due is not None and due <= world.now:
        yield from run_once(world, key)
        due = schedule.after(world.now)
    if due is not None:
        yield WakeAt(due, idle=True)


def _forget_old_jobs(world: World, cron_job: Object) -> Effects:
    jobs = [job for job in world.store.owned_by("Job", cron_job) if job.deleted is None]
    for ending, field in _HISTORY.items():
        ended = [job for job in jobs if dig(ending_of(job), "type") == ending]
        for job in ended[: max(0, len(ended) - cron_job.spec.get(field, len(ended)))]:
            yield Delete(job, f"{cron_job.title} keeps no more of its history")


CONTROLLER = Controller("cronjob-controller", _reconcile, {"CronJob": itself, "Job": its_controller("CronJob")})
