"""What every answer has. Text, JSON, HTML and the CI formats are all made from these values."""

from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from msgspec import Struct, field, json

from moorage.model.errors import Doubt
from moorage.model.objects import Object

if TYPE_CHECKING:
    from moorage.engine import Engine

SCHEMA_VERSION = 1
PASSED, FAILED, CANNOT_TELL = 0, 1, 3
Level: TypeAlias = Literal["error", "warning", "note"]


class Value(Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """A part of a result. In JSON its fields are in camel case, and those at their default are left out."""


class Finding(Value, kw_only=True):
    """One thing that is wrong, or worth knowing. An error fails the run."""

    rule: str
    level: Level
    subject: str  # "Deployment shop/web"
    message: str
    count: int = 1  # how many pods it concerns
    phase: str = ""  # admission, scheduling or runtime
    details: tuple[str, ...] = ()
    fix: str = ""
    file: str = ""
    line: int | None = None
    known: bool = False  # it was there before the changes, or is in the baseline, so it does not fail the run

    def at(self, obj: Object | None, path: str = "") -> Self:
        """With the file and line of a field of this object."""
        if obj is not None and obj.origin is not None:
            self.file, self.line = obj.origin.file, obj.origin.line(path)
        return self

    @property
    def fingerprint(self) -> str:
        """It stays the same while messages, lines and generated names change."""
        return f"{self.rule} {self.subject}"


class Result(Struct, kw_only=True, omit_defaults=True, rename="camel", dict=True):
    schema_version: int
    kubernetes_version: str
    findings: list[Finding]
    doubts: list[Doubt] = field(default_factory=list)  # what we cannot tell
    notes: list[str] = field(default_factory=list)  # what was assumed, and admission's warnings

    if TYPE_CHECKING:
        engine: "Engine" = field(default=Any)  # type: ignore[assignment]

    @classmethod
    def of(cls, engine: "Engine", findings: list[Finding], **fields: Any) -> Self:
        """With the engine's version, doubts and notes. The engine stays at hand, but is no part of the JSON."""
        result = cls(
            schema_version=SCHEMA_VERSION,
            kubernetes_version=engine.world.features.version,
            findings=sorted(findings, key=lambda one: (one.known, _SEVERITY.index(one.level))),
            doubts=list(engine.doubts),
            notes=list(engine.notes),
            **fields,
        )
        result.engine = engine
        return result

    def to_dict(self) -> dict[str, Any]:
        """What `-o json` prints."""
        built: dict[str, Any] = json.decode(json.encode(self))
        return built

    def failures(self, fail_on: Collection[str] = ()) -> list[Finding]:
        """`fail_on` names further rules, or levels, that fail the run."""
        failing = {"error", *fail_on}
        return [one for one in self.findings if not one.known and (one.level in failing or one.rule in failing)]

    @property
    def exit_status(self) -> int:
        return FAILED if self.failures() else CANNOT_TELL if self.doubts else PASSED

    # Reports stand above answers, so these find them by name.

    def __str__(self) -> str:
        return str(import_module("moorage.report").render(self, "text"))

    def to_html(self) -> str:
        return str(import_module("moorage.report").render(self, "html"))

    def _repr_html_(self) -> str:
        from html import escape

        style, page = "width:100%;height:720px;border:0", escape(self.to_html())
        return f'<iframe title="moorage" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


_SEVERITY = ("error", "warning", "note")
