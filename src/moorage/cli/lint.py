from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.lint import Lint


@question(
    "lint",
    click.option("--waive", multiple=True, metavar="RULE[:KIND/NAME]", help="Let a rule pass; * matches any name."),
)
def command(sources: list[Any], options: dict[str, Any], waive: tuple[str, ...]) -> "Lint":
    """Find placement mistakes that have not hurt yet. The annotation moorage/waive: RULE waives one in place.

    \b
      moorage lint manifests/
      moorage lint --live --waive 'missing-requests:*/kube-system/*' --fail-on warning
    """
    from moorage.answers.lint import lint

    return lint(sources, waive, **options)
