from typing import TYPE_CHECKING, Any

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.taints import Taints


@question("taints")
def command(sources: list[Any], options: dict[str, Any]) -> "Taints":
    """Show the taints of nodes and devices, who relies on tolerating them, and what is unused.

    \b
      moorage taints --live
      moorage taints prod.json --taint pool=gpu gpu=true:NoSchedule
    """
    from moorage.answers.taints import taints

    return taints(sources, **options)
