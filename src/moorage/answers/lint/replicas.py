"""Rules on hard anti-affinity, host ports and spread, which leave no place for a replacement or a surge pod."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from moorage.answers.lint.nodes import shut_out
from moorage.answers.result import Finding
from moorage.answers.samples import repels_itself
from moorage.answers.subjects import Subject
from moorage.answers.words import counted
from moorage.controllers.workloads.actions import scaled
from moorage.controllers.workloads.templates import TEMPLATE_HASH
from moorage.engine import Engine
from moorage.model.rules import HOSTNAME
from moorage.model.selectors import Requirement, Selector
from moorage.scheduler.arrays import Mask
from moorage.scheduler.plugins.node_affinity import wanted_nodes
from moorage.scheduler.table import NodeTable

RULES = ("too-few-domains", "blocks-failover", "blocks-surge")


class _Limit(Struct):
    what: str
    domain: str
    most: float  # replicas, as the cluster is
    after_loss: float  # with one domain lost
    by_revision: bool  # a rollout's new pods are counted apart from the old
    fix: str
    path: str


def check(engine: Engine, subject: Subject) -> Iterator[Finding]:
    rules, replicas = subject.pod.shape.rules, subject.replicas
    if not (rules.pod_terms or rules.spread or rules.ports) or subject.on_every_node or subject.key[0] == "Pod":
        return
    for limit in _limits(engine, subject) if replicas else ():
        room = f"its {limit.what} has room for {limit.most:g} of {counted(replicas, 'replica')}"
        if replicas > limit.most:
            yield subject.finding("too-few-domains", "error", room, limit.fix, limit.path)
            continue
        if replicas == limit.most and not limit.by_revision and _must_surge(subject):
            message = f"{room}, so a rollout's surge pod has no place, and no old pod makes way for it"
            fix = "set spec.strategy.rollingUpdate.maxUnavailable to 1"
            yield subject.finding("blocks-surge", "error", message, fix, "/spec.strategy")
        if replicas > limit.after_loss:
            message = f"with one {limit.domain} lost, its {limit.what} has room for {limit.after_loss:g} of {replicas}"
            yield subject.finding("blocks-failover", "warning", message, limit.fix, limit.path)


def _must_surge(subject: Subject) -> bool:
    limits = (subject.obj.spec.get("strategy") or {}).get("rollingUpdate")
    if subject.obj.kind != "Deployment" or not limits:
        return False
    surge, unavailable = limits.get("maxSurge"), limits.get("maxUnavailable")
    return bool(scaled(surge, subject.replicas, up=True)) and not scaled(unavailable, subject.replicas, up=False)


def _limits(engine: Engine, subject: Subject) -> Iterator[_Limit]:
    table, pod = engine.scheduler.fill(), subject.pod
    wanted, barred = wanted_nodes(table, pod) & table.alive, shut_out(engine, pod)
    usable = wanted & ~barred
    if not usable.any():
        return
    if ports := pod.shape.rules.ports:
        count, fix = int(usable.sum()), "drop the host port, or add a node"
        yield _Limit(f"host port {ports[0]}", "node", count, count - 1 or np.inf, False, fix, "containers")
    for term in repels_itself(pod):
        count, word = _domains(table, term.topology_key, usable), _word(term.topology_key)
        if count and table.selected(_having(term.topology_key))[usable].all():  # a node without the label takes any
            fix, path = f"make the rule preferred, or add a {word}", "affinity.podAntiAffinity"
            by_revision = _names_revision(term.selector)
            yield _Limit(f"anti-affinity by {word}", word, count, count - 1 or np.inf, by_revision, fix, path)
    for index, rule in enumerate(pod.shape.rules.spread):
        count, word = _domains(table, rule.topology_key, usable), _word(rule.topology_key)
        if not (rule.required and count and rule.selector.matches(pod.labels)):
            continue
        seen = (wanted if rule.honours_affinity else table.alive) & ~(barred & rule.honours_taints)
        domains = _domains(table, rule.topology_key, seen)
        # An empty domain that counts holds the minimum at 0, so each of the others takes only maxSkew pods.
        most = count * rule.max_skew if domains > count or domains < rule.min_domains else np.inf
        stays = not rule.honours_taints or domains > count or domains <= rule.min_domains
        after_loss = (count - 1) * rule.max_skew if stays and count > 1 else np.inf
        fix = "set nodeTaintsPolicy: Honor" if not rule.honours_taints and domains > rule.min_domains else ""
        fix = f"{fix}, or" if fix and rule.honours_affinity else "set"
        fix += " whenUnsatisfiable: ScheduleAnyway"
        by_revision = TEMPLATE_HASH in rule.label_keys or _names_revision(rule.selector)
        path = f"topologySpreadConstraints[{index}]"
        yield _Limit(f"spread by {word}", word, most, after_loss, by_revision, fix, path)


def _having(key: str) -> Selector:
    return Selector((Requirement(key, "Exists"),))


def _domains(table: NodeTable, key: str, rows: Mask) -> int:
    return len(np.unique(table.label(key).codes[rows & table.selected(_having(key))]))


def _names_revision(selector: Selector) -> bool:
    return any(requirement.key == TEMPLATE_HASH for requirement in selector.requirements)


def _word(key: str) -> str:
    return "node" if key == HOSTNAME else key.rpartition("/")[2]
