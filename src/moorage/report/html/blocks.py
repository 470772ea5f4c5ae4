"""A page's sections as HTML, and the charts of ready pods."""

from collections.abc import Iterable
from html import escape

from moorage.answers.plan import Plan, WorkloadState
from moorage.report.page import Item, Section, Table, clock
from moorage.report.text import inert

_OPEN, _MOST = 4, 2000  # blocks or rows: shown at once, and at all
_OPEN_ROWS, _MOST_CHARTS = 16, 24
_WIDTH, _HEIGHT = 300, 48


def _text(value: object) -> str:
    return escape(inert(value))


def sections(given: Iterable[Section]) -> str:
    return "".join(
        f"<section>{f'<h2>{_text(s.title)}</h2>' * bool(s.title)}{blocks(s.blocks, not s.title)}</section>"
        for s in given
    )


def _folded(first: str, rest: str, total: int, shown: int) -> str:
    if not rest:
        return first
    cut = f"<p class=dim>The last {total - _MOST:,} are only in the JSON.</p>" * (total > _MOST)
    return f"{first}<details><summary>{total - shown:,} more</summary>{rest}{cut}</details>"


def blocks(given: list[Item | Table], whole: bool = False) -> str:
    parts = [_table(block) if isinstance(block, Table) else _item(block) for block in given[:_MOST]]
    shown = len(parts) if whole or len(parts) <= 2 * _OPEN else _OPEN
    return _folded("".join(parts[:shown]), "".join(parts[shown:]), len(given), shown)


def _item(item: Item) -> str:
    tag = f"<b class=tag>{_text(item.tag)}</b> " if item.tag else ""
    lines = "".join(f"<p class=line>{_text(line)}</p>" for line in item.lines)
    code = f"<pre tabindex=0>{chr(10).join(map(_text, item.code))}</pre>" if item.code else ""
    return f'<div class="item {item.tone}{" plain" * (not item.tag)}"><p>{tag}{_text(item.text)}</p>{lines}{code}</div>'


def _table(table: Table) -> str:
    def drawn(start: int, end: int) -> str:
        rows = "".join(f"<tr>{''.join(f'<td>{_text(cell)}' for cell in row)}" for row in table.rows[start:end])
        head = "".join(f"<th scope=col>{_text(column)}" for column in table.columns)
        return rows and f"<div class=scroll><table><thead><tr>{head}<tbody>{rows}</table></div>"

    return _folded(drawn(0, _OPEN_ROWS), drawn(_OPEN_ROWS, _MOST), len(table.rows), _OPEN_ROWS)


def charts(plan: Plan) -> str:
    moving = [one for one in plan.workloads if one.readiness and len(one.readiness) > 1]
    moving.sort(key=lambda one: (one.lowest_ready or 0) / (one.wanted or 1))
    end = max((time for one in moving for time, _ in one.readiness or ()), default=0) * 1.1 or 1
    drawn = "".join(_chart(one, end) for one in moving[:_MOST_CHARTS])
    return drawn and f"<section><h2>Ready pods over time</h2><div class=charts>{drawn}</div></section>"


def _chart(workload: WorkloadState, end: float) -> str:
    points = workload.readiness or []
    top = max(workload.wanted or 1, *(count for _, count in points))
    steps = "".join(f"H{time / end * _WIDTH:.1f}V{(1 - count / top) * _HEIGHT:.1f}" for time, count in points)
    words = f"{points[0][1]} → lowest {workload.lowest_ready} → {workload.ready}"
    return (
        f"<figure><figcaption>{_text(workload.name)}<span>{words}</span></figcaption>"
        f'<svg viewBox="0 -2 {_WIDTH} {_HEIGHT + 4}" role="img" aria-label="{words}">'
        f'<path d="M0 {_HEIGHT}{steps}H{_WIDTH}V{_HEIGHT}Z"/></svg>'
        f"<p class=axis><span>0:00</span><span>{clock(end)}</span></p></figure>"
    )
