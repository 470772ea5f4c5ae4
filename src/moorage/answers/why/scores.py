"""Why a placed pod is on its node."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from moorage.answers.plan import ABSURD_MEMORY
from moorage.answers.why.arithmetic import injections, sums
from moorage.answers.why.blockers import Blockage
from moorage.answers.why.values import Explanation, NodeScore
from moorage.answers.words import listed
from moorage.engine import Engine
from moorage.model.effects import Bind, Unplaced
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.taints import UNSCHEDULABLE, tolerated
from moorage.scheduler.plugin import SchedulerError, Unschedulable
from moorage.scheduler.preemption import budgets_of

_REVISIONS = ("pod-template-hash", "controller-revision-hash")


def scores_of(engine: Engine, pods: Sequence[Pod]) -> list[Explanation]:
    """Each pod's scores are found again without it, and without those that were placed after it."""
    binds = [step.action.pod for step in engine.steps if isinstance(step.action, Bind)]
    turns, told = {pod.uid: turn for turn, pod in enumerate(binds)}, dict[Key, Explanation]()
    for fact in (pod for pod in pods if pod.uid not in turns):
        with engine.trial():
            told[fact.key] = _scored(engine, fact, [fact])
    with engine.trial():
        # The latest first, so that each bind is taken back once for all of them.
        for pod in sorted((pod for pod in pods if pod.uid in turns), key=lambda pod: -turns[pod.uid]):
            told[pod.key] = _scored(engine, pod, binds[turns[pod.uid] :])
            del binds[turns[pod.uid] :]
    for pod in pods:
        one = told[pod.key]
        one.simulated, one.requests = pod.uid in turns, list(sums(pod))
        verdict = _verdict(pod, one.scores, not one.simulated)
        one.causes = [*_surprises(engine, pod), verdict, *injections(engine.world, pod)]
    return [told[pod.key] for pod in pods]


def _scored(engine: Engine, pod: Pod, taken_back: Sequence[Pod]) -> Explanation:
    for other in taken_back:
        engine.store.remove(other.key)
    engine.scheduler.observe(engine.store.take_changes())
    told = Explanation(subject=pod.title, outcome="scheduled", phase="scheduling", pod=pod.path, node=pod.node)
    told.blocked = Blockage(engine, pod).blocked()
    with suppress(Unschedulable, SchedulerError):
        attempt = engine.scheduler.attempt(pod)
        scores = attempt.scores(attempt.totals())
        ranked = (NodeScore(node=node, total=sum(parts.values()), scores=parts) for node, parts in scores.items())
        told.scores = sorted(ranked, key=lambda one: (-one.total, one.node != pod.node))
    return told


def _surprises(engine: Engine, pod: Pod) -> Iterator[str]:
    store, rules = engine.store, pod.shape.rules
    for step in engine.steps:
        if isinstance(action := step.action, Unplaced) and action.pod.uid == pod.uid and action.victims:
            victims = listed(f"{victim.path} (priority {victim.shape.priority})" for victim in action.victims)
            yield f"no node had room, so it preempted {victims}"
            highest, budgets = max(victim.shape.priority for victim in action.victims), budgets_of(store)
            lower = (one for one in store.pods() if one.node and one.shape.priority < highest)
            if spared := next((one for one in lower if any(b.allowed < 1 for b in budgets.charged_for(one))), None):
                yield f"{spared.path} has priority {spared.shape.priority}, but keeping its budget ranks above that"
    node = store.node(pod.node)
    if node and node.unschedulable and tolerated(UNSCHEDULABLE, rules.tolerations):
        yield f"{node.name} is cordoned, but the pod tolerates that, so a drain does not keep it away"
    terms = rules.node_affinity.required or ()
    if (
        node
        and (unmet := [str(term) for term in terms if not term.matches(node.name, node.labels)])
        and len(unmet) < len(terms)
    ):
        yield f"node selector terms are ORed: {node.name} fails {listed(unmet)}, but one other term is enough"
    for spread in (one for one in rules.spread if not one.label_keys):
        peers = [
            one
            for one in store.in_namespace("Pod", pod.namespace)
            if one.active and spread.selector.matches(one.labels)
        ]
        if others := [
            one.name for one in peers if any(one.labels.get(key) != pod.labels.get(key) for key in _REVISIONS)
        ]:
            yield f"without matchLabelKeys, its spread counts pods of other revisions: {listed(others)}"
    if 0 < (memory := pod.demand.requests.get("memory", 0)) < ABSURD_MEMORY:
        yield f"it requests only {memory:,} bytes of memory: the unit m is a thousandth of a byte, not Mi"


def _verdict(pod: Pod, ranked: list[NodeScore], is_fact: bool) -> str:
    best, rest = (ranked[0], ranked[1:]) if ranked else (None, [])
    if best is None or best.node != pod.node:
        now = f"{best.node} would win" if best else "no node would take it"
        return (
            f"it was placed {'before these sources were made' if is_fact else 'in another state'}; as things are, {now}"
        )
    if not rest:
        return f"{pod.node} is the only node that it fits"
    if tied := [one.node for one in rest if one.total == best.total]:
        return f"{pod.node} ties with {listed(tied)} at {best.total}, so Kubernetes may choose any of them"
    leads = {plugin: score - rest[0].scores.get(plugin, 0) for plugin, score in best.scores.items()}
    gaps = ", ".join(f"{plugin} {lead:+}" for plugin, lead in sorted(leads.items(), key=lambda e: -e[1]) if lead)
    return f"{pod.node} beats {rest[0].node} by {best.total} to {rest[0].total}: {gaps}"
