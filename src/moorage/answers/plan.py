"""Where each pod goes, or why it doesn't."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from msgspec import field

from moorage.answers.doubts import autoscaler_of
from moorage.answers.findings import findings_of, mark_known
from moorage.answers.nodes import NodeUse, node_use
from moorage.answers.outcomes import Outcomes, PodOutcome
from moorage.answers.recorded import recorded_findings
from moorage.answers.result import Finding, Result, Value
from moorage.answers.sources import Played, Setting, play_sources, working_on
from moorage.answers.story import Eviction, Moment, evictions, timeline
from moorage.answers.workloads import Workloads, spec_path, title_of, wanted_by
from moorage.engine import Rejected
from moorage.model.assumptions import Assumptions
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.selectors import parse_selector

if TYPE_CHECKING:
    from moorage.answers.why import Why


ABSURD_MEMORY = 2**16  # bytes


class WorkloadState(Value, kw_only=True):
    """A workload that something happened to, as it ends."""

    name: str
    placed: int
    ready: int
    wanted: int | None = None
    waiting: int = 0
    lowest_ready: int | None = None  # since the first change
    readiness: list[tuple[float, int]] | None = None  # each time at which the ready count moved, with the count


class RuleHits(Value, kw_only=True):
    rule: str
    taint: str
    devices: list[str]


class Plan(Result, kw_only=True):
    pods: list[PodOutcome]
    nodes: list[NodeUse]
    workloads: list[WorkloadState] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    timeline: list[Moment] = field(default_factory=list)
    device_taints: list[RuleHits] = field(default_factory=list)
    assumptions: Assumptions | None = None  # if changes were played

    if TYPE_CHECKING:
        played: Played = field(default=Any)  # type: ignore[assignment]

    def pod(self, name: str) -> PodOutcome:
        """By name, or by namespace/name. Raises KeyError if nothing was decided about it."""
        for entry in self.pods:
            if name in (entry.name, f"{entry.namespace}/{entry.name}"):
                return entry
        raise KeyError(name)

    def why(self, target: str | None = None) -> "Why":
        from moorage.answers.why import explain

        return explain(self.played, target)


def plan(
    sources: Any,
    kubernetes_version: str | None = None,
    feature_gates: Mapping[str, bool] | None = None,
    details: bool = False,
    *,
    selector: str = "",
    **options: Unpack[Setting],
) -> Plan:
    """Play the sources, then the changes. `selector` narrows the report to pods with these labels."""
    played = play_sources(
        sources, details, kubernetes_version=kubernetes_version, feature_gates=feature_gates, **options
    )
    return plan_of(played, details, selector)


def plan_of(played: Played, details: bool = False, selector: str = "") -> Plan:
    engine = played.engine
    with working_on(played.objects):
        outcomes = Outcomes(engine)
        if selector:
            _narrow(outcomes, selector)
        findings = [*findings_of(engine, played.before, outcomes), *_absurdities(played, outcomes)]
        mark_known(findings, played.earlier)
        for finding in recorded_findings(played, "warning"):
            finding.known = bool(played.marks)
            findings.append(finding)
        result = Plan.of(engine, findings, pods=outcomes.entries(details), nodes=node_use(engine))
        result.played, result.workloads = played, list(_states(played, outcomes))
        result.evictions = list(evictions(played))
        if played.marks:
            result.timeline, result.assumptions = timeline(played), engine.world.assumptions
        if engine.store.all("DeviceTaintRule"):
            from moorage.controllers.devices.taints import hits

            result.device_taints = [RuleHits(rule=r, taint=t, devices=d) for r, t, d in hits(engine.world)]
    stuck = any(finding.rule == "pending" for finding in findings)
    if stuck and not engine.world.assumptions.autoscale and (shown := autoscaler_of(engine)):
        result.notes.append(f"{shown} shows an autoscaler, which might rescue Pending pods: add --autoscale to play it")
    return result


def _narrow(outcomes: Outcomes, text: str) -> None:
    try:
        selector = parse_selector(text)
    except ValueError as error:
        raise InputError(Problem(subject="--selector", problem=str(error), fix="write it as app=web")) from None
    outcomes.last = {
        key: action
        for key, action in outcomes.last.items()
        if selector.matches((action.obj if isinstance(action, Rejected) else action.pod).labels)
    }


def _absurdities(played: Played, outcomes: Outcomes) -> Iterator[Finding]:
    """Legal, but surely a slip: `m` is a thousandth of a byte, and a bare number is bytes."""
    store = played.engine.store
    pods = {action.pod.shape: action.pod for action in outcomes.last.values() if not isinstance(action, Rejected)}
    for shape, pod in pods.items():
        if 0 < (memory := shape.demand.requests.get("memory", 0)) < ABSURD_MEMORY:
            key = Workloads(store)(pod)
            message, fix = f"it requests {memory:,} bytes of memory", "write the unit Mi or Gi"
            finding = Finding(rule="absurd-memory", level="warning", subject=title_of(key), message=message, fix=fix)
            yield finding.at(store.get(key), f"{spec_path(key[0])}.containers[0].resources.requests.memory")


def _states(played: Played, outcomes: Outcomes) -> Iterator[WorkloadState]:
    store, readiness = played.engine.store, played.readiness
    workload_of = Workloads(store)
    decided = (action.obj if isinstance(action, Rejected) else action.pod for action in outcomes.last.values())
    keys = dict.fromkeys(
        [workload_of(pod) for pod in decided if pod.owners] + list(readiness.series if readiness else ())
    )
    pods: dict[Key, list[Pod]] = workload_of.pods() if keys else {}
    for key in keys:
        if key[0] == "Pod":
            continue
        active = [pod for pod in pods.get(key, ()) if pod.active]
        placed, ready = sum(bool(pod.node) for pod in active), sum(pod.ready for pod in active)
        state = WorkloadState(name=title_of(key), placed=placed, ready=ready, waiting=len(active) - placed)
        state.wanted = wanted_by(store.get(key))
        if readiness is not None:
            points = [(round(time - played.start, 1), count) for time, count in readiness.series.get(key, ())]
            state.lowest_ready, state.readiness = readiness.lowest(key), [(0, readiness.first[key]), *points]
        yield state
