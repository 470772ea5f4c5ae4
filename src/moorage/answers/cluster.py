"""A cluster to change step by step, to fork and to inspect."""

from typing import TYPE_CHECKING, Any, Self, Unpack

from moorage.answers import flags
from moorage.answers.plan import Plan, plan_of
from moorage.answers.sources import Options, Played, play_sources, working_on
from moorage.engine import Engine, changes
from moorage.engine.changes.finding import find_object
from moorage.model.kinds import named
from moorage.model.objects import RawObject

if TYPE_CHECKING:
    from moorage.answers.why import Why


class Cluster:
    """Each verb plays its change to the end and returns the cluster. Any question takes a Cluster as its source."""

    def __init__(self, sources: Any = (), **options: Unpack[Options]) -> None:
        self.played = play_sources(sources, need_nodes=False, **options)

    @classmethod
    def around(cls, engine: Engine) -> Self:
        return cls._of(Played(engine))

    @classmethod
    def _of(cls, played: Played) -> Self:
        cluster = cls.__new__(cls)
        cluster.played = played
        return cluster

    @property
    def engine(self) -> Engine:
        return self.played.engine

    def fork(self) -> Self:
        """An independent copy, which shares all objects."""
        return self._of(self.played.fork())

    # Changes

    def play(self, *wanted: changes.Change) -> Self:
        with working_on(self.played.objects):
            self.played.play(wanted)
        return self

    def begin(self, change: changes.Change) -> Self:
        """Do only what takes no time. `step` and `wait` go on from there."""
        self.played.mark(change)
        change.begin(self.engine)
        self.engine.settle()
        return self

    def step(self) -> bool:
        """Jump to the next thing that happens. False if nothing will."""
        return self.engine.busy and self.engine.step()

    def apply(self, *sources: Any) -> Self:
        return self.play(flags.applying(*sources))

    def delete(self, target: str) -> Self:
        return self.play(changes.Delete(target))

    def scale(self, target: str, replicas: int) -> Self:
        return self.play(changes.Scale(target, replicas))

    def taint(self, nodes: str, taint: str) -> Self:
        return self.play(changes.Taint(nodes, taint))

    def label(self, nodes: str, label: str) -> Self:
        return self.play(changes.Label(nodes, label))

    def cordon(self, nodes: str) -> Self:
        return self.play(changes.Cordon(nodes))

    def uncordon(self, nodes: str) -> Self:
        return self.play(changes.Uncordon(nodes))

    def drain(self, nodes: str, force: bool = False, at_a_time: int = 1, surge: int | None = None) -> Self:
        return self.play(changes.Drain(nodes, force, at_a_time, surge))

    def fail(self, nodes: str) -> Self:
        return self.play(changes.Fail(nodes))

    def restore(self, nodes: str) -> Self:
        return self.play(changes.Restore(nodes))

    def add_nodes(self, shape: str) -> Self:
        return self.play(flags.adding_nodes(shape))

    def wait(self, duration: str | float) -> Self:
        return self.play(changes.Wait.parse(duration) if isinstance(duration, str) else changes.Wait(duration))

    # Looking

    @property
    def elapsed(self) -> float:
        """Seconds since the first change."""
        return self.engine.now - self.played.start if self.played.marks else 0.0

    def get(self, target: str) -> RawObject:
        """KIND/NAME or KIND/NAMESPACE/NAME, as `kubectl get -o json` would show it."""
        return find_object(target, self.engine.store, target).copy()

    def objects(self, kind: str) -> list[RawObject]:
        known = named(kind)
        return [obj.copy() for obj in self.engine.store.all(known.name if known else kind)]

    def placements(self) -> dict[str, str | None]:
        """Each active pod's node, by namespace/name."""
        return {pod.path: pod.node or None for pod in self.engine.store.pods() if pod.active}

    def plan(self) -> Plan:
        return plan_of(self.played)

    def why(self, target: str | None = None) -> "Why":
        from moorage.answers.why import explain

        return explain(self.played, target)
