"""A drill: the scenarios that do harm, the worst first, then each cause once."""

from moorage.answers.drill import Drill
from moorage.answers.drill.scenarios import Dip, Scenario
from moorage.answers.words import counted, listed
from moorage.report.page import Page, Table, clock


def fill(page: Page, drill: Drill) -> None:
    broken = sum(any(one.level == "error" for one in scenario.breaks) for scenario in drill.scenarios)
    total = counted(len(drill.scenarios), "scenario")
    if broken:
        page.verdict = f"{broken:,} of {total} {'breaks' if broken == 1 else 'break'} something."
    else:
        page.verdict = f"{'Cannot tell' if drill.doubts else 'OK'}: the cluster recovers in all of {total}."
    page.sheet = _sheet(drill.scenarios)
    page.section("Scenarios, the worst first")
    rows = [
        [one.name, one.moved, one.pending or "", clock(one.seconds), _breaks(one, 2 if page.brief else 20)]
        for one in drill.scenarios
    ]
    page.table(["scenario", "moved", "pending", "settles in", "what breaks"], rows, 8)
    for scenario in drill.scenarios:
        if scenario.spares == ():
            page.say(f"{scenario.name}: more nodes like these did not place the Pending pods.", "dim")
    page.findings(6)
    lowest: dict[str, tuple[Dip, str]] = {}
    for scenario in drill.scenarios:
        for dip in scenario.dips:
            if dip.workload not in lowest or dip.lowest < lowest[dip.workload][0].lowest:
                lowest[dip.workload] = dip, scenario.name
    worst = sorted(lowest.values(), key=lambda pair: pair[0].lowest / pair[0].before)
    page.section("Fewest ready pods")
    page.table(["workload", "ready", "in"], [[d.workload, f"{d.lowest}/{d.before}", name] for d, name in worst], 5)
    if worst:
        page.say(f"Assumed: a pod is ready {drill.assumptions.ready_after:g}s after binding.", "dim")


def _sheet(scenarios: list[Scenario]) -> Table:
    columns = "scenario nodes moved pending settles_in_seconds workloads_down broken_pods warnings what_breaks"
    rows = [
        [one.name, one.nodes, one.moved, one.pending, one.seconds, *one.harm, _breaks(one, len(one.breaks))]
        for one in scenarios
    ]
    return Table(columns.split(), rows)


def _breaks(scenario: Scenario, most: int) -> str:
    ordered = sorted(scenario.breaks, key=lambda one: one.level != "error")
    return listed((f"{one.subject.partition(' ')[2]} ({one.rule})" for one in ordered), most)
