from moorage.answers.taints import Taints
from moorage.answers.words import counted, listed
from moorage.report.page import Page


def fill(page: Page, taints: Taints) -> None:
    def names(titles: list[str]) -> str:
        return listed((title.rpartition(" ")[2] for title in titles), 2 if page.brief else len(titles))

    page.verdict = f"{counted(len(taints.taints), 'taint')}, {counted(len(taints.findings), 'finding')}."
    for on in ("nodes", "devices"):
        page.section(f"On {on}")
        rows = []
        for use in (use for use in taints.taints if use.on == on):
            relying = set(use.relied_on_by)
            others = [title for title in use.tolerated_by if title not in relying]
            rows.append([use.taint, *map(names, (use.carriers, use.relied_on_by, others, use.in_spite_of))])
        page.table(["taint", on, "relied on by", "also tolerated by", "used in spite of it by"], rows)
    page.findings()
