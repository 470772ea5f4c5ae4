"""One scenario, played to its end in a trial of the engine."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from moorage.answers.drill.spares import fewest, might_help, models_for
from moorage.answers.findings import findings_of, mark_known
from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Finding, Level, Value
from moorage.answers.story import Readiness
from moorage.answers.workloads import title_of
from moorage.engine import Engine, Step
from moorage.engine.changes import Change, Drain, Fail, play_out
from moorage.model.effects import Bind, Delete, Evict, Unplaced
from moorage.model.errors import Doubt
from moorage.model.objects import Key


class Blow(Struct, frozen=True):
    how: str
    unit: str
    value: str
    nodes: tuple[str, ...]
    force: bool

    @property
    def change(self) -> Change:
        nodes = ",".join(self.nodes)
        return Fail(nodes) if self.how == "lose" else Drain(nodes, self.force)


class Dip(Value, kw_only=True):
    """A workload that had fewer ready pods, for a while or for good."""

    workload: str
    before: int
    lowest: int
    after: int


class Scenario(Value, kw_only=True):
    name: str  # "lose zone b"
    nodes: int
    moved: int  # pods that found another node
    pending: int  # pods that found none
    seconds: float  # until the last pod was evicted, placed, left Pending or became ready
    breaks: list[Finding]
    dips: list[Dip]
    doubts: tuple[Doubt, ...] = ()
    spares: tuple[str, ...] | None = None  # flags that add enough nodes; empty if more nodes did not help

    @property
    def harm(self) -> tuple[int, int, int]:
        """Workloads that end with no ready pod, then pods that stay broken, then warnings."""
        errors = [one for one in self.breaks if one.level == "error"]
        down = sum(not dip.after for dip in self.dips) if errors else 0
        return down, sum(one.count for one in errors), len(self.breaks) - len(errors)


def _moves_a_pod(step: Step) -> bool:
    if isinstance(step.action, Delete):
        return step.action.obj.kind == "Pod" and bool(step.action.cause)
    return isinstance(step.action, Bind | Evict | Unplaced)


class Range:
    """A settled cluster, on which each blow starts from the same state."""

    def __init__(self, engine: Engine) -> None:
        self.engine, outcomes = engine, Outcomes(engine)
        self.earlier = findings_of(engine, outcomes=outcomes)
        self._refused = [one for one in self.earlier if one.rule not in ("pending", "preemption", "lost", "data-lost")]
        self._waiting = set(engine.scheduler.queue.pods)
        self._ready = Readiness(engine).first
        engine.scheduler.fill()

    def play(self, blow: Blow, preparations: Sequence[Change] = ()) -> Scenario:
        engine, known_doubts = self.engine, len(self.engine.doubts)
        with engine.trial():
            for change in preparations:
                change.begin(engine)
            if preparations:
                play_out(engine)
            since, start, readiness = len(engine.steps), engine.now, Readiness(engine, self._ready)
            engine.observers.append(readiness.observe)
            blow.change.play(engine)
            outcomes = Outcomes(engine, since)
            outcomes.last = {key: action for key, action in outcomes.last.items() if key not in self._waiting}
            series = {key: points for key, points in readiness.series.items() if key[0] not in ("DaemonSet", "Pod")}
            dips = [
                Dip(workload=title_of(key), before=self._ready[key], lowest=readiness.lowest(key), after=points[-1][1])
                for key, points in series.items()
                if readiness.lowest(key) < self._ready[key]
            ]
            found = findings_of(engine, since, outcomes)
            mark_known([one for one in found if one.rule != "short"], self._refused)
            short = {dip.workload for dip in dips if dip.after < dip.before}
            breaks = [one for one in found if not one.known and (one.rule != "short" or one.subject in short)]
            times = [points[-1][0] for points in series.values()]
            times += [step.time for step in engine.steps[since:] if _moves_a_pod(step)]
            scenario = Scenario(
                name=f"{blow.how} {blow.unit} {blow.value}",
                nodes=len(blow.nodes),
                moved=sum(type(action) is Bind for action in outcomes.last.values()),
                pending=sum(one.count for one in breaks if one.rule == "pending"),
                seconds=round(max(times, default=start) - start, 1),
                breaks=[*breaks, *self._outages(series, {one.subject for one in breaks if one.level == "error"})],
                dips=dips,
                doubts=tuple(engine.doubts)[known_doubts:],
            )
            if scenario.pending and blow.unit == "zone" and not preparations:
                stuck = {one.pod.shape: one.pod for one in outcomes.waiting() if isinstance(one, Unplaced)}
                scenario.spares = None if might_help(engine, self._models(blow), stuck.values()) else ()
            return scenario

    def spares_for(self, blow: Blow, pending: int) -> tuple[str, ...]:
        return fewest(self._models(blow), pending, lambda added: not self.play(blow, added).pending)

    def _models(self, blow: Blow) -> list[str]:
        return models_for(self.engine.store, blow.nodes, blow.unit == "zone")

    def _outages(self, series: dict[Key, list[tuple[float, int]]], told: set[str]) -> Iterator[Finding]:
        for key, points in series.items():
            gone = next((time for time, count in points if not count), None)
            if gone is None or key[0] in ("Job", "CronJob") or title_of(key) in told:
                continue
            back = next((time for time, count in points if count and time >= gone), None)
            message = f"no pod of it is ready {'in the end' if back is None else f'for {back - gone:.0f}s'}"
            fix = (
                "run 2 or more replicas" if self._ready[key] < 2 else "spread its pods, and give it a disruption budget"
            )
            level: Level = "error" if back is None else "warning"
            yield Finding(rule="outage", level=level, subject=title_of(key), message=message, fix=fix)
