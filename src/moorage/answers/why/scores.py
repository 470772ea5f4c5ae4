"""Why a placed pod is on its node."""

from collections.abc import Iterator

from moorage.answers.findings import listed
from moorage.answers.plan import ABSURD_MEMORY
from moorage.answers.why.arithmetic import injections, sums
from moorage.answers.why.blockers import Blockage
from moorage.answers.why.values import Explanation, NodeScore
from moorage.engine import Engine
from moorage.model.effects import Bind, Unplaced
from moorage.model.pod import Pod
from moorage.model.taints import UNSCHEDULABLE, tolerated
from moorage.scheduler.plugin import SchedulerError, Unschedulable
from moorage.scheduler.preemption import budgets_of

_REVISIONS = ("pod-template-hash", "controller-revision-hash")


def scores_of(engine: Engine, pod: Pod, subject: str) -> Explanation:
    """The scores are found again without the pod, and without those that were placed after it."""
    told = Explanation(subject=subject, outcome="scheduled", phase="scheduling", pod=pod.path, node=pod.node)
    binds = [step.action.pod for step in engine.steps if isinstance(step.action, Bind)]
    turn = next((index for index, one in enumerate(binds) if one.uid == pod.uid), None)
    told.simulated = turn is not None
    with engine.trial():
        for later in [pod] if turn is None else binds[turn:]:
            engine.store.remove(later.key)
        engine.scheduler.observe(engine.store.take_changes())
        told.blocked = Blockage(engine, pod).blocked()
        try:
            attempt = engine.scheduler.attempt(pod)
            scores = attempt.scores(attempt.totals())
        except (Unschedulable, SchedulerError):
            scores = {}
    ranked = (NodeScore(node=node, total=sum(parts.values()), scores=parts) for node, parts in scores.items())
    told.scores = sorted(ranked, key=lambda one: (-one.total, one.node != pod.node))
    told.causes = [*_surprises(engine, pod), _verdict(pod, told.scores, turn is None), *injections(engine.world, pod)]
    told.requests = list(sums(pod))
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
