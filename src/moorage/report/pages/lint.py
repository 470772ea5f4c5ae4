from collections import Counter

from moorage.answers.lint import Lint
from moorage.answers.words import counted
from moorage.report.page import Page, findings_sheet


def fill(page: Page, lint: Lint) -> None:
    levels = Counter(finding.level for finding in lint.findings if not finding.known)
    found = ", ".join(counted(count, level) for level, count in levels.items()) or "No findings"
    page.verdict = f"{found} in {counted(lint.workloads, 'workload')}"
    page.verdict += f"; {len(lint.waived):,} waived." if lint.waived else "."
    page.sheet = findings_sheet(lint)
    page.findings()
    if not page.brief:
        page.section("Waived")
        page.table(["rule", "subject", "message"], [[one.rule, one.subject, one.message] for one in lint.waived])
