from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import OrderedCommand
from moorage.cli.options import need_sources, source_options
from moorage.cli.output import output_options

if TYPE_CHECKING:
    from moorage.answers.upgrade import Upgrade


@click.command("upgrade", cls=OrderedCommand)
@click.option("--to", metavar="1.36", help="The version to reach.  [default: the newest that is modelled]")
@source_options
@output_options
def command(sources: list[Any], options: dict[str, Any], to: str | None) -> "Upgrade":
    """Show what a newer Kubernetes would place, refuse or evict differently, and which APIs go.

    \b
      moorage upgrade --live --to 1.36
      moorage upgrade cluster/ --kubernetes-version 1.34 --to 1.35
    """
    from moorage.answers.upgrade import upgrade

    need_sources(sources, options)
    return upgrade(sources, to, **options)
