from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import OrderedCommand
from moorage.cli.options import need_sources, source_options
from moorage.cli.output import output_options

if TYPE_CHECKING:
    from moorage.answers.taints import Taints


@click.command("taints", cls=OrderedCommand)
@source_options
@output_options
def command(sources: list[Any], options: dict[str, Any]) -> "Taints":
    """Show the taints of nodes and devices, who relies on tolerating them, and what is unused.

    \b
      moorage taints --live
      moorage taints prod.json --taint pool=gpu gpu=true:NoSchedule
    """
    from moorage.answers.taints import taints

    need_sources(sources, options)
    return taints(sources, **options)
