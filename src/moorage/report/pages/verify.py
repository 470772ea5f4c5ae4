from collections import Counter

from moorage.answers.verify import Verify
from moorage.answers.words import counted
from moorage.report.page import Page


def fill(page: Page, verify: Verify) -> None:
    counts = Counter(one.verdict for one in verify.pods)
    agreed = counts["same"] + counts["reworded"]
    pods = counted(len(verify.pods), "Pending pod")
    page.verdict = f"Of {pods}, the verdict is the same for {agreed:,}, and the message for {counts['same']:,}."
    page.findings(5)
    page.section("Pods")
    page.table(["name", "comparison"], [[f"{one.namespace}/{one.name}", one.verdict] for one in verify.pods], 8)
