"""Printing a result, and the exit status that goes with it."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moorage.cli import OWN_PROCESS
from moorage.model.errors import InputError, Problem

if TYPE_CHECKING:
    from moorage.answers.result import Result

_FORMS = ("text", "wide", "json", "markdown", "csv", "sarif", "junit")
_FILE = click.Path(dir_okay=False, path_type=Path)


def output_options(command: Callable[..., "Result"]) -> Callable[..., Any]:
    """The command returns its result, and this prints it and exits."""

    @click.option(
        "-o", "--output", type=click.Choice(_FORMS), default="text", help="wide is text with nothing left out."
    )
    @click.option("--html", type=_FILE, help="Also write a self-contained page.")
    @click.option(
        "--fail-on", multiple=True, metavar="RULE", help="Also fail on this rule or level: preemption, warning."
    )
    @click.option("--baseline", type=_FILE, help="An earlier -o json. What it already shows does not fail the run.")
    @wraps(command)
    def with_output(
        output: str, html: Path | None, fail_on: tuple[str, ...], baseline: Path | None, **values: Any
    ) -> None:
        from moorage import report

        _check_rules(rules := ",".join(fail_on).split(","))
        result = command(**values)
        context = click.get_current_context()
        if "moorage.bar" in context.meta:
            context.meta["moorage.bar"].close()
        if baseline:
            _apply_baseline(result, baseline)
        for finding in result.failures(rules):
            finding.level = "error"
        if html:
            _write(html, report.render(result, "html"))
        terminal = sys.stdout.isatty()
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = max(os.get_terminal_size().columns, 60) if terminal else 120
        click.echo(report.render(result, output, colour, width), nl=False, color=colour)
        if context.obj == OWN_PROCESS:
            os._exit(result.exit_status)  # freeing a large cluster object by object would only delay the exit
        context.exit(result.exit_status)

    return with_output


def _check_rules(rules: list[str]) -> None:
    """A misspelt rule would let everything pass."""
    for rule in filter(None, rules):
        from moorage.answers import findings, lint

        known = {"error", "warning", "note", *findings.RULES, *lint.RULES}
        if rule not in known and not rule.startswith("runtime/"):
            raise click.BadParameter(f"{rule} is none of {', '.join(sorted(known))}", param_hint="--fail-on")


def _apply_baseline(result: "Result", path: Path) -> None:
    from msgspec import MsgspecError, convert

    from moorage.answers.findings import mark_known
    from moorage.answers.result import Finding
    from moorage.manifests import documents

    try:
        earlier = convert(documents(path.read_bytes())[0]["findings"], list[Finding])
    except (OSError, MsgspecError, LookupError, TypeError, InputError):
        fix = "make it with the same command and -o json"
        raise InputError(Problem(problem="this is not a readable baseline", fix=fix, file=str(path))) from None
    mark_known(result.findings, earlier)


def _write(path: Path, text: str) -> None:
    try:
        if path.is_file():
            with path.open("rb") as existing:
                if existing.read(1) not in (b"", b"<"):
                    problem, fix = "this file is not a page, so it is not overwritten", "give --html another name"
                    raise InputError(Problem(problem=problem, fix=fix, file=str(path)))
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(Problem(problem=error.strerror or str(error), fix="check the path", file=str(path))) from None
