"""From a target, or from all that is stuck, to explanations."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Unpack

from msgspec.structs import replace

from moorage.answers import recorded
from moorage.answers.findings import findings_of, mark_known
from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Finding
from moorage.answers.samples import WORKLOAD_KINDS
from moorage.answers.sources import Options, Played, play_sources, working_on
from moorage.answers.why import arithmetic
from moorage.answers.why.blockers import Blockage
from moorage.answers.why.fixing import DrainSearch, Search
from moorage.answers.why.scores import scores_of
from moorage.answers.why.values import Explanation, Why
from moorage.answers.words import listed
from moorage.answers.workloads import Workloads, title_of
from moorage.engine import Rejected
from moorage.engine.changes.finding import find_object
from moorage.model.effects import Delete, Evict, Unplaced
from moorage.model.errors import InputError, Problem
from moorage.model.kinds import named
from moorage.model.objects import Key, Object, condition_of
from moorage.model.pod import Pod

_MOST_SEARCHES, _MOST_EXPLAINED = 10, 50
_MOST_RETRIED = 20_000  # waiting pods in all replays, after which no further search starts


def why(sources: Any, target: str | None = None, **options: Unpack[Options]) -> Why:
    """`target` is KIND/NAME or KIND/NAMESPACE/NAME. Without one, all that is stuck is explained."""
    return explain(play_sources(sources, **options), target, options.get("namespace", ""))


def explain(played: Played, target: str | None = None, namespace: str = "") -> Why:
    with working_on(played.objects):
        return Inquiry(played).answer(target, namespace)


class Inquiry:
    def __init__(self, played: Played) -> None:
        self._played, self._engine, self._searches = played, played.engine, _MOST_SEARCHES
        self._retried = 0
        self._workload_of, outcomes = Workloads(self._engine.store), Outcomes(self._engine)
        self._findings = findings_of(self._engine, played.before, outcomes)
        mark_known(self._findings, played.earlier)
        self._findings += recorded.recorded_findings(played, "warning" if played.marks else "error")
        self._waiting: dict[Key, list[Unplaced | Rejected]] = {}
        for action in (*outcomes.waiting(), *outcomes.refused.values()):
            self._waiting.setdefault(self._workload_of(_object(action)), []).append(action)
        self._written = {obj.key: obj for obj in played.objects if isinstance(obj, Pod) and not obj.node}

    def answer(self, target: str | None, namespace: str) -> Why:
        findings, obj = self._findings, self._find(target, namespace) if target else None
        if obj is not None:
            findings = [one for one in findings if one.subject == title_of(self._workload_of(obj))]
        keys = [self._workload_of(obj)] if obj else list(self._waiting)
        explanations = [
            self._stuck(key, obj) for key in keys[:_MOST_EXPLAINED] if key in self._waiting and not _is_placed(obj)
        ]
        told = {one.subject for one in explanations} | set(map(title_of, keys[_MOST_EXPLAINED:]))
        explanations += [self._other(one) for one in findings if one.level == "error" and one.subject not in told]
        if obj is not None and all(one.outcome == recorded.RULE for one in explanations):
            explanations += self._placed(obj)
        if obj is None:
            explanations += self._elsewhere()
        result = Why.of(self._engine, findings, explanations=explanations)
        if self._retried >= _MOST_RETRIED and not all(one.searched for one in explanations):
            result.notes.append("so many pods wait that only the first got fixes: name another to get its own")
        if len(keys) > _MOST_EXPLAINED:
            result.notes.append(f"only the first {_MOST_EXPLAINED} of {len(keys):,} are explained: name one to see it")
        return result

    def about(self, pods: Sequence[Pod]) -> Iterator[Explanation]:
        placed = iter(scores_of(self._engine, [pod for pod in pods if pod.node]))
        for pod in pods:
            if pod.node:
                yield next(placed)
            else:
                key = self._workload_of(pod)
                yield self._stuck(key, pod) if key in self._waiting else _unanswered(pod.title, pod)

    def _find(self, target: str, namespace: str) -> Object:
        word, *path = target.split("/")
        kind, home = named(word), path[0] if len(path) == 2 else namespace
        store, steps = self._engine.store, (step.action for step in reversed(self._engine.steps))
        left = (one.obj if isinstance(one, Delete) else one.pod for one in steps if isinstance(one, Delete | Evict))
        gone = (obj for obj in left if store.get(obj.key) is None)
        for obj in chain((_object(action) for actions in self._waiting.values() for action in actions), gone):
            if kind and (obj.kind, [obj.name]) == (kind.name, path[-1:]) and home in ("", obj.namespace):
                return obj  # what was refused or deleted is not in the store
        return find_object("why", self._engine.store, target, namespace)

    def _stuck(self, key: Key, target: Object | None) -> Explanation:
        engine, actions = self._engine, self._waiting[key]
        action = next((one for one in actions if target and _object(one).key == target.key), actions[0])
        obj = _object(action)
        told = Explanation(subject=title_of(key), outcome="rejected", phase="admission", count=len(actions))
        told.pod = obj.path if obj.kind == "Pod" else ""
        told.causes = [f.message for f in self._findings if (f.rule, f.subject) == ("stuck-rollout", told.subject)]
        blockage = None
        if isinstance(action, Rejected):
            told.message = action.refusal.message
            told.causes += _admission_causes(self._played, action)
        else:
            obj = pod = engine.store.pod(obj.key) or action.pod
            told.outcome, told.phase, told.message = action.outcome, "scheduling", action.message
            written = self._written.get(pod.key)
            told.recorded = (condition_of(written.status, "PodScheduled") or {}).get("message", "") if written else ""
            if action.outcome != "gated":
                blockage = Blockage(engine, pod)
                told.blocked = blockage.blocked()
                told.causes += [blockage.outright.detail.text] if blockage.outright else list(blockage.conflicts())[:2]
            else:
                told.causes.append(f"it has the gate {listed(gate['name'] for gate in pod.spec['schedulingGates'])}")
            told.causes += arithmetic.injections(engine.world, pod)
            told.requests = list(arithmetic.sums(pod))
        if self._searches > 0 and self._retried < _MOST_RETRIED and isinstance(obj, Pod):
            self._searches -= 1
            workload = engine.store.get(key)
            holder = workload if workload and workload.kind in WORKLOAD_KINDS else self._written.get(obj.key, obj)
            search = Search(engine, key if holder is workload else obj.key, self._findings, holder)
            waiting = action if isinstance(action, Rejected) else obj
            told.fixes, told.searched = search.fixes(search.steps_for(waiting, blockage)), True
            self._retried += search.trials * len(engine.scheduler.queue.pods)
        return told

    def _other(self, finding: Finding) -> Explanation:
        told = Explanation(subject=finding.subject, outcome=finding.rule, phase=finding.phase, count=finding.count)
        told.causes = [finding.message, *finding.details]
        if finding.rule == "stuck-drain" and self._searches > 0:
            self._searches -= 1
            search = DrainSearch(self._engine, ("Node", "", finding.subject.split()[1]), self._findings, None)
            told.fixes, told.searched = search.fixes(search.next_steps(0)), True
        return told

    def _elsewhere(self) -> Iterator[Explanation]:
        """The pods that wait for a scheduler which is not modelled."""
        profiles, store = self._engine.scheduler.profiles, self._engine.store
        pods = [
            pod
            for pod in store.pods()
            if not pod.node and pod.active and pod.shape.rules.scheduler_name not in profiles
        ]
        for key, pod in list({self._workload_of(pod): pod for pod in pods}.items())[:_MOST_EXPLAINED]:
            yield _unanswered(title_of(key), pod)

    def _placed(self, obj: Object) -> Iterator[Explanation]:
        if self._engine.store.get(obj.key) is None:
            yield Explanation(
                subject=obj.title, outcome="gone", causes=["it was deleted: moorage plan shows when and why"]
            )
            return
        top = self._workload_of(obj)
        pods = [obj] if isinstance(obj, Pod) else self._workload_of.pods().get(top, [])
        pods = pods if top == obj.key or isinstance(obj, Pod) else self._engine.store.owned_by("Pod", obj)
        if not pods and obj.kind not in WORKLOAD_KINDS:
            fix = "name a pod or a workload, or leave out the target to see all that is stuck"
            raise InputError(Problem(subject="why", problem=f"{obj.title} is not something that has pods", fix=fix))
        pod = next((pod for pod in reversed(pods) if pod.node), None)
        if pod is not None:
            yield replace(scores_of(self._engine, [pod])[0], subject=obj.title)
        elif waiting := [pod for pod in pods if pod.active]:
            yield _unanswered(obj.title, waiting[0])
        else:
            yield Explanation(subject=obj.title, outcome="idle", causes=["it has no pod, and wants none now"])


def _unanswered(subject: str, pod: Pod) -> Explanation:
    cause = f"it waits for the scheduler {pod.shape.rules.scheduler_name}"
    return Explanation(subject=subject, outcome="pending", phase="scheduling", pod=pod.path, causes=[cause])


def _object(action: Unplaced | Rejected) -> Object:
    return action.obj if isinstance(action, Rejected) else action.pod


def _is_placed(obj: Object | None) -> bool:
    return isinstance(obj, Pod) and bool(obj.node)


def _admission_causes(played: Played, rejection: Rejected) -> Iterator[str]:
    by, store = rejection.refusal.by, played.engine.store
    if len(by) == 3 and (refuser := store.get((by[0], by[1], by[2]))) is not None:
        yield f"it is refused by {refuser.title}{f' ({refuser.origin.place()})' if refuser.origin else ''}"
    for name, resource, limit in arithmetic.default_limits(played.engine.world, rejection.obj.namespace):
        if f"{resource} limit of {limit}" in rejection.refusal.message:
            yield f"the {resource} limit of {limit} is not in the manifest: LimitRange {name} added it"
