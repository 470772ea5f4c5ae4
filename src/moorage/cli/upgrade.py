from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.upgrade import Upgrade


@question(
    "upgrade",
    click.option("--to", metavar="1.36", help="The version to reach.  [default: the newest that is modelled]"),
)
def command(sources: list[Any], options: dict[str, Any], to: str | None) -> "Upgrade":
    """Show what a newer Kubernetes would place, refuse or evict differently, and which APIs go.

    \b
      moorage upgrade --live --to 1.36
      moorage upgrade cluster/ --kubernetes-version 1.34 --to 1.35
    """
    from moorage.answers.upgrade import upgrade

    return upgrade(sources, to, **options)
