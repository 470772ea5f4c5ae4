"""A plan: problems first, then what happened, the workloads and the nodes."""

from collections import Counter
from collections.abc import Callable, Hashable

from moorage.answers.nodes import NodeUse
from moorage.answers.plan import Plan
from moorage.answers.story import Moment
from moorage.answers.words import counted, listed
from moorage.report.page import Page, amount, clock

_WORDS = {"scheduled": "placed", "pending": "Pending", "rejected": "refused", "error": "failed to schedule"}
_FEW_NODES, _LONGEST_TIMELINE = 8, 14


def fill(page: Page, plan: Plan) -> None:
    outcomes = Counter(entry.outcome for entry in plan.pods if not entry.deleted)
    parts = [f"{count:,} {_WORDS.get(outcome, outcome)}" for outcome, count in outcomes.most_common()]
    parts += [f"{len(plan.evictions):,} evicted"] * bool(plan.evictions)
    state = {"bad": counted(len(plan.failures()), "problem"), "warn": "Cannot tell", "good": "OK"}[page.tone]
    state = "Nothing new" if state == "OK" and any(one.level == "error" for one in plan.findings) else state
    page.verdict = f"{state}: {', '.join(parts) or 'no pod to place'}." if parts or page.tone != "bad" else f"{state}."
    page.findings(6)
    _timeline(page, plan)
    _workloads(page, plan)
    page.section("Devices")
    page.table(
        ["pod", "devices"],
        [[f"{p.namespace}/{p.name}", listed(p.devices, 4)] for p in plan.pods if p.devices and not p.deleted],
        6,
    )
    page.table(
        ["rule", "taint", "hits"], [[h.rule, h.taint, listed(h.devices, 4) or "nothing"] for h in plan.device_taints]
    )
    _nodes(page, plan.nodes)
    if plan.failures() and page.brief:
        page.section("")
        page.say("moorage why, on the same sources, gives every blocker and fixes that were tried.", "dim")


def _timeline(page: Page, plan: Plan) -> None:
    page.section("Timeline")
    moments = [one for one in plan.timeline if not (page.brief and one.what == "created" and one.workload)]
    groups = _alike(moments, lambda one: (one.time, one.what, one.workload or (one.subject.split()[0], one.cause)))
    if page.brief and len(groups) > _LONGEST_TIMELINE:
        groups = _alike(moments, lambda one: (one.what, one.subject.split()[0]))
    rows: list[list[object]] = []
    for group in groups:
        first, last, why = group[0], group[-1], group[-1].cause
        who, owners = first.subject, {one.workload for one in group} - {""}
        if (number := len({one.subject for one in group})) > 1:
            whose = f" of {first.workload if len(owners) == 1 else counted(len(owners), 'workload')}" * bool(owners)
            who = (
                counted(
                    number, first.subject.split()[0].replace("Pod", "pod", 1) if owners else first.subject.split()[0]
                )
                + whose
            )
        if first.what == "scheduled":
            why = f"on {listed(dict.fromkeys(one.node for one in group))}{' (a tie)' * any(m.tied for m in group)}"
        when = "-".join(dict.fromkeys((clock(first.time), clock(last.time))))
        rows.append([when, first.what, who, f"{why[:59]}…" if page.brief and len(why) > 60 else why])
    page.table(["time", "what", "to", "why"], rows, _LONGEST_TIMELINE)
    if plan.assumptions:
        stop = "its grace period" if plan.assumptions.stop_after is None else f"{plan.assumptions.stop_after:g}s"
        page.say(
            f"Assumed: a pod is ready {plan.assumptions.ready_after:g}s after binding, and takes {stop} to go.", "dim"
        )


def _alike(moments: list[Moment], key: Callable[[Moment], Hashable]) -> list[list[Moment]]:
    """Nothing is merged across the start of a change."""
    groups: dict[Hashable, list[Moment]] = {}
    change = 0
    for moment in moments:
        change += moment.what == "change"
        groups.setdefault((change, key(moment)), []).append(moment)
    return list(groups.values())


def _workloads(page: Page, plan: Plan) -> None:
    nodes: dict[str, Counter[str]] = {}
    for entry in plan.pods:
        if entry.node and not entry.deleted:
            nodes.setdefault(entry.workload or f"Pod {entry.namespace}/{entry.name}", Counter())[entry.node] += 1

    def where(name: str) -> str:
        return listed(node if count == 1 else f"{node} ({count})" for node, count in nodes.get(name, Counter()).items())

    rows: list[list[object]] = []
    for one in sorted(plan.workloads, key=lambda one: one.ready >= (one.wanted or 0) and not one.waiting):
        ready = one.ready if one.wanted is None else f"{one.ready}/{one.wanted}"
        rows.append([one.name, ready, one.waiting or "", one.lowest_ready, where(one.name)])
    rows += [[name, "", "", None, next(iter(on))] for name, on in nodes.items() if name.startswith("Pod ")]
    page.section("Workloads")
    page.table(["name", "ready", "waiting", "lowest ready", "placed on"], rows)


def _nodes(page: Page, nodes: list[NodeUse]) -> None:
    groups: dict[str, list[NodeUse]] = {}
    for node in nodes:
        whole = page.brief and len(nodes) > _FEW_NODES
        groups.setdefault(node.pool or node.zone or "all" if whole else node.name, []).append(node)
    asked = {name for node in nodes for name in node.requested} - {"cpu", "memory", "pods"}
    resources = ["cpu", "memory", *sorted(asked)[:2], "pods"]

    def use(group: list[NodeUse], resource: str) -> str:
        used, room = (sum(getattr(n, side).get(resource, 0) for n in group) for side in ("requested", "allocatable"))
        share = f" ({used * 100 // room}%)" if room and resource != "pods" else ""
        return f"{amount(resource, used)}/{amount(resource, room)}{share}" if room or used else ""

    def remarks(group: list[NodeUse]) -> str:
        marks = Counter(mark for n in group for mark in (n.state, *n.taints) if mark and "node.kubernetes" not in mark)
        return listed((mark if len(group) == 1 else f"{mark} ({count})" for mark, count in marks.items()), 2)

    rows = [
        [
            name if group[0].name == name else f"{name} ({len(group):,})",
            *(use(group, r) for r in resources),
            remarks(group),
        ]
        for name, group in groups.items()
    ]
    page.section("Nodes (requested/allocatable)")
    page.table(["name", *resources, ""], rows, _FEW_NODES)
