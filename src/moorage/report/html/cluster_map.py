"""The data behind the map: nodes, pods, and for as many kinds of pod as the size allows, each node's verdict."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from moorage.answers.nodes import node_use
from moorage.answers.result import Result
from moorage.answers.sources import Played
from moorage.answers.why.explaining import Inquiry
from moorage.answers.why.values import Explanation, Why
from moorage.engine import Engine
from moorage.model.effects import Bind
from moorage.model.pod import Pod
from moorage.report.html.blocks import blocks
from moorage.report.page import Page, amount
from moorage.report.pages.why import describe

_MOST_PODS = 60_000
_MOST_VERDICTS = 120_000  # nodes times views
_MOST_VIEWS = 150


def map_data(result: Result) -> dict[str, Any]:
    engine, uses = result.engine, node_use(result.engine)
    row_of, devices = {use.name: row for row, use in enumerate(uses)}, _devices(engine)
    asked = dict.fromkeys(["cpu", "memory", *(name for use in uses for name in use.requested)])
    nodes = [
        [
            *(use.name, use.zone, use.pool, use.state, use.taints, devices.get(use.name, "")),
            [_share(name, use.requested.get(name, 0), use.allocatable.get(name, 0)) for name in asked],
        ]
        for use in uses
    ]
    bound = {step.action.pod.uid: None for step in engine.steps if isinstance(step.action, Bind)}
    pods = [pod for pod in engine.store.pods() if pod.active]
    pods = sorted(pods, key=lambda pod: (bool(pod.node), pod.uid not in bound))[:_MOST_PODS]
    given = {told.pod: told for told in result.explanations} if isinstance(result, Why) else {}
    pods.sort(key=lambda pod: pod.path not in given)
    most = min(_MOST_VIEWS, _MOST_VERDICTS // max(len(uses), 1))
    kinds, first = [_kind(pod, len(pods) <= most) for pod in pods], dict[Hashable, Pod]()
    for kind, pod in zip(kinds, pods, strict=True):
        if len(first) < most:
            first.setdefault(kind, pod)
    inquiry = Inquiry(getattr(result, "played", None) or Played(engine))
    explained = inquiry.about([pod for pod in first.values() if pod.path not in given])
    views = [_view(result, given.get(pod.path) or next(explained), row_of) for pod in first.values()]
    view_of = {kind: place for place, kind in enumerate(first)}
    listed = [
        [pod.path, row_of.get(pod.node, -1), view_of.get(kind, -1)] for pod, kind in zip(pods, kinds, strict=True)
    ]
    return {"resources": list(asked), "nodes": nodes, "pods": listed, "views": views}


def _kind(pod: Pod, each_alone: bool) -> Hashable:
    return pod.key if each_alone else (pod.shape, pod.namespace, pod.owners, pod.labels.get("app"), bool(pod.node))


def _share(resource: str, used: int, room: int) -> list[object] | None:
    return [round(100 * used / room), f"{amount(resource, used)} of {amount(resource, room)}"] if room else None


def _devices(engine: Engine) -> dict[str, str]:
    if not engine.store.all("ResourceSlice"):
        return {}
    from moorage.scheduler.devices.inventory import Inventory

    inventory, table = engine.scheduler.context.shared(Inventory), engine.scheduler.fill()
    inventory.situations(frozenset())
    words = {}
    for name, parts in zip(table.names, inventory.parts, strict=True):
        counts = Counter[str]()
        for part in parts:
            counts["devices"] += len(part.devices)
            counts["in use"] += sum(device.name in inventory.holders(part.pool) for device in part.devices)
            counts["tainted"] += sum(bool(device.taints) for device in part.devices)
        words[name] = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return words


def _view(result: Result, told: Explanation, row_of: dict[str, int]) -> dict[str, Any]:
    """`of` gives each node's place in `verdicts`: its score, or None if it is blocked, and the reasons."""
    verdicts: dict[tuple[int | None, tuple[str, ...]], int] = {(None, tuple(told.causes[:1])): 0}
    of = [0] * len(row_of)
    for group in told.blocked:
        lines = [blocker.text for blocker in group.blockers] + [f"(figures are for {group.nodes[0]})"] * (
            not group.alike
        )
        for name in group.nodes:
            of[row_of[name]] = verdicts.setdefault((None, tuple(lines)), len(verdicts))
    for one in told.scores:
        parts = tuple(f"{plugin} {score}" for plugin, score in one.scores.items() if score)
        of[row_of[one.node]] = verdicts.setdefault((one.total, parts), len(verdicts))
    page = Page(result, brief=True, rest="pick a node to see its own")
    describe(page, told, 4)
    body = blocks([block for section in page.sections for block in section.blocks], whole=True)
    return {"pod": told.pod, "html": body, "verdicts": list(verdicts), "of": of}
