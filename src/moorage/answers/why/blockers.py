"""Every refusal of every node, where Kubernetes tells only each node's first."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from msgspec import Struct

from moorage.answers.why.arithmetic import holding
from moorage.answers.why.values import BlockedNodes, Blocker
from moorage.answers.words import listed
from moorage.answers.workloads import title_of
from moorage.engine import Engine
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Mask
from moorage.scheduler.plugin import Detail, Refused, Rule, SchedulerError, Unschedulable

_EACH_NODE_UP_TO = 12
_SHOWN_CULPRITS = 4
_BY_NODE_ALONE = ("NodeAffinity", "NodeDeclaredFeatures", "NodeUnschedulable", "TaintToleration")
_RULE_NAMES = {
    "NodeAffinity": "its node selector and affinity",
    "PodTopologySpread": "its spread constraint",
    "InterPodAffinity": "pod affinity",
    "VolumeBinding": "its volumes",
    "VolumeZone": "its volumes' zones",
    "DynamicResources": "its device claims",
}


class Obstacle(Struct):
    plugin: str
    event: str
    subject: object
    detail: Detail


class Group(Struct):
    rows: list[int]  # the nearest miss first
    obstacles: list[Obstacle]


def _words(detail: Detail) -> tuple[object, ...]:
    return detail.text, *detail.culprits


class Blockage:
    """`outright` is set if the pod is refused before any node is looked at."""

    def __init__(self, engine: Engine, pod: Pod) -> None:
        self.engine, self.pod, self.table = engine, pod, engine.scheduler.fill()
        self.outright: Obstacle | None = None
        self.groups: list[Group] = []
        self._refusals: list[tuple[Rule, Refused]] = []
        nominated = engine.scheduler.suspend_nomination(pod)
        try:
            attempt = engine.scheduler.attempt(pod)
            view, alive = attempt.view(), self.table.alive
            for rule in attempt.filters:
                self._refusals += [(rule, one) for one in rule.refusals(view, alive) if (one.mask & alive).any()]
        except Unschedulable as refusal:
            detail = refusal.detail or Detail(str(refusal))
            self.outright = Obstacle(refusal.plugin, str(refusal), detail.subject, detail)
        except SchedulerError as error:
            text = f"{str(error).partition('plugin: ')[2] or error}; one such device fails the attempt on every node"
            self.outright = Obstacle("DynamicResources", str(error), None, Detail(text))
        if self.outright is None:
            self._group()
        engine.scheduler.nominate(pod, nominated)

    def _group(self) -> None:
        table = self.table
        distance = np.zeros(len(table))
        keys: dict[int, list[object]] = {row: [] for row in np.flatnonzero(table.alive).tolist()}
        for number, (rule, refused) in enumerate(self._refusals):
            distance += refused.mask * (1.0 if refused.resolvable is not False else 1.5)
            if rule.name == "NodeResourcesFit":
                wanted = self.pod.demand.requests.get(refused.subject, 1)
                free = table.allocatable(refused.subject) - table.used(refused.subject)
                distance += refused.mask * (1 - free / wanted).clip(0, 1) / 2
            worded = rule.static or table.count <= _EACH_NODE_UP_TO
            for row in np.flatnonzero(refused.mask & table.alive).tolist():
                keys[row].append((number, _words(rule.explain(refused, row)) if worded else ""))
        alike: dict[tuple[object, ...], list[int]] = {}
        for row in sorted(keys, key=distance.tolist().__getitem__):
            alike.setdefault(tuple(keys[row]), []).append(row)
        self.groups = [Group(rows, list(self._obstacles(rows[0]))) for rows in alike.values()]

    def _obstacles(self, row: int) -> Iterator[Obstacle]:
        for rule, refused in self._refusals:
            if refused.mask[row]:
                detail = rule.explain(refused, row)
                subject = refused.subject if detail.subject is None else detail.subject
                yield Obstacle(rule.name, refused.event, subject, detail)

    def blocked(self) -> list[BlockedNodes]:
        found = []
        for group in self.groups:
            # Replicas that shun each other would be told of twice.
            told = {
                (o.detail.culprits, o.plugin) if o.plugin == "InterPodAffinity" and o.detail.culprits else id(o): o
                for o in reversed(group.obstacles)
            }
            if blockers := [
                self._blocker(one) for one in group.obstacles if any(one is kept for kept in told.values())
            ]:
                fixed = all(one.plugin in _BY_NODE_ALONE for one in group.obstacles)
                alike = fixed or len(group.rows) == 1 or self.table.count <= _EACH_NODE_UP_TO
                found.append(
                    BlockedNodes(nodes=[self.table.names[row] for row in group.rows], blockers=blockers, alike=alike)
                )
        return found

    def _blocker(self, obstacle: Obstacle) -> Blocker:
        text, culprits = obstacle.detail.text, obstacle.detail.culprits
        if obstacle.plugin == "NodeResourcesFit" and culprits and obstacle.subject != "pods" and "short" in text:
            text += f"; held by {listed(holding(self.table.placed[key], str(obstacle.subject)) for key in culprits)}"
        return Blocker(plugin=obstacle.plugin, text=text, culprits=tuple(map(title_of, culprits[:_SHOWN_CULPRITS])))

    def conflicts(self) -> Iterator[str]:
        """Rules that each leave some nodes, but have none in common."""
        alive, passing = self.table.alive, dict[str, Mask]()
        for rule, refused in self._refusals:
            passing[rule.name] = passing.get(rule.name, alive) & ~refused.mask
        told = set()
        for first, second in permutations([name for name, mask in passing.items() if mask.any()], 2):
            if first in _RULE_NAMES and second not in told and not (passing[first] & passing[second]).any():
                rows = np.flatnonzero(passing[first]).tolist()
                there = next(one.detail.text for one in self._obstacles(rows[0]) if one.plugin == second)
                told.add(first)
                names = listed(self.table.names[row] for row in rows)
                yield f"only {names} would do for {_RULE_NAMES[first]}, but there {there}"
