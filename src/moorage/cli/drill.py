import os
from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.drill import Drill


@question(
    "drill",
    click.option("--how", type=click.Choice(["lose", "drain"]), default="lose", help="An outage, or kubectl drain."),
    click.option("--each", default="node,zone", show_default=True, help="Any of node, zone, pool and label keys."),
    click.option("--only", default="", metavar="NODES", help="Drill only these nodes: names or a label selector."),
    click.option("-j", "--jobs", type=click.IntRange(1), help="How many processes.  [default: one for each core]"),
)
def command(sources: list[Any], options: dict[str, Any], how: Any, each: str, only: str, jobs: int | None) -> "Drill":
    """Lose or drain each node and each zone in turn, and rank what breaks.

    \b
      moorage drill prod.json
      moorage drill prod.json --how drain --each node --only pool=general
    """
    from moorage.answers.drill import drill

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    units, force = [unit.strip() for unit in each.split(",")], click.get_current_context().params["force"]
    return drill(sources, how, units, only=only, force=force, jobs=jobs or cores, **options)
