"""From sources and changes to a cluster in which they have been played. Every question starts here."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from msgspec import Struct
from msgspec.structs import replace

from moorage import manifests
from moorage.answers.doubts import doubt_accounts, doubt_homes, note_doubts
from moorage.answers.result import Finding
from moorage.engine import Engine, Rejected, load
from moorage.manifests.reading import flattened
from moorage.model.assumptions import Assumptions
from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.hooks import is_deployed
from moorage.model.objects import Object
from moorage.model.unseen import storage_stand_ins

if TYPE_CHECKING:
    from moorage.answers.story import Readiness
    from moorage.engine.changes import Change


class Live(Struct, frozen=True):
    """A real cluster as a source. It is only read."""

    kubeconfig: str | PathLike[str] | None = None
    context: str | None = None


class Setting(TypedDict, total=False):
    nodes: str | Sequence[str]  # shapes, such as "3x4cpu,16Gi"
    changes: "Sequence[Change]"
    assumptions: Assumptions | None
    namespace: str  # of manifests that name none
    progress: Callable[[str, int, int], None] | None


class Options(Setting, total=False):
    """What every question takes besides its sources."""

    kubernetes_version: str | None
    feature_gates: Mapping[str, bool] | None


class Played:
    def __init__(self, engine: Engine, objects: Sequence[Object] = ()) -> None:
        self.engine, self.objects = engine, objects
        self.before = 0  # how many steps came before the first change
        self.start = engine.now  # of the first change
        self.marks: list[tuple[int, float, Change]] = []  # each change, with the step and time at which it began
        self.earlier: list[Finding] = []  # what was wrong before it
        self.readiness: Readiness | None = None

    def begin_changes(self) -> None:
        from moorage.answers.findings import findings_of
        from moorage.answers.story import Readiness

        if self.readiness is None:
            engine = self.engine
            self.earlier, self.before, self.start = findings_of(engine), len(engine.steps), engine.now
            self.readiness = Readiness(engine)
            engine.observers.append(self.readiness.observe)

    def mark(self, change: "Change") -> None:
        self.begin_changes()
        self.marks.append((len(self.engine.steps), self.engine.now, change))

    def play(self, changes: "Sequence[Change]") -> None:
        from moorage.engine.changes import Apply, play

        applied = [obj for change in changes if isinstance(change, Apply) for obj in change.objects]
        if problems := manifests.invalidities(applied, self.engine.world.features):
            raise InputError(problems)
        if applied:
            written = {obj.key: obj for obj in self.objects if not _is_stored(obj)}
            changes = [replace(one, earlier=written) if isinstance(one, Apply) else one for one in changes]
        homeless = [obj for one in changes if isinstance(one, Apply) and not one.namespace for obj in one.objects]
        store = self.engine.store
        there = (obj for kind in dict.fromkeys(obj.kind for obj in homeless) for obj in store.all(kind))
        doubt_homes(self.engine, [obj for obj in homeless if store.get(obj.key) is None], there)
        play(self.engine, changes, self.mark)
        doubt_accounts(self.engine, applied, self.objects)
        note_doubts(self.engine, applied)
        for gate, kind in self.engine.world.features.evident(obj.kind for obj in applied).items():
            self.engine.doubts[Doubt(f"the {kind}", f"it does nothing unless the gate {gate} is on from the start")] = (
                None
            )

    def fork(self) -> "Played":
        twin = Played(self.engine.fork(), self.objects)
        twin.before, twin.start, twin.marks, twin.earlier = self.before, self.start, list(self.marks), self.earlier
        if self.readiness is not None:
            twin.readiness = self.readiness.fork(twin.engine)
            twin.engine.observers.append(twin.readiness.observe)
        return twin


@contextmanager
def without_collector() -> Iterator[None]:
    """We make many objects and no cycles, so the cycle collector would only cost time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def read_sources(sources: Any, **options: Unpack[Options]) -> list[Object]:
    given: list[Any] = []
    for source in flattened(sources):
        if isinstance(source, Live):
            from moorage.client import read_cluster

            given += read_cluster(source.kubeconfig, source.context)
        else:
            given.append(source)
    objects = manifests.read(given, options.get("progress"), options.get("namespace", ""))
    objects = [obj for obj in objects if not obj.annotation_data or _is_stored(obj) or is_deployed(obj)]
    for shape in flattened(options.get("nodes", ())):
        taken = [obj.name.removeprefix("node-") for obj in objects if obj.kind == "Node"]
        objects += manifests.node_shape(shape).nodes(
            objects, 1 + max((int(n) for n in taken if n.isdecimal()), default=0)
        )
    return objects


def play_sources(sources: Any, details: bool = False, need_nodes: bool = True, **options: Unpack[Options]) -> Played:
    """`sources` are paths, manifests, parsed objects or `Live`; or else one `Cluster`, which is left as it is."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"unexpected keyword {min(unknown)!r}: the options are {', '.join(sorted(Options.__optional_keys__))}"
        )
    with without_collector():
        if isinstance(getattr(sources, "played", None), Played):
            played: Played = sources.played.fork()
        else:
            objects = read_sources(sources, **options)
            if need_nodes and not any(obj.kind == "Node" for obj in objects) and not _brings_nodes(options):
                fix = "add --nodes 3x4cpu,16Gi, or a file from kubectl get nodes -o json, or --live"
                raise InputError(Problem(problem="the sources hold no Node, so no pod has anywhere to go", fix=fix))
            with working_on(objects):
                played = _loaded(objects, details, options)
    with working_on(played.objects):
        if changes := options.get("changes"):
            played.play(changes)
        elif played.engine.world.assumptions.autoscale:
            from moorage.engine.changes import play_out

            play_out(played.engine)
    return played


@contextmanager
def working_on(objects: Sequence[Object]) -> Iterator[None]:
    """All work on sources goes on inside this: a dump is checked for damage only once something fails."""
    try:
        with without_collector():
            yield
    except manifests.MISREADINGS:
        if problems := manifests.blame(objects):
            raise InputError(problems) from None
        raise


def _loaded(objects: list[Object], details: bool, options: Options) -> Played:
    version, gates = options.get("kubernetes_version"), options.get("feature_gates")
    coming = {obj.kind for change in options.get("changes") or () for obj in getattr(change, "objects", ())}
    whole = objects + storage_stand_ins(objects)
    engine = load(whole, version, gates, assumptions=options.get("assumptions"), details=details, coming=coming)
    _refuse_invalid(engine, objects)
    engine.progress = options.get("progress")
    engine.run()
    engine.scheduler.fill()  # it decodes the last of a dump that any answer reads
    if engine.busy:
        from moorage.engine.changes.playing import doubt_unrest

        doubt_unrest(engine)
    note_doubts(engine, objects)
    if len(written := [obj for obj in objects if not _is_stored(obj)]) < len(objects):
        doubt_accounts(engine, written, objects)
        if not options.get("namespace"):
            doubt_homes(engine, written, filter(_is_stored, objects))
    return Played(engine, objects)


def _refuse_invalid(engine: Engine, objects: list[Object]) -> None:
    """What admission passed is valid. What it never saw, or refused, is judged on its own."""
    passed = {step.action.obj.key for step in engine.steps if not isinstance(step.action, Rejected)}  # type: ignore[union-attr]
    unjudged = [obj for obj in objects if obj.key not in passed and not _is_stored(obj)]
    if problems := manifests.invalidities(unjudged, engine.world.features):
        raise InputError(problems)


def _is_stored(obj: Object) -> bool:
    return obj.created is not None and bool(obj.uid)


def _brings_nodes(options: Options) -> bool:
    return any(
        type(change).__name__ in ("AddNodes", "NodeGroup")
        or any(o.kind == "Node" for o in getattr(change, "objects", ()))
        for change in options.get("changes") or ()
    )
