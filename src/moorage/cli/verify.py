from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import OrderedCommand
from moorage.cli.options import need_sources, source_options
from moorage.cli.output import output_options

if TYPE_CHECKING:
    from moorage.answers.verify import Verify


@click.command("verify", cls=OrderedCommand)
@source_options
@output_options
def command(sources: list[Any], options: dict[str, Any]) -> "Verify":
    """Compare our verdict and message for each Pending pod with what the cluster's scheduler recorded.

    \b
      moorage verify --live
      moorage verify prod.json scheduler-config.yaml
    """
    from moorage.answers.verify import verify

    need_sources(sources, options)
    return verify(sources, **options)
