"""Remedies for what the scheduler's filters refuse."""

from collections.abc import Iterable, Iterator
from typing import Any

from moorage.answers.why import claim_remedies
from moorage.answers.why.blockers import Blockage, Obstacle
from moorage.answers.why.remedies import Mutation, Remedy, on_object, part
from moorage.answers.words import listed
from moorage.model.demand import all_containers, is_extended, stated
from moorage.model.node import Node
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.quantity import amounts, in_scheduler_units, spell
from moorage.model.rules import PREFERRED, REQUIRED
from moorage.model.selectors import NodeTerm
from moorage.model.taints import UNSCHEDULABLE, Taint

_RESERVED_TAINTS = ("node-role.kubernetes.io/", "node.kubernetes.io/", "node.cloudprovider.", "CriticalAddonsOnly")
_LAST_RESORT = 40
_MOST_REMOVED = 8


def remedies_for(blockage: Blockage, obstacle: Obstacle, node: Node | None) -> Iterator[Remedy]:
    pod, plugin = blockage.pod, obstacle.plugin
    subject: Any = obstacle.subject
    culprits = [held for key in obstacle.detail.culprits if (held := blockage.table.placed.get(key))]
    if plugin == "NodeResourcesFit" and node:
        yield from _room(blockage, subject, node, culprits)
        return
    if plugin in ("NodeUnschedulable", "TaintToleration") and node:
        yield from _taints(node, subject or (UNSCHEDULABLE,))
    elif plugin == "NodeAffinity":
        yield from _misspelt(blockage)
        yield from _node_affinity(node, subject)
    elif plugin == "NodePorts":
        yield Remedy(3, f"give up the host port {subject}", spec=lambda spec: _drop_port(spec, subject.number))
    elif plugin == "PodTopologySpread":
        yield from _spread(subject, obstacle.detail.shortfall)
    elif plugin == "InterPodAffinity" and "existing pods" not in obstacle.event:
        side = "podAntiAffinity" if subject.repels else "podAffinity"
        summary = f"make the {side} by {subject.topology_key} preferred instead of required"
        yield Remedy(3, summary, spec=lambda spec: _prefer(spec, side, subject.topology_key))
    elif plugin == "InterPodAffinity":
        for key in [r.key for r in subject.selector.requirements if r.key in pod.labels and pod.controller is None][:1]:
            yield Remedy(5.5, f"drop the label {key}, which the other pod's rule matches", labels=(key,))
    elif plugin == "DynamicResources":
        yield from claim_remedies.for_devices(blockage, obstacle)
    elif "Volume" in plugin:
        yield from claim_remedies.for_volumes(blockage, obstacle)
    if culprits and len(culprits) <= _MOST_REMOVED and pod.key not in obstacle.detail.culprits:
        yield removing(culprits)


def removing(pods: Iterable[Pod]) -> Remedy:
    pods = list(pods)
    objects = tuple((pod.key, None) for pod in pods)
    return Remedy(6 + len(pods) / 2, f"remove {listed(pod.path for pod in pods)}", objects=objects)


def _room(blockage: Blockage, resource: str, node: Node, holders: list[Pod]) -> Iterator[Remedy]:
    pod, table = blockage.pod, blockage.table
    wanted = pod.demand.requests.get(resource, 1)
    free = int(node.allocatable.get(resource, 0) - table.used(resource)[table.row_of[node.name]])
    grain = 10 if resource == "cpu" else 1 if is_extended(resource) else 2**21 if "hugepages" in resource else 2**20
    overhead = in_scheduler_units(amounts(pod.shape.spec.get("overhead"))).get(resource, 0)
    if resource != "pods" and free < wanted > overhead:
        share = max(free - overhead, 0) / (wanted - overhead)
        sizes = {
            holder.get("name"): int(size * share) // grain * grain
            for holder in (pod.shape.spec, *all_containers(pod.shape.spec))
            if (size := in_scheduler_units(stated(holder)).get(resource))
        }
        changes = ", ".join(f"{name or 'the pod'} to {spell(resource, size)}" for name, size in sizes.items())
        cost = 2 + 6 * (1 - share) + 6 * (not all(sizes.values()))
        yield Remedy(
            cost, f"lower the {resource} request of {changes}", resource, lambda s: _resize(s, resource, sizes)
        )
    chosen: list[Pod] = []
    enough = [one for one in holders if one.demand.requests.get(resource, 1) >= wanted - free]
    for holder in enough[-1:] or holders:
        if free < wanted and len(chosen) < _MOST_REMOVED:
            chosen.append(holder)
            free += holder.demand.requests.get(resource, 1)
    if chosen and free >= wanted:
        yield removing(chosen)
        yield from _outranking(blockage, max(one.shape.priority for one in chosen))


def _outranking(blockage: Blockage, priority: int) -> Iterator[Remedy]:
    def use(spec: RawObject) -> None:
        spec["priorityClassName"] = name
        for field in ("priority", "preemptionPolicy"):
            spec.pop(field, None)

    classes = [(obj.raw.get("value") or 0, obj.name, obj) for obj in blockage.engine.store.all("PriorityClass")]
    for value, name, obj in sorted(classes, key=lambda entry: entry[:2]):
        if value > priority and obj.raw.get("preemptionPolicy") != "Never" and not name.startswith("system-"):
            yield Remedy(6, f"give it the priority class {name}", "priority", use)
            return


def _resize(spec: RawObject, resource: str, sizes: dict[str | None, int]) -> None:
    for holder in (spec, *all_containers(spec)):
        if (size := sizes.get(holder.get("name"))) is not None:
            for field in ("requests", "limits") if is_extended(resource) or "hugepages" in resource else ("requests",):
                part(holder, "resources", field)[resource] = spell(resource, size)


def _taints(node: Node, taints: tuple[Taint, ...]) -> Iterator[Remedy]:
    def without(raw: RawObject, gone: tuple[Taint, ...]) -> None:
        keys = {(taint.key, taint.effect) for taint in gone}
        if raw["spec"].get("taints"):
            raw["spec"]["taints"] = [one for one in raw["spec"]["taints"] if (one["key"], one["effect"]) not in keys]

    def uncordon(raw: RawObject) -> None:
        raw["spec"].pop("unschedulable", None)
        without(raw, (UNSCHEDULABLE,))

    def tolerate(spec: RawObject) -> None:
        matches = [{"operator": "Equal", "value": t.value} if t.value else {"operator": "Exists"} for t in taints]
        added = [{"key": t.key, **match, "effect": t.effect} for t, match in zip(taints, matches, strict=True)]
        spec["tolerations"] = [*(spec.get("tolerations") or ()), *added]

    if UNSCHEDULABLE in taints and node.unschedulable:
        yield on_object(2, f"uncordon {node.name}", node.key, uncordon)
        return
    names, penalty = ", ".join(map(str, taints)), _LAST_RESORT * any(t.key.startswith(_RESERVED_TAINTS) for t in taints)
    yield Remedy(2 + penalty, f"tolerate the taint {names}", spec=tolerate)
    yield on_object(
        5 + penalty, f"remove the taint {names} from {node.name}", node.key, lambda raw: without(raw, taints)
    )


def _misspelt(blockage: Blockage) -> Iterator[Remedy]:
    """A nodeSelector entry that no node has, but nearly."""
    from difflib import get_close_matches

    for key, value in (blockage.pod.shape.spec.get("nodeSelector") or {}).items():
        if value not in blockage.table.label(key).code_of:
            labels = {
                f"{k}={v}"
                for node in blockage.table.nodes[:500]
                for k, v in node.labels.items()
                if key == k or value == v
            }
            for label in get_close_matches(f"{key}={value}", sorted(labels), 3, 0.9):
                new_value = label.partition("=")[2]
                if new_value == value or get_close_matches(value, [new_value], 1, 0.8):
                    yield Remedy(1, f"correct the nodeSelector {key}={value} to {label}", key, _reselecting(key, label))
                    return


def _reselecting(old: str, label: str) -> Mutation:
    def edit(spec: RawObject) -> None:
        del spec["nodeSelector"][old]
        spec["nodeSelector"].update([label.split("=", 1)])

    return edit


def _node_affinity(node: Node | None, subject: Any) -> Iterator[Remedy]:
    def relax(spec: RawObject) -> None:
        for requirement in unmet:
            spec["nodeSelector"].pop(requirement.key, None)
        if terms is not None:
            affinity = part(spec, "affinity", "nodeAffinity")
            wishes = [{"weight": 100, "preference": term} for term in affinity.pop(REQUIRED)["nodeSelectorTerms"]]
            affinity[PREFERRED] = [*(affinity.get(PREFERRED) or ()), *wishes]

    own = not subject or not isinstance(subject[0], NodeTerm)  # else the profile's
    unmet, terms = (subject[0].requirements, subject[1]) if subject and own else ((), subject or ())
    if own:
        words = [f"drop the nodeSelector {','.join(map(str, unmet))}"] * bool(unmet)
        words += ["make the node affinity preferred instead of required"] * (terms is not None)
        yield Remedy(4, " and ".join(words), spec=relax)
    for term in terms or [None] if node else ():
        assert node is not None
        lacking = [
            r for r in (*unmet, *(term.labels.requirements if term else ())) if not r.accepts(node.labels.get(r.key))
        ]
        labels = {r.key: r.values[0] if r.values else "" for r in lacking if r.operator in ("In", "Exists") and r.key}
        # Relabelling a node as another zone or host would only lie to the scheduler.
        if labels and len(labels) == len(lacking) and not any("kubernetes.io/" in key for key in labels):
            summary = f"label {node.name} with {','.join(f'{key}={value}' for key, value in labels.items())}"
            yield on_object(4.5, summary, node.key, _labelling(labels))
            return


def _labelling(labels: dict[str, str]) -> Mutation:
    return lambda raw: part(raw, "metadata", "labels").update(labels)


def _drop_port(spec: RawObject, number: int) -> None:
    spec.pop("hostNetwork", None)
    for port in (port for container in all_containers(spec) for port in container.get("ports") or ()):
        if port.get("hostPort") == number:
            del port["hostPort"]


def _prefer(spec: RawObject, side: str, key: str) -> None:
    rules = part(spec, "affinity", side)
    terms = rules.pop(REQUIRED, None) or []
    wishes = [{"weight": 100, "podAffinityTerm": term} for term in terms if term["topologyKey"] == key]
    rules[PREFERRED] = [*(rules.get(PREFERRED) or ()), *wishes]
    if kept := [term for term in terms if term["topologyKey"] != key]:
        rules[REQUIRED] = kept


def _spread(constraint: Any, excess: float) -> Iterator[Remedy]:
    key = constraint.topology_key

    def setting(cost: float, summary: str, topic: str, **fields: object) -> Remedy:
        def edit(spec: RawObject) -> None:
            listed = spec.get("topologySpreadConstraints") or []
            for one in [c for c in listed if (c["topologyKey"], c["whenUnsatisfiable"]) == (key, "DoNotSchedule")]:
                if "whenUnsatisfiable" in fields:
                    one.pop("minDomains", None)
                    listed[:] = [other for other in listed if other is one or other["topologyKey"] != key]
                one.update(fields)

        return Remedy(cost, f"{summary} on the spread by {key}", f"{topic} {key}", edit)

    if excess and not constraint.honours_taints:
        yield setting(1, "set nodeTaintsPolicy: Honor", "policy", nodeTaintsPolicy="Honor")
    if excess:
        most = constraint.max_skew + int(excess)
        yield setting(2.5, f"raise maxSkew to {most}", "skew", maxSkew=most)
    yield setting(3, "set whenUnsatisfiable: ScheduleAnyway", "skew", whenUnsatisfiable="ScheduleAnyway")
