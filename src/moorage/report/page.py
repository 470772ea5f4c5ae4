"""What a result says, apart from how it is drawn. All strings are plain text: each renderer escapes them."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct

from moorage.answers.result import CANNOT_TELL, FAILED, Finding, Result

T = TypeVar("T")
Tone: TypeAlias = Literal["", "good", "bad", "warn", "dim"]
_TONES: dict[str, Tone] = {"error": "bad", "warning": "warn", "note": "dim"}
_LIKE_SUBJECTS = 3


class Item(Struct):
    """A line that stands out, with lines below it."""

    text: str
    tone: Tone = ""
    tag: str = ""  # a word before it, so that no meaning rests on colour
    lines: Sequence[str] = ()
    code: Sequence[str] = ()  # to copy and paste, so never wrapped


class Table(Struct):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


class Section(Struct):
    title: str
    blocks: list[Item | Table]


class Page:
    def __init__(self, result: Result, brief: bool, rest: str = "-o wide shows all") -> None:
        self.result, self.brief, self._rest = result, brief, rest
        self.title = type(result).__name__.lower()
        self.verdict = ""
        status = result.exit_status
        self.tone: Tone = "bad" if status == FAILED else "warn" if status == CANNOT_TELL else "good"
        self.sections: list[Section] = []
        self.sheet: Table | None = None  # plain numbers, which CSV gives in place of the tables

    def section(self, title: str) -> None:
        """One that stays empty is not shown."""
        self.sections.append(Section(title, []))

    def say(
        self, text: str, tone: Tone = "", tag: str = "", lines: Sequence[str] = (), code: Sequence[str] = ()
    ) -> None:
        self._add(Item(text, tone, tag, lines, code))

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[object]], most: int = 12) -> None:
        """Columns that are empty throughout are left out."""
        if rows:
            shown = rows[:most] if self.brief else rows
            kept = [n for n in range(len(columns)) if any(row[n] not in ("", None) for row in shown)]
            cells = [["" if row[n] is None else row[n] for n in kept] for row in shown]
            self._add(Table([columns[n] for n in kept], cells))
            self._more(len(rows) - len(shown))

    def each(self, items: Sequence[T], most: int) -> Iterable[T]:
        """The first few if the page is brief, followed by a line on how many more there are."""
        yield from items[:most] if self.brief else items
        self._more(len(items) - most if self.brief else 0)

    def findings(self, most: int = 10) -> None:
        """The result's findings: new ones first, then those that were known."""
        for title, known in (("Problems", False), ("Already there (these don't fail the run)", True)):
            self.section(title)
            alike: dict[tuple[object, ...], list[Finding]] = {}
            for finding in self.result.findings:
                if finding.known == known:
                    words = (
                        finding.rule,
                        finding.message,
                        finding.fix,
                        finding.details,
                        self.brief or finding.subject.startswith("Pod ") or finding.subject,
                    )
                    alike.setdefault(words, []).append(finding)
            for group in self.each(list(alike.values()), 3 if known else most):
                self._finding(group)

    def _finding(self, group: list[Finding]) -> None:
        first = group[0]
        subject = ", ".join(one.subject for one in group[:_LIKE_SUBJECTS])
        subject += f" and {len(group) - _LIKE_SUBJECTS:,} more" if len(group) > _LIKE_SUBJECTS else ""
        pods = sum(one.count for one in group)
        subject += f", {pods:,} pods" if pods > len(group) else ""
        place = f"  ({first.file}{f':{first.line}' if first.line else ''})" if first.file else ""
        details = list(first.details[:3] if self.brief else first.details)
        details += [f"and {len(first.details) - len(details):,} more"] * (len(details) < len(first.details))
        lines = [first.message, *details, *([f"fix: {first.fix}"] if first.fix else [])]
        self.say(subject + place, "dim" if first.known else _TONES[first.level], first.rule.rpartition("/")[2], lines)

    def close(self) -> None:
        self.section("Cannot tell")
        for doubt in self.each(self.result.doubts, 8):
            self.say(f"{doubt.subject}: {doubt.message}", "warn")
        self.section("Notes")
        for note in self.each(self.result.notes, 6):
            self.say(note, "dim")
        self.sections = [section for section in self.sections if section.blocks]

    def _more(self, number: int) -> None:
        if number > 0:
            self.say(f"and {number:,} more: {self._rest}", "dim")

    def _add(self, block: Item | Table) -> None:
        if not self.sections:
            self.section("")
        self.sections[-1].blocks.append(block)


def amount(resource: str, units: float) -> str:
    """Rounded for the eye."""
    if resource == "cpu":
        return f"{units / 1000:,.2f}".rstrip("0").rstrip(".")
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, size in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)):
            if units >= size:
                return f"{units / size:,.1f}".removesuffix(".0") + suffix
    return f"{units:,.0f}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def findings_sheet(result: Result) -> Table:
    columns = ("rule", "level", "subject", "count", "message", "fix", "file", "line", "known")
    return Table(columns, [[getattr(finding, name) for name in columns] for finding in result.findings])
