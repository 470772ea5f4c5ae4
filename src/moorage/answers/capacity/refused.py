"""The pods that admission refuses. They are never Pending, so no purchase covers them."""

from collections import Counter

from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Finding
from moorage.answers.workloads import Workloads, title_of, wanted_by
from moorage.engine import Engine, Rejected


def refused_pods(engine: Engine, findings: list[Finding]) -> list[Finding]:
    """A controller stops at its first refusal, so each finding is given the count of all that its workload lacks."""
    store, outcomes, workload_of = engine.store, Outcomes(engine), Workloads(engine.store)
    rejections = {
        workload_of(one.obj): one.refusal
        for one in (*outcomes.waiting(), *outcomes.refused.values())
        if isinstance(one, Rejected) and one.obj.kind == "Pod"
    }
    made = Counter(workload_of(pod) for pod in store.pods() if pod.active)
    by_subject = {one.subject: one for one in findings if one.rule == "rejected"}
    refused = []
    for key, refusal in rejections.items():
        if finding := by_subject.get(title_of(key)):
            finding.count = max(finding.count, (wanted_by(store.get(key)) or 0) - made[key])
            if refusal.by[:1] == ("ResourceQuota",):
                lift = f"--delete quota/{'/'.join(refusal.by[1:])}"
                finding.fix = f"raise the quota. To price nodes for these pods too, add {lift}"
            refused.append(finding)
    return refused
