"""A DaemonSet keeps one pod on each node that suits it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from moorage.controllers import Controller, Effects
from moorage.controllers.workloads.actions import create_pods, delete_pods, field, restate, scaled
from moorage.controllers.workloads.census import Standard
from moorage.controllers.workloads.daemon_set import coverage as node
from moorage.controllers.workloads.daemon_set.coverage import Coverage, Layout, bears_on_daemons
from moorage.controllers.workloads.daemon_set.placement import pinned, with_tolerations
from moorage.controllers.workloads.ownership import count_pods, its_dependants, unless_restated
from moorage.controllers.workloads.revisions import REVISION_LABEL, History, history_of
from moorage.controllers.workloads.templates import labelled, pod_of
from moorage.model.effects import Create
from moorage.model.objects import Key, Object, RawObject
from moorage.store import Change, World

_KIND = "DaemonSet"


def reconcile(world: World, key: Key) -> Effects:
    if (history := (yield from history_of(world, key))) is None:
        return
    owner, spec = history.owner, history.owner.spec
    strategy = spec.get("updateStrategy") or {}
    rolls, limits = strategy.get("type") != "OnDelete", strategy.get("rollingUpdate") or {}
    surges = rolls and scaled(limits.get("maxSurge"), 1, up=True) > 0
    layout = Layout(with_tolerations(spec["template"]["spec"]), history.marks(history.latest), surges)
    coverage = yield from count_pods(
        world, owner, Coverage, Standard(history.selector, spec.get("minReadySeconds") or 0, more=layout)
    )
    coverage.survey(world)
    nodes = coverage.nodes

    for name in list(nodes.each(node.UNTIDY)):
        kept = bool(nodes.state(name) & node.KEPT)
        cause = f"{owner.title} has no more use for it" if kept else f"{name} does not suit {owner.title}"
        yield from delete_pods(owner, coverage.unwanted(name, kept), cause)
    bare = nodes.each(node.WANTED, node.NEW | node.OLD if surges else node.OCCUPIED)
    refusal = yield from create_pods(world, owner, _creations(history, layout, list(bare)))
    coverage.survey(world)
    if rolls and not refusal and nodes.count(node.OLD):
        yield from (_surge if surges else _replace)(world, history, coverage, limits)
        coverage.survey(world)
    yield from restate(owner, _status(owner, coverage))
    if not nodes.count(node.OLD):
        yield from history.trim(world)
    yield from coverage.wake_ups()


def _creations(history: History, layout: Layout, nodes: list[str]) -> Iterator[Create]:
    owner = history.owner
    template = labelled(owner.spec["template"], {REVISION_LABEL: history.mark(history.latest)})
    for name in nodes:
        yield Create(pod_of(owner, template, pinned(layout.spec, name)), f"{owner.name}-", f"{owner.title} on {name}")


def _replace(_: World, history: History, coverage: Coverage, limits: RawObject) -> Effects:
    nodes = coverage.nodes
    allowed = max(scaled(field(limits, "maxUnavailable", 1), nodes.count(node.WANTED), up=True), 1)
    ailing = list(nodes.each(node.OLD, node.OLD_AVAILABLE))
    vacant = nodes.count(node.WANTED, node.NEW | node.OLD) + nodes.count(
        node.OCCUPIED, node.WANTED | node.NEW | node.OLD
    )
    room = allowed - len(ailing) - vacant - nodes.count(node.NEW, node.NEW_AVAILABLE)
    for name in [*ailing, *islice(nodes.each(node.OLD_AVAILABLE), max(room, 0))]:
        yield from delete_pods(history.owner, coverage.outdated(name), f"rolling update of {history.owner.title}")


def _surge(world: World, history: History, coverage: Coverage, limits: RawObject) -> Effects:
    nodes = coverage.nodes
    room = scaled(limits["maxSurge"], nodes.count(node.WANTED), up=True) - nodes.count(node.NEW | node.OLD)
    due = list(nodes.each(node.WANTED | node.OLD, node.OLD_AVAILABLE | node.NEW))
    due += islice(nodes.each(node.WANTED | node.OLD_AVAILABLE, node.NEW), max(room, 0))
    for name in list(nodes.each(node.OLD_AVAILABLE, node.WANTED | node.NEW)):
        yield from delete_pods(history.owner, coverage.outdated(name), f"{name} does not suit {history.owner.title}")
    yield from create_pods(world, history.owner, _creations(history, coverage.layout, due))


def _status(owner: Object, coverage: Coverage) -> RawObject:
    count = coverage.nodes.count
    desired, available = count(node.WANTED), count(node.WANTED | node.FIRST_AVAILABLE)
    return {
        "currentNumberScheduled": count(node.WANTED | node.OCCUPIED),
        "numberMisscheduled": count(node.OCCUPIED, node.WANTED),
        "desiredNumberScheduled": desired,
        "numberReady": count(node.WANTED | node.FIRST_READY),
        "observedGeneration": owner.generation,
        "updatedNumberScheduled": count(node.WANTED | node.FIRST_UPDATED) or None,
        "numberAvailable": available or None,
        "numberUnavailable": desired - available or None,
    }


def _watch_nodes(world: World, changes: list[Change]) -> Iterable[Key]:
    concerned = any(bears_on_daemons(*change) for change in changes)
    return [owner.key for owner in world.store.all(_KIND)] if concerned else ()


CONTROLLER = Controller(
    "daemonset-controller", reconcile, {_KIND: unless_restated, "Pod": its_dependants(_KIND), "Node": _watch_nodes}
)
