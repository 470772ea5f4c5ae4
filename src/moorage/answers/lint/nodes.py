"""Rules on which nodes a pod may use: tolerations, affinity, size and priority."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import and_
from typing import cast

from moorage.answers.result import Finding
from moorage.answers.samples import asks, bare_pod, decide_alone, is_lasting, template_in, without_claims
from moorage.answers.subjects import Subject
from moorage.answers.words import counted, listed
from moorage.answers.workloads import Workloads, title_of
from moorage.engine import Engine
from moorage.model.effects import Unplaced
from moorage.model.errors import Refusal
from moorage.model.pod import Pod
from moorage.model.quantity import spell
from moorage.model.rules import HOSTNAME, REQUIRED
from moorage.model.selectors import NodeTerm
from moorage.model.taints import Taint, Toleration, tolerated
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugins.node_affinity import wanted_nodes
from moorage.scheduler.plugins.taints import TaintLists
from moorage.scheduler.table import NodeTable

RULES = (
    "blanket-toleration",
    "ored-exclusions",
    "no-matching-node",
    "affinity-without-toleration",
    "toleration-without-affinity",
    "larger-than-any-node",
    "preempts-others",
)


def check(engine: Engine, subject: Subject) -> Iterator[Finding]:
    yield from _blanket(subject)
    yield from _ored_exclusions(subject)
    if not engine.store.nodes() or subject.pod.static:
        return
    table, pod = engine.scheduler.fill(), subject.pod
    if subject.on_every_node:  # its pods' affinity names one node each, and it runs wherever it may
        yield from _too_large(engine, subject, table.alive)
        return
    wanted = wanted_nodes(table, pod) & table.alive
    if not wanted.any():
        message = "its nodeSelector and node affinity match no node"
        path = "nodeSelector" if subject.spec.get("nodeSelector") else "affinity.nodeAffinity"
        yield subject.finding("no-matching-node", "error", message, "correct the labels, or add such nodes", path)
        return
    usable = wanted & ~shut_out(engine, pod)
    yield from _untolerated(engine, subject, wanted)
    yield from _strays(engine, subject, usable)
    yield from _too_large(engine, subject, usable)
    yield from _preempts(engine, subject)


def shut_out(engine: Engine, pod: Pod) -> Mask:
    """The nodes that a lasting taint keeps it from."""
    return _obstacles(engine, pod.shape.rules.tolerations) > 0


def _obstacles(engine: Engine, tolerations: tuple[Toleration, ...]) -> Numbers:
    """For each node, how many lasting taints repel a pod with these tolerations."""
    table, comparisons = engine.scheduler.fill(), engine.world.features["TaintTolerationComparisonOperators"]
    column = table.taints
    lists = table.cached((_obstacles, len(column.code_of)), lambda: TaintLists(column, comparisons, is_lasting))
    return table.cached((_obstacles, tolerations), lambda: lists.untolerated(tolerations)[0].take(column.codes))


def _repelling(engine: Engine, pod: Pod, taints: tuple[Taint, ...] | None) -> list[Taint]:
    tolerations, comparisons = pod.shape.rules.tolerations, engine.world.features["TaintTolerationComparisonOperators"]
    return [t for t in taints or () if t.repels and is_lasting(t) and not tolerated(t, tolerations, comparisons)]


def _blanket(subject: Subject) -> Iterator[Finding]:
    for index, one in enumerate(subject.spec.get("tolerations") or ()):
        if not one.get("key") and one.get("effect") != "PreferNoSchedule" and not subject.on_every_node:
            effect = one.get("effect")
            harms = ["may be placed on cordoned and dedicated nodes"] * (effect != "NoExecute")
            harms += ["is never moved off a dead node"] * (effect != "NoSchedule" and "tolerationSeconds" not in one)
            message = f"it tolerates every {effect + ' ' if effect else ''}taint"
            message += f", so it {' and '.join(harms)}" if harms else ""
            fix = "name the keys that it must tolerate"
            yield subject.finding("blanket-toleration", "warning", message, fix, f"tolerations[{index}]")


def _ored_exclusions(subject: Subject) -> Iterator[Finding]:
    terms = subject.pod.shape.rules.node_affinity.required or ()
    excluding = [term for term in dict.fromkeys(terms) if _only_excludes(term)]
    if len(excluding) > 1:
        message = f"its terms are ORed, so a node need only pass one of: {listed(map(str, excluding))}"
        fix = "put the expressions into the matchExpressions of one term"
        yield subject.finding("ored-exclusions", "warning", message, fix, f"affinity.nodeAffinity.{REQUIRED}")


def _only_excludes(term: NodeTerm) -> bool:
    return all(r.operator in ("NotIn", "DoesNotExist") for r in (*term.labels.requirements, *term.names.requirements))


def _untolerated(engine: Engine, subject: Subject, wanted: Mask) -> Iterator[Finding]:
    table, rules, barred = engine.scheduler.table, subject.pod.shape.rules, shut_out(engine, subject.pod)
    aimed = rules.node_selector.requirements or rules.node_affinity.required
    aims = [("requires", wanted)] if aimed else []
    aims += [("prefers", wanted & table.matching([term])) for _, term in rules.node_affinity.preferred]
    for verb, nodes in aims:
        if nodes.any() and not (nodes & ~barred).any():
            taint = _repelling(engine, subject.pod, table.nodes[int(nodes.argmax())].taints)[0]
            message = (
                f"it tolerates none of the {counted(int(nodes.sum()), 'node')} that it {verb}, such as for {taint}"
            )
            test = f'value: "{taint.value}"' if taint.value else "operator: Exists"
            fix = f"add the toleration {{key: {taint.key}, {test}, effect: {taint.effect}}}, or aim at other nodes"
            path = "nodeSelector" if verb == "requires" and subject.spec.get("nodeSelector") else "affinity"
            yield subject.finding(
                "affinity-without-toleration", "error" if verb == "requires" else "warning", message, fix, path
            )
            return


def _strays(engine: Engine, subject: Subject, usable: Mask) -> Iterator[Finding]:
    table, rules = engine.scheduler.table, subject.pod.shape.rules
    named = tuple(one for one in rules.tolerations if one.key)
    if subject.pod.shape.claims or subject.pod.shape.priority > 10**9:  # devices draw it; system pods go anywhere
        return
    special = (_obstacles(engine, named) < _obstacles(engine, ())) & usable
    others = usable & ~special & _large_enough(engine, subject.pod)
    preferred = table.matching([term for _, term in rules.node_affinity.preferred])
    if special.any() and others.any() and not (special & preferred).any():
        comparisons = engine.world.features["TaintTolerationComparisonOperators"]
        taints = table.nodes[int(special.argmax())].taints
        taint = next(t for t in taints if t.repels and is_lasting(t) and tolerated(t, named, comparisons))
        elsewhere = counted(int(others.sum()), "other node")
        message = f"it tolerates {taint}, but nothing draws it there: it may run on {elsewhere}"
        label = _telling_label(table, special, others)
        fix = f"add nodeSelector: {{{label}}}" if label else "label the tainted nodes, and add a nodeSelector for them"
        yield subject.finding("toleration-without-affinity", "warning", message, fix, "tolerations")


def _telling_label(table: NodeTable, these: Mask, others: Mask) -> str:
    for key, value in table.nodes[int(these.argmax())].labels.items():
        if key != HOSTNAME and (having := table.label(key).among([value]))[these].all() and not having[others].any():
            return f'{key}: "{value}"'
    return ""


def _large_enough(engine: Engine, pod: Pod) -> Mask:
    table = engine.scheduler.table
    return reduce(and_, (table.allocatable(name) >= amount for name, amount in asks(engine, pod).items()))


def _too_large(engine: Engine, subject: Subject, usable: Mask) -> Iterator[Finding]:
    if not usable.any() or (usable & _large_enough(engine, subject.pod)).any():
        return
    want = asks(engine, subject.pod)
    most = {name: engine.scheduler.table.allocatable(name)[usable].max() for name in want}
    over = [f"{spell(n, want[n])} of {n}, and the most is {spell(n, most[n])}" for n in want if want[n] > most[n]]
    message = (
        f"no node that it may use is large enough: it requests {over[0] if over else 'more than any one has in all'}"
    )
    fix = "lower the requests, or add larger nodes"
    yield subject.finding("larger-than-any-node", "error", message, fix, "containers[0].resources")


def _preempts(engine: Engine, subject: Subject) -> Iterator[Finding]:
    shape = subject.pod.shape
    if (
        not shape.preempts
        or not min(engine.scheduler.table.priorities, default=shape.priority) < shape.priority < 10**9
    ):
        return
    victims, verb = subject.victims, "it preempts"
    if not victims:
        with engine.trial(), suppress(Refusal):
            pod = bare_pod(template_in(subject.obj) or {}, subject.obj.namespace)
            decision = decide_alone(engine, without_claims(cast(Pod, engine.create(pod, dry_run=True).obj)))
            victims = list(decision.victims) if isinstance(decision, Unplaced) else []
        verb = "its next pod would preempt"
    # Pods of negative priority are there to be preempted.
    if victims := [victim for victim in victims if victim.shape.priority >= 0]:
        names = dict.fromkeys(title_of(Workloads(engine.store)(victim)) for victim in victims)
        message = f"with priority {shape.priority:,}, {verb} {listed(names)}"
        fix = "add room, or use a PriorityClass with preemptionPolicy: Never"
        yield subject.finding("preempts-others", "warning", message, fix, "priorityClassName")
