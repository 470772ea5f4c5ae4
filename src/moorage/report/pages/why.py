"""An explanation: the cause, the blockers by node, and the fixes."""

from moorage.answers.why.values import Explanation, Fix, Why
from moorage.answers.words import counted, listed
from moorage.report.page import Page

_STATES = {
    "pending": "is Pending",
    "rejected": "is refused at admission",
    "error": "fails to schedule",
    "stuck-in-cluster": "is stuck in the cluster",
    "stuck-drain": "cannot be drained",
    "stuck-rollout": "cannot finish its rollout",
}


def _headline(told: Explanation) -> str:
    if told.node:
        who = (
            told.subject if told.subject.startswith("Pod ") else f"{told.subject}: its pod {told.pod.partition('/')[2]}"
        )
        return f"{who} {'would go to' if told.simulated else 'is on'} {told.node}"
    state = _STATES.get(told.outcome, f"is {told.outcome}")
    return f"{told.subject}{f', {told.count:,} pods,' if told.count > 1 else ''} {state}"


def fill(page: Page, why: Why) -> None:
    single = len(why.explanations) == 1
    page.verdict = f"{counted(len(why.explanations), 'thing')} stuck." if why.explanations else "Nothing is stuck."
    if single or sum(not told.node for told in why.explanations) == 1:
        page.verdict = f"{_headline(why.explanations[0])}."
    for told in page.each(why.explanations, 5):
        page.section("" if single or page.verdict.startswith(_headline(told)) else _headline(told))
        describe(page, told, 5 if single else 2)
    page.section("Also")
    for finding in page.each([one for one in why.findings if one.level == "warning"], 3):
        page.say(f"{finding.subject}: {finding.message}", "warn", finding.rule)


def describe(page: Page, told: Explanation, most: int) -> None:
    if told.message:
        page.say(told.message, "dim")
    if told.recorded:
        same = told.recorded == told.message
        page.say(
            "That is what the cluster recorded." if same else f"The cluster recorded: {told.recorded}",
            "dim" if same else "warn",
        )
    for cause in told.causes:
        page.say(cause, "warn", "cause")
    if told.requests and any(one.plugin == "NodeResourcesFit" for group in told.blocked for one in group.blockers):
        page.say("; ".join(told.requests), "", "needs")
    plugins = [
        name for name in (told.scores[0].scores if told.scores else ()) if any(s.scores[name] for s in told.scores)
    ]
    if len(told.scores) > 1:
        page.table(
            ["node", "total", *plugins],
            [[s.node, s.total, *map(s.scores.get, plugins)] for s in told.scores[:100]],
            most,
        )
    for group in page.each(told.blocked, most):
        texts = [blocker.text for blocker in group.blockers]
        nodes = (
            listed(group.nodes)
            if group.alike
            else f"{group.nodes[0]}, and for such reasons {len(group.nodes) - 1:,} more"
        )
        page.say(nodes, "bad", "blocked", texts)
    for fix in told.fixes:
        _fix(page, fix)
    if told.searched and not told.fixes:
        page.say("No fix that was tried worked.", "dim")


def _fix(page: Page, fix: Fix) -> None:
    commands = fix.commands[:3] if page.brief else fix.commands
    commands += [f"# and {len(fix.commands) - 3:,} more"] * (len(commands) < len(fix.commands))
    places = dict.fromkeys(f"{edit.file}:{edit.line}" for edit in fix.edits if edit.file and edit.line)
    where = f"  ({listed(places, 2)})" if places else ""
    effects = f"; {listed(fix.side_effects)}" if fix.side_effects else ""
    page.say(
        fix.summary + where,
        "good",
        "fix",
        [f"replayed: {fix.result}{effects}"],
        commands,
    )
