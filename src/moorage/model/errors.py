"""Errors as data: the CLI prints them, the Python API raises them, the sandbox sends them as a Status."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

if TYPE_CHECKING:
    from moorage.model.objects import Object


class Document(Protocol):
    """A file that can tell on which line a field of one of its objects stands."""

    @property
    def name(self) -> str: ...

    def line(self, index: int, path: str) -> int | None:
        """The line of `path` (`spec.containers[0].image`, or "" for the object), else of its nearest parent."""


class Origin(Struct, frozen=True, gc=False):
    """Where an object was written. Lines are looked up only when someone needs one."""

    document: Document
    index: int

    @property
    def file(self) -> str:
        return self.document.name

    def line(self, path: str = "") -> int | None:
        return self.document.line(self.index, path)

    def place(self, path: str = "") -> str:
        line = self.line(path)
        return f"{self.file}:{line}" if line else self.file


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing wrong with the input."""

    problem: str
    fix: str = ""
    file: str = ""
    line: int | None = None
    subject: str = ""  # "Deployment shop/web"
    field: str = ""

    @classmethod
    def at(cls, origin: Origin | None, subject: str, problem: str, fix: str = "", field: str = "") -> "Problem":
        file, line = (origin.file, origin.line(field)) if origin else ("", None)
        return cls(problem=problem, fix=fix, file=file, line=line, subject=subject, field=field)

    @classmethod
    def about(cls, obj: "Object", problem: str, fix: str = "", field: str = "") -> "Problem":
        return cls.at(obj.origin, obj.title.strip(". "), problem, fix, field)

    def lines(self) -> list[str]:
        place = f"{self.file}:{self.line}" if self.line else self.file
        heading = ": ".join(part for part in (place, self.subject, self.field) if part)
        return [line for line in (heading, self.problem, self.fix and f"fix: {self.fix}") if line]

    def __str__(self) -> str:
        return "\n  ".join(self.lines())


class InputError(Exception):
    """The sources or the options are wrong. `problems` holds every fault that was found."""

    def __init__(self, problems: Problem | Iterable[Problem]) -> None:
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class FieldError(Struct, frozen=True):
    """The API server's complaint about one field, with our advice."""

    path: str
    message: str  # upstream's text after the path: 'Invalid value: "2": must be ...'
    fix: str = ""
    reason: str = "FieldValueInvalid"


class Refusal(Exception):
    """The API server's "no", in its words."""

    def __init__(
        self, code: int, reason: str, message: str, causes: Sequence[FieldError] = (), by: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message)
        self.code, self.reason, self.message, self.causes = code, reason, message, causes
        self.by = by  # the key of the object that refused, such as a quota, a policy or a budget


def aggregate(messages: Iterable[str]) -> str:
    """Several errors as upstream joins them."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"


class Doubt(Struct, frozen=True):
    """Something that we cannot tell, and what it might change."""

    subject: str
    message: str
