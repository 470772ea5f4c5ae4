"""A page for a terminal, as Markdown and as CSV. Users' text stays text in each."""

import re
import textwrap
from collections.abc import Iterator

from moorage.report.page import Item, Page, Table, Tone, findings_sheet

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$!&#]|(?<=\w):(?=//)|(?<=www)\.")
_COLOURS = {"good": "32", "bad": "31", "warn": "33", "dim": "2", "": ""}


def inert(text: object) -> str:
    """With control characters spelled out, so that a terminal cannot obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def plain(page: Page, colour: bool, width: int) -> str:
    def paint(text: str, tone: Tone, bold: bool = False) -> str:
        codes = ";".join(filter(None, ["1" * bold, _COLOURS[tone]]))
        return f"\x1b[{codes}m{text}\x1b[0m" if colour and codes else text

    def wrapped(text: str, indent: str) -> list[str]:
        return textwrap.wrap(
            inert(text), width, initial_indent=indent, subsequent_indent=f"{indent}  ", break_long_words=False,
            break_on_hyphens=False,
        )  # fmt: skip

    lines = [
        f"{paint(inert(page.verdict), page.tone, True)}  {paint(f'Kubernetes {page.result.kubernetes_version}', 'dim')}"
    ]
    for section in page.sections:
        lines += ["", paint(inert(section.title), "", True)] if section.title else [""]
        for block in section.blocks:
            if isinstance(block, Table):
                head, *rows = _aligned(block)
                lines += [paint(head, "dim"), *rows]
                continue
            if block.tag:
                lines.append(f"  {paint(inert(block.tag), block.tone, True)}  {inert(block.text)}")
            else:
                lines += [paint(line, block.tone) for line in wrapped(block.text, "  ")]
            lines += [part for line in block.lines for part in wrapped(line, "    ")]
            lines += [f"      {inert(line)}" for line in block.code]
    return "\n".join(lines) + "\n"


def _aligned(table: Table) -> list[str]:
    rows = [[column.upper() for column in table.columns], *([inert(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def _escaped(text: object) -> str:
    # A word joiner after @ keeps a pull request's comment from calling anyone.
    return _MARKUP.sub(r"\\\g<0>", inert(text)).replace("@", "@\u2060")


def markdown(page: Page) -> str:
    lines = [f"### moorage {page.title}: {_escaped(page.verdict)}", "", f"Kubernetes {page.result.kubernetes_version}"]
    for section in page.sections:
        lines += ["", f"#### {_escaped(section.title)}", ""] if section.title else [""]
        for block in section.blocks:
            lines += _markdown_table(block) if isinstance(block, Table) else _markdown_item(block)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def _markdown_table(table: Table) -> Iterator[str]:
    yield ""
    for row in ([*map(_escaped, table.columns)], ["---"] * len(table.columns), *(map(_escaped, r) for r in table.rows)):
        yield f"| {' | '.join(row)} |"
    yield ""


def _markdown_item(item: Item) -> Iterator[str]:
    yield f"- **{_escaped(item.tag)}** {_escaped(item.text)}" if item.tag else f"- {_escaped(item.text)}"
    yield from (f"  - {_escaped(line)}" for line in item.lines)
    if item.code:
        fence = "`" * max([3, *(len(run) + 1 for line in item.code for run in re.findall("`+", line))])
        yield from (f"  {line}" for line in (fence, *map(inert, item.code), fence))


def csv(page: Page) -> str:
    """The page's sheet; or else its tables, with an empty line between them; or else the findings."""
    import csv
    import io

    def cell(value: object) -> object:
        formula = isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@")
        return f"'{inert(value)}" if formula else "" if value is None else inert(value)

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    tables = [block for section in page.sections for block in section.blocks if isinstance(block, Table)]
    for table in [page.sheet] if page.sheet else tables or [findings_sheet(page.result)]:
        writer.writerows([[]] * bool(out.tell()) + [list(map(cell, row)) for row in (table.columns, *table.rows)])
    return out.getvalue()
