from moorage.answers.upgrade import Upgrade
from moorage.answers.upgrade.behaviour import HARMS
from moorage.answers.words import counted, listed
from moorage.report.page import Page


def fill(page: Page, upgrade: Upgrade) -> None:
    changed = {one.workload for step in upgrade.steps for one in step.differences}
    state = {"bad": counted(len(upgrade.failures()), "problem"), "warn": "Cannot tell", "good": "OK"}[page.tone]
    page.verdict = f"{state}: the upgrade to {upgrade.steps[-1].target} affects {counted(len(changed), 'workload')}."
    page.findings(6)
    for number, step in enumerate(upgrade.steps, 1):
        page.section(f"Step {number}: {step.source} to {step.target}, the control plane first, then the nodes")
        rows = [[d.workload, d.what, d.count, "" if d.what in HARMS else d.message] for d in step.differences]
        page.table(["workload", "change", "pods", ""], rows, 6)
        if not rows:
            page.say("Nothing is placed, refused or evicted differently.")
        if step.gates:
            page.say(f"Gates that turn on: {listed(step.gates, 4 if page.brief else len(step.gates))}.", "dim")
    page.section("DRA drivers")
    if upgrade.drivers:
        page.say(f"Check that their makers support each version: {', '.join(upgrade.drivers)}.", "warn")
