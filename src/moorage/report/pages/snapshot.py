from moorage.answers.snapshot import Snapshot
from moorage.answers.words import counted
from moorage.report.page import Page


def fill(page: Page, snapshot: Snapshot) -> None:
    nodes, pods = (counted(snapshot.objects.get(kind, 0), kind.lower()) for kind in ("Node", "Pod"))
    place = f" in {snapshot.file}" if snapshot.file else ""
    page.verdict = f"Saved {counted(sum(snapshot.objects.values()), 'object')}{place}, with {nodes} and {pods}."
    if not page.brief:
        page.table(["kind", "count"], list(snapshot.objects.items()))
