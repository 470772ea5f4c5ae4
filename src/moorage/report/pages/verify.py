from collections import Counter

from moorage.answers.verify import Verify
from moorage.answers.words import counted
from moorage.report.page import Page


def fill(page: Page, verify: Verify) -> None:
    counts = Counter(one.verdict for one in verify.pods)
    agreed = counts["same"] + counts["reworded"]
    page.verdict = f"Of {counted(len(verify.pods), 'Pending pod')}, {agreed:,} get the same verdict"
    page.verdict += f" and {counts['same']:,} the same message."
    page.findings(5)
    page.section("Pods")
    page.table(["name", "comparison"], [[f"{one.namespace}/{one.name}", one.verdict] for one in verify.pods], 8)
