from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import OrderedCommand
from moorage.cli.options import need_sources, source_options
from moorage.cli.output import output_options

if TYPE_CHECKING:
    from moorage.answers.lint import Lint


@click.command("lint", cls=OrderedCommand)
@click.option("--waive", multiple=True, metavar="RULE[:KIND/NAME]", help="Let a rule pass; * matches any name.")
@source_options
@output_options
def command(sources: list[Any], options: dict[str, Any], waive: tuple[str, ...]) -> "Lint":
    """Find placement mistakes that have not hurt yet. The annotation moorage/waive: RULE waives one in place.

    \b
      moorage lint manifests/
      moorage lint --live --waive 'missing-requests:*/kube-system/*' --fail-on warning
    """
    from moorage.answers.lint import lint

    need_sources(sources, options)
    return lint(sources, waive, **options)
