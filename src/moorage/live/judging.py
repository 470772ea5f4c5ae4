"""Would we have placed a pod where another scheduler did?"""

from typing import Literal

import numpy as np
from msgspec import Struct

from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.scheduler import Scheduler
from moorage.scheduler.arrays import EXCLUDED, Numbers
from moorage.scheduler.attempt import Attempt, Sifted
from moorage.scheduler.plugin import SchedulerError, Unschedulable

Verdict = Literal["agreed", "sampled", "unsure", "disagreed"]
_ALL_ARE_SCORED = 100  # upstream looks for at least so many feasible nodes


class Judgement(Struct):
    verdict: Verdict
    why: str = ""
    better: tuple[str, ...] = ()  # the nodes that we rank above theirs, best first
    far_reaching: bool = False  # claims, or pods on other nodes than these, bear on it
    scores: dict[str, dict[str, int]] = {}


def judge(scheduler: Scheduler, config: RawObject, pod: Pod, node: str) -> Judgement:
    """The scheduler must show the cluster as it was just before the bind."""
    table = scheduler.fill()
    row = table.row_of.get(node)
    if row is None or not table.alive[row]:
        return Judgement("unsure", "the node has not been seen")
    scheduler.suspend_nomination(pod)
    try:
        attempt = scheduler.attempt(pod)
        total = attempt.totals()
        if total[row] == total.max() > EXCLUDED or (total[row] > EXCLUDED and pod.nominated == node):
            return Judgement("agreed")
        if total[row] == EXCLUDED:
            return _refused(attempt, row)
        if _might_lead_a_sample(total, row, _sample_size(config, attempt.profile.name, table.count)):
            return Judgement("sampled")
        return _outranked(attempt, total, row)
    except (Unschedulable, SchedulerError) as refusal:
        return Judgement("disagreed", str(refusal), far_reaching=True)


def _refused(attempt: Attempt, row: int) -> Judgement:
    refusals = Sifted(attempt.filters, attempt.view(np.array([row])), np.ones(1, dtype=bool)).refusals
    why = ", ".join(refused.event for _, refused, _ in refusals) or "the pod's rules name other nodes"
    return Judgement("disagreed", why, far_reaching=any(not (rule.static or rule.local) for rule, _, _ in refusals))


def _outranked(attempt: Attempt, total: Numbers, row: int) -> Judgement:
    names, above = attempt.table.names, np.flatnonzero(total > total[row])
    better = tuple(names[one] for one in above[np.argsort(-total[above], kind="stable")].tolist())
    scores = attempt.scores(total)
    why = f"{better[0]} scores {total.max() - total[row]:g} more"
    counts_pods = any(rule.scores and rule.name in ("PodTopologySpread", "InterPodAffinity") for rule in attempt.rules)
    far_reaching = counts_pods or bool(attempt.own) or not all(rule.local for rule in attempt.plan.dynamic)
    return Judgement("disagreed", why, better, far_reaching, {name: scores[name] for name in (names[row], better[0])})


def _sample_size(config: RawObject, name: str, nodes: int) -> int:
    """How many feasible nodes kube-scheduler finds before it stops looking."""
    profile = next(profile for profile in config["profiles"] if profile["schedulerName"] == name)
    percent: int | None = profile.get("percentageOfNodesToScore", config.get("percentageOfNodesToScore"))
    return max(nodes * (percent or max(50 - nodes // 125, 5)) // 100, _ALL_ARE_SCORED)


def _might_lead_a_sample(total: Numbers, row: int, size: int) -> bool:
    return bool(np.count_nonzero((total > EXCLUDED) & (total <= total[row])) >= size)
