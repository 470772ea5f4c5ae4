"""Lose, or drain, each node and each zone in turn, and rank what breaks."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Unpack

from msgspec.structs import replace

from moorage.answers.drill.scenarios import Blow, Range, Scenario
from moorage.answers.drill.workers import in_parallel
from moorage.answers.result import Finding, Result
from moorage.answers.sources import Options, play_sources, working_on
from moorage.answers.words import counted, listed
from moorage.engine import Engine
from moorage.engine.changes import play_out
from moorage.engine.changes.finding import find_nodes
from moorage.model.assumptions import Assumptions
from moorage.model.errors import InputError, Problem
from moorage.model.rules import ZONE

_MOST_SPARE_SEARCHES = 3


class Drill(Result, kw_only=True):
    scenarios: list[Scenario]  # the worst first
    assumptions: Assumptions


def drill(
    sources: Any,
    how: Literal["lose", "drain"] = "lose",
    each: Sequence[str] = ("node", "zone"),
    *,
    only: str = "",
    force: bool = False,
    jobs: int = 1,
    **options: Unpack[Options],
) -> Drill:
    """`each` is node, zone, pool or a label's key. `only` narrows the nodes. With `jobs`, the process forks."""
    if how not in ("lose", "drain"):
        raise InputError(Problem(subject="--how", problem=f'"{how}" is no kind of drill', fix="write lose or drain"))
    played = play_sources(sources, **options)
    engine = played.engine
    with working_on(played.objects):
        play_out(engine)
        blows = list(_blows(engine, how, [each] if isinstance(each, str) else each, only, force))
        stage = Range(engine)
        engine.progress, scenarios = None, list[Scenario]()
        for scenario in in_parallel(stage.play, blows, [len(blow.nodes) for blow in blows], jobs):
            scenarios.append(scenario)
            if progress := options.get("progress"):
                progress("drilling", len(scenarios), len(blows))
        ranked = sorted(zip(scenarios, blows, strict=True), key=lambda pair: pair[0].harm, reverse=True)
        for scenario, blow in [pair for pair in ranked if pair[0].pending][:_MOST_SPARE_SEARCHES]:
            if scenario.spares is None:
                scenario.spares = stage.spares_for(blow, scenario.pending)
    scenarios = [scenario for scenario, _ in ranked]
    engine.doubts.update(dict.fromkeys(doubt for scenario in scenarios for doubt in scenario.doubts))
    findings = [*_merged(scenarios), *(replace(one, known=True) for one in stage.earlier)]
    return Drill.of(engine, findings, scenarios=scenarios, assumptions=engine.world.assumptions)


def _blows(engine: Engine, how: str, each: Sequence[str], only: str, force: bool) -> Iterator[Blow]:
    nodes = find_nodes("--only", engine.store, only) if only else list(engine.store.nodes())
    for unit in sorted(set(each), key=lambda unit: (unit == "node", unit)):
        groups: dict[str, list[str]] = {}
        key = ZONE if unit == "zone" else unit
        for node in nodes:
            value = node.name if unit == "node" else node.pool if unit == "pool" else node.labels.get(key)
            if value and node.ready:
                groups.setdefault(value, []).append(node.name)
        if unit == "zone" and len(groups) < 2 and "node" in each and not only:
            engine.notes["the nodes are not in several zones, so no zone was drilled"] = None
        elif not groups and not (unit == "zone" and "node" in each):
            fix = "write node, zone, pool or the key of a label that Ready nodes have"
            raise InputError(Problem(subject="--each", problem=f'no Ready node is in a "{unit}"', fix=fix))
        else:
            yield from (Blow(how, unit, value, tuple(names), force) for value, names in groups.items())


def _merged(scenarios: list[Scenario]) -> Iterator[Finding]:
    """One finding for each workload and cause, in the words of its worst scenario."""
    alike: dict[str, list[tuple[Scenario, Finding]]] = {}
    for scenario in scenarios:
        for finding in scenario.breaks:
            alike.setdefault(finding.fingerprint, []).append((scenario, finding))
    for cases in alike.values():
        scenario, worst = max(cases, key=lambda case: case[1].count)
        where = f"in {counted(len(cases), 'scenario')}: {listed(one.name for one, _ in cases)}"
        fix = worst.fix
        if scenario.spares and worst.rule in ("pending", "stuck-drain"):
            fix = f"{' '.join(scenario.spares)} clears {scenario.name} (replayed)"
        yield replace(worst, details=(where, *worst.details), fix=fix)
