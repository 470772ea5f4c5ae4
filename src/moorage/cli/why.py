from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import OrderedCommand
from moorage.cli.options import need_sources, source_options
from moorage.cli.output import output_options
from moorage.model.kinds import named

if TYPE_CHECKING:
    from moorage.answers.why import Why


@click.command("why", cls=OrderedCommand, options_metavar="[OPTIONS] [KIND/NAME]")
@source_options
@output_options
def command(sources: list[Any], options: dict[str, Any]) -> "Why":
    """Show every blocker of a pod or a workload, or of all that is stuck, and fixes that worked when replayed.

    \b
      moorage why deploy/checkout -n shop --live
      moorage why pod/web-0 dump.json
      moorage why prod.json --drain worker-3
    """
    from moorage.answers.why import why

    target = next((one for one in sources if isinstance(one, str)), None)
    if target and "/" in target and named(target.partition("/")[0]) and not Path(target).exists():
        sources.remove(target)
    else:
        target = None
    need_sources(sources, options)
    return why(sources, target, **options)
