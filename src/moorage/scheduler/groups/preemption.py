"""Workload-aware preemption: take out every unit of lower priority, then put back each that the group can spare."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from moorage.model.effects import Bind
from moorage.model.errors import Doubt
from moorage.model.objects import Object
from moorage.model.pod import Pod
from moorage.scheduler.groups.cycle import Cycle
from moorage.scheduler.plugin import Context, Unschedulable
from moorage.scheduler.preemption import Budget, budgets_of
from moorage.scheduler.roster import start_time

_MOST_PLACEMENTS = 100_000


class _Unit(Struct, eq=False):
    priority: int
    pods: list[Pod]


def _units(context: Context, below: int) -> list[_Unit]:
    """Most important first, and before them those whose loss would break a budget."""
    units: dict[object, _Unit] = {}
    for pod in context.table.placed.values():
        group = pod.shape.group and context.store.find("PodGroup", pod.shape.group, pod.namespace)
        if group and group.spec.get("disruptionMode") == "PodGroup":
            units.setdefault(group.key, _Unit(group.spec.get("priority") or 0, [])).pods.append(pod)
        elif pod.shape.priority < below:
            units[pod.key] = _Unit(pod.shape.priority, [pod])
    ranked = sorted(
        (unit for unit in units.values() if unit.priority < below),
        key=lambda unit: (-unit.priority, not unit.pods[0].shape.group, -len(unit.pods), start_time(unit.pods[0])),
    )
    budgets, spent = budgets_of(context.store), Counter[Budget]()

    def breaks(unit: _Unit) -> bool:
        for pod in unit.pods:
            charged = list(budgets.charged_for(pod))
            spent.update(charged)
            if any(spent[budget] > budget.allowed for budget in charged):
                return True
        return False

    return sorted(ranked, key=lambda unit: not breaks(unit)) if budgets else ranked


class _Trial:
    """Members assumed on the table, until there are just enough."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle, self._placer = cycle, cycle.placer
        self._on: dict[str, list[tuple[Pod, Bind]]] = {}
        self._waiting, self._missing = list(reversed(cycle.members)), max(cycle.needed, 1)

    def fill(self, alike: bool) -> bool:
        passed_over: list[Pod] = []
        while self._missing > 0 and self._waiting and not (alike and passed_over):
            pod = self._waiting.pop()
            decision = self._placer.place(self._cycle.profile, pod, veto="")
            if isinstance(decision, Bind):
                self._on.setdefault(decision.pod.node, []).append((pod, decision))
                self._missing -= 1
            else:
                passed_over.append(pod)
        self._waiting += reversed(passed_over)
        return self._missing <= 0

    def lift(self, nodes: Iterable[str] | None = None) -> None:
        """Take the members off these nodes, or off all."""
        for node in list(self._on if nodes is None else nodes):
            for pod, bind in self._on.pop(node, ()):
                self._placer.undo(bind.pod)
                self._waiting.append(pod)
                self._missing += 1
        if nodes is None:
            self._waiting = list(reversed(self._cycle.members))


def _are_interchangeable(cycle: Cycle) -> bool:
    """Then each node takes a fixed number of them, and whether they fit does not depend on where the others went."""
    first = cycle.members[0]
    if any(pod.shape is not first.shape or pod.namespace != first.namespace for pod in cycle.members):
        return False
    try:
        plans = {cycle.profile.plan(pod) for pod in cycle.members}
        return not cycle.profile.own_rules(first) and all(rule.local for plan in plans for rule in plan.dynamic)
    except Unschedulable:
        return False


def victims_for(cycle: Cycle, group: Object) -> tuple[Pod, ...] | str:
    """The pods to delete, or upstream's words for why none are."""
    context, table = cycle.placer.context, cycle.placer.table
    if not all(pod.shape.preempts for pod in cycle.members):
        return "not eligible due to preemptionPolicy=Never."
    if not (units := _units(context, group.spec.get("priority") or 0)):
        return "No preemption victims found for incoming preemptor"
    # Upstream runs the whole cycle again for each unit. For like members, moving the displaced ones is the same.
    alike = partial = _are_interchangeable(cycle)
    if not alike and len(units) * len(cycle.members) > _MOST_PLACEMENTS:
        message = "it is too large to try anew for each victim, so Kubernetes may choose other victims"
        partial, context.doubts[Doubt(group.title, message)] = True, None
    for unit in units:
        for pod in unit.pods:
            table.remove(pod.key)
    trial, victims = _Trial(cycle), []
    works = trial.fill(alike)
    for unit in units:
        nodes = {pod.node for pod in unit.pods} if partial else None
        trial.lift(nodes)
        for pod in unit.pods:
            table.place(pod)
        if works and not trial.fill(alike):
            victims += unit.pods
            trial.lift(nodes)
            for pod in unit.pods:
                table.remove(pod.key)
            if partial:
                trial.fill(alike)
    trial.lift()
    for pod in victims:
        table.place(pod)
    return tuple(victims) if works else "pod group is unschedulable"
