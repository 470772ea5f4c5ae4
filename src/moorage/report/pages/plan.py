"""A plan: problems first, then what happened, the workloads and the nodes."""

from collections import Counter
from itertools import groupby

from moorage.answers.findings import counted, listed
from moorage.answers.nodes import NodeUse
from moorage.answers.plan import Plan
from moorage.answers.story import Moment
from moorage.report.page import Page, amount, clock

_WORDS = {"scheduled": "placed", "pending": "Pending", "rejected": "refused", "error": "failed to schedule"}
_FEW_NODES = 8


def fill(page: Page, plan: Plan) -> None:
    outcomes = Counter(entry.outcome for entry in plan.pods if not entry.deleted)
    parts = [f"{count:,} {_WORDS.get(outcome, outcome)}" for outcome, count in outcomes.most_common()]
    parts += [f"{len(plan.evictions):,} evicted"] * bool(plan.evictions)
    state = {"bad": counted(len(plan.failures()), "problem"), "warn": "Cannot tell", "good": "OK"}[page.tone]
    page.verdict = f"{state}: {', '.join(parts) or 'no pod to place'}."
    page.findings()
    _timeline(page, plan)
    _workloads(page, plan)
    page.section("Devices")
    page.table(
        ["pod", "devices"], [[f"{p.namespace}/{p.name}", listed(p.devices, 4)] for p in plan.pods if p.devices], 6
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
    rows: list[list[object]] = []
    for _, moments in groupby(plan.timeline, lambda moment: (moment.time, moment.what == "change")):
        alike: dict[tuple[str, str], list[Moment]] = {}
        for moment in moments:
            if not (page.brief and moment.what == "created" and moment.workload):
                alike.setdefault((moment.what, moment.workload or moment.subject), []).append(moment)
        for (what, subject), group in alike.items():
            first = group[0]
            who = first.subject if len(group) == 1 or not first.workload else f"{len(group):,} pods of {subject}"
            why = group[-1].cause
            if what == "scheduled":
                why = f"on {listed(dict.fromkeys(one.node for one in group))}{' (a tie)' * any(m.tied for m in group)}"
            rows.append([clock(first.time), what, who, f"{why[:69]}…" if page.brief and len(why) > 70 else why])
    page.table(["time", "what", "to", "why"], rows, 14)
    if plan.assumptions:
        stop = "its grace period" if plan.assumptions.stop_after is None else f"{plan.assumptions.stop_after:g}s"
        page.say(
            f"Assumed: a pod is ready {plan.assumptions.ready_after:g}s after binding, and takes {stop} to go.", "dim"
        )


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
