"""What is wrong with a cluster that has been played, one finding for each workload and cause."""

from collections.abc import Iterable, Iterator
from typing import Any

from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Finding, Level
from moorage.answers.words import counted, listed
from moorage.answers.workloads import Workloads, spec_path, title_of, wanted_by
from moorage.engine import Engine, Rejected, Step
from moorage.model.effects import Delete, Event, Evict, GroupVerdict, Unplaced, Update, Write
from moorage.model.objects import Key, Object, RawObject, condition_of
from moorage.model.pod import Pod
from moorage.store.store import BY_OWNER

_HARMLESS_AT_RUNTIME = ("Throttled", "CPUThrottled", "BackOff")
RULES = (
    *("pending", "gated", "rejected", "error", "stuck-rollout", "stuck-drain", "short", "lost"),
    *("preemption", "data-lost", "absurd-memory", "stuck-in-cluster", "no-room", "outage"),
    *("untolerated-taint", "unused-toleration", "unused-taint", "verify/different", "verify/reworded"),
    *("upgrade/evicted", "upgrade/pending", "upgrade/refused", "upgrade/api-removed", "upgrade/field-removed"),
    *("upgrade/invalid", "upgrade/kubelet-skew", "upgrade/gate-needed"),
)
_TELLING = frozenset((Unplaced, GroupVerdict, Delete, Evict, Event, Write, Update))
_MOST_LOCATED = 500  # a line costs a search through its file


def findings_of(engine: Engine, since: int = 0, outcomes: Outcomes | None = None) -> list[Finding]:
    """From the steps after `since`, at their cost only. `outcomes` may reach further back."""
    return _Survey(engine, since, outcomes or Outcomes(engine, since)).findings


def mark_known(findings: list[Finding], earlier: Iterable[Finding]) -> None:
    """A finding that was there before is known, unless it now concerns more pods."""
    counts = {one.fingerprint: one.count for one in earlier}
    for finding in findings:
        finding.known = finding.known or finding.count <= counts.get(finding.fingerprint, 0)


class _Survey:
    def __init__(self, engine: Engine, since: int, outcomes: Outcomes) -> None:
        self._engine, self._store, self._workload_of = engine, engine.store, Workloads(engine.store)
        self._found: dict[tuple[str, Key], Finding] = {}
        self._touched: dict[Key, None] = {}
        self._drains: dict[str, RawObject] = {}
        self._scheduling = {"drain", *engine.scheduler.profiles}
        for action in outcomes.waiting():
            self._waiting(action)
        for rejection in outcomes.refused.values():
            self._add("rejected", "error", rejection.obj, rejection.refusal.message, "admission")
        for step in engine.steps[since:]:
            if type(step.action) in _TELLING:
                self._step(step)
        for key in self._touched:
            self._progress(key)
        self.findings = [*self._stuck_drains(), *self._found.values()]

    def _add(self, rule: str, level: Level, obj: Object, message: str, phase: str = "", count: int = 1) -> Finding:
        key = self._workload_of(obj)
        finding = self._found.get((rule, key))
        if finding is None:
            finding = Finding(rule=rule, level=level, subject=title_of(key), message=message, phase=phase, count=count)
            source = obj if obj.key == key and obj.origin else self._store.get(key) or obj
            if len(self._found) < _MOST_LOCATED:
                finding.at(source, spec_path(source.kind) if obj.kind == "Pod" and source.kind != "Pod" else "")
            self._found[rule, key] = finding
        else:
            finding.count += count
        return finding

    def _waiting(self, action: Unplaced | Rejected) -> None:
        if isinstance(action, Rejected):
            self._add("rejected", "error", action.obj, action.refusal.message, "admission")
        else:
            self._add(action.outcome, "error", action.pod, action.message, "scheduling")

    def _step(self, step: Step) -> None:
        action: Any = step.action
        if isinstance(action, Unplaced | GroupVerdict):
            preemptor = title_of(self._workload_of(action.pod if isinstance(action, Unplaced) else action.group))
            for victim in action.victims:
                self._add("preemption", "warning", victim, f"preempted by {preemptor}", "scheduling")
        elif isinstance(action, Delete | Evict):
            pod = action.pod if isinstance(action, Evict) else action.obj
            if isinstance(pod, Pod) and pod.node and not pod.finished:
                self._leaving(pod, step, action.cause)
        elif isinstance(action, Event):
            if action.warning and step.actor == "kubelet" and action.obj.kind == "Pod":
                level: Level = "warning" if action.reason in _HARMLESS_AT_RUNTIME else "error"
                finding = self._add(f"runtime/{action.reason}", level, action.obj, action.message, "runtime", 0)
                finding.details = tuple(dict.fromkeys((*finding.details, action.obj.path)))
                finding.count = len(finding.details)
            elif action.reason == "NodeNotReady" and action.obj.kind == "Pod":
                self._touched[self._workload_of(action.obj)] = None
            elif action.reason == "NotTriggerScaleUp" and (found := self._cause(self._workload_of(action.obj))):
                found.details = (action.message,)
        elif action.obj.kind.startswith("Drain."):
            self._drains[action.obj.name] = action.obj.spec
        elif action.obj.kind in ("Deployment", "StatefulSet", "DaemonSet"):
            self._touched[action.obj.key] = None

    def _leaving(self, pod: Pod, step: Step, cause: str) -> None:
        self._touched[self._workload_of(pod)] = None
        preempted = step.actor != "drain" and step.actor in self._scheduling
        if pod.controller is None and not pod.static and step.actor != "user" and not preempted:
            self._add("lost", "error", pod, f"no controller replaces it, and {cause or 'it was deleted'}")
        scratch = [volume["name"] for volume in pod.shape.spec.get("volumes") or () if "emptyDir" in volume]
        if scratch and step.actor == "drain":
            self._add("data-lost", "warning", pod, f"the drain deletes the data of emptyDir {listed(scratch)}")

    def _cause(self, key: Key) -> Finding | None:
        return next(filter(None, (self._found.get((rule, key)) for rule in ("pending", "rejected", "error"))), None)

    def _progress(self, key: Key) -> None:
        workload = self._store.get(key)
        if workload is None or not (wanted := wanted_by(workload)):
            return
        cause, status = self._cause(key), workload.status
        ready = status.get("numberReady" if workload.kind == "DaemonSet" else "readyReplicas") or 0
        if stall := _stalled_rollout(workload, wanted):
            finding = self._add("stuck-rollout", "error", workload, stall)
            finding.details = (
                (f"its new pod {'is refused' if cause.rule == 'rejected' else 'has nowhere to go'}",) if cause else ()
            )
        elif ready < wanted and cause is None and not self._engine.busy:
            stuck = [pod for pod in self._store.owned_by("Pod", workload) if pod.deleted is not None]
            why = "its other pods are on nodes that are down, or do not become ready"
            if stuck and workload.kind == "StatefulSet":
                why = f"{stuck[0].name} is not replaced while its node {stuck[0].node} is merely unreachable"
            level: Level = "warning" if workload.kind == "DaemonSet" else "error"
            self._add("short", level, workload, f"{ready} of {wanted} pods are ready: {why}", count=wanted - ready)

    def _stuck_drains(self) -> Iterator[Finding]:
        for node, state in self._drains.items():
            if state["state"] in ("blocked", "stalled"):
                finding = Finding(rule="stuck-drain", level="error", subject=f"Node {node}", message="")
                if state["state"] == "blocked":
                    finding.message = f"the drain stops at {listed(state['pods'])}, which no controller would replace"
                    finding.fix = "add --force to delete such pods"
                else:
                    finding.message = f"the drain never ends: it waits for {counted(len(state['pods']), 'pod')}"
                    finding.details = tuple(self._chain(path, state["refusals"].get(path)) for path in state["pods"])
                yield finding

    def _chain(self, path: str, refusal: RawObject | None) -> str:
        if refusal is None:
            return f"{path} is evicted, but does not go: its node is silent, or it has a finalizer"
        budget = self._store.get(tuple(refusal["by"])) if refusal["by"] else None
        if budget is None or refusal["code"] != 429:
            return f"{path} can't be evicted: {refusal['message']}"
        healthy, needed = (budget.status.get(name, 0) for name in ("currentHealthy", "desiredHealthy"))
        text = f"{path} can't be evicted: budget {budget.name} needs {needed} healthy and has {healthy}"
        pod = self._store.find("Pod", *reversed(path.split("/")))
        peers = self._store.lookup("Pod", BY_OWNER, pod.controller.uid) if pod and pod.controller else []
        if unready := [peer.name for peer in peers if peer.active and peer.node and not peer.ready]:
            return f"{text}, because {listed(unready)} is not ready"
        if cause := pod and self._cause(self._workload_of(pod)):
            return f"{text}, and its replacement {'is refused' if cause.rule == 'rejected' else 'has nowhere to go'}"
        return f"{text}, so it never allows an eviction" if needed >= budget.status.get("expectedPods", 0) else text


def _stalled_rollout(workload: Object, wanted: int) -> str:
    spec, status = workload.spec, workload.status
    strategy = spec.get("updateStrategy") or spec.get("strategy") or {}
    if spec.get("paused") or strategy.get("type") == "OnDelete" or workload.generation == 1:
        return ""
    limits = strategy.get("rollingUpdate") or {}
    updated = status.get("updatedNumberScheduled" if workload.kind == "DaemonSet" else "updatedReplicas") or 0
    old = (status.get("currentNumberScheduled" if workload.kind == "DaemonSet" else "replicas") or 0) - updated
    if old <= (limits.get("partition") or 0):
        return ""
    text = f"the rollout stalls with {counted(old, 'old pod')} left"
    if workload.kind == "Deployment":
        from moorage.controllers.workloads.actions import scaled

        if (condition_of(status, "Progressing") or {}).get("status") == "True" and "progressDeadlineSeconds" in spec:
            return ""  # the play was cut short while it still moved
        unavailable = limits.get("maxUnavailable")
        if isinstance(unavailable, str) and not scaled(unavailable, wanted, up=False):
            text += f"; maxUnavailable {unavailable} of {wanted} rounds to 0, so no old pod makes way"
    return text
