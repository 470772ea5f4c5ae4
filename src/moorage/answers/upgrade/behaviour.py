"""What became of each workload under one version, and how that differs under another."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from moorage.answers.findings import findings_of
from moorage.answers.result import Finding, Value
from moorage.answers.sources import Played
from moorage.answers.story import evictions
from moorage.answers.subjects import subjects_of
from moorage.answers.words import listed
from moorage.engine import Engine
from moorage.scheduler.arrays import EXCLUDED
from moorage.scheduler.plugin import SchedulerError, Unschedulable

HARMS = {
    "evicted": "tolerate the taint, or clear it, before the upgrade",
    "pending": "moorage why, with that --kubernetes-version, gives fixes",
    "refused": "correct the manifest before the upgrade",
}
_STUCK = {"pending": "pending", "error": "pending", "rejected": "refused"}


class Difference(Value, kw_only=True):
    workload: str
    what: Literal["evicted", "pending", "refused", "freed", "placed", "next-pod"]
    message: str
    count: int = 1  # of pods


class Behaviour:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.subjects = engine, {subject.title: subject for subject in subjects_of(engine)}
        self.harms = {
            (f.subject, _STUCK[f.rule]): (f.count, f.message) for f in findings_of(engine) if f.rule in _STUCK
        }
        for one in evictions(Played(engine)):
            key = one.workload or f"Pod {one.namespace}/{one.name}", "evicted"
            self.harms[key] = self.harms.get(key, (0, ""))[0] + 1, one.cause

    def homes(self, title: str) -> Counter[str]:
        return Counter(pod.node for pod in self.subjects[title].pods if pod.node)

    def next_homes(self, title: str) -> list[str]:
        """The best nodes for one more pod. Claims are a pod's own, so a pod with any has no say about the next."""
        subject, table = self.subjects[title], self.engine.scheduler.fill()
        if subject.on_every_node or subject.key[0] == "Pod" or subject.pod.shape.claims or subject.pod.shape.volumes:
            return []
        try:
            total = self.engine.scheduler.attempt(subject.pod).totals()
        except (Unschedulable, SchedulerError):
            return []
        return [table.names[row] for row in np.flatnonzero((total == total.max(initial=EXCLUDED)) & (total > EXCLUDED))]

    def finding(self, difference: Difference, version: str) -> Finding:
        rule, message, fix = f"upgrade/{difference.what}", f"in {version}: {difference.message}", HARMS[difference.what]
        finding = Finding(rule=rule, level="error", subject=difference.workload, message=message, fix=fix)
        finding.count, subject = difference.count, self.subjects.get(difference.workload)
        return finding.at(subject.obj if subject else None)


def differences(before: Behaviour, after: Behaviour) -> Iterator[Difference]:
    told = set()
    for key in before.harms | after.harms:
        (old, _), (new, message) = (one.harms.get(key, (0, "")) for one in (before, after))
        if new != old:
            told.add(key[0])
            what: Any = key[1] if new > old else "freed"
            message = message if new > old else f"no longer {key[1]}"
            yield Difference(workload=key[0], what=what, message=message, count=abs(new - old))
    moved = [title for title in before.subjects if title in after.subjects and title not in told]
    alike = True
    for title in moved:
        homes, new_homes = before.homes(title), after.homes(title)
        if homes != new_homes:
            alike, count = False, max((new_homes - homes).total(), 1)
            message = f"on {listed(new_homes - homes)}, not {listed(homes - new_homes)}"
            yield Difference(workload=title, what="placed", message=message, count=count)
    for title in moved if alike else ():  # only then do both versions judge the same cluster
        best, new_best = before.next_homes(title), after.next_homes(title)
        if best and new_best and set(best).isdisjoint(new_best):
            message = f"to {listed(new_best, 2)}, not {listed(best, 2)}"
            yield Difference(workload=title, what="next-pod", message=message)
