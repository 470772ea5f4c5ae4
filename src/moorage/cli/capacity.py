from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.capacity import Capacity


@question(
    "capacity",
    click.option(
        "--of", multiple=True, metavar="KIND/NAME[=N]", help="What to count, or a size: 2cpu,4Gi. Repeat for a mix."
    ),
    click.option("--zone-loss", is_flag=True, help="Count again with each zone lost."),
    click.option("--need", type=click.IntRange(0), default=0, metavar="N", help="Fail unless N more fit."),
    click.option("--up-to", type=click.IntRange(1), metavar="N", help="Stop counting at N.  [default: 20000]"),
    click.option(
        "--buy", multiple=True, metavar="SHAPE@PRICE", help="A node for sale: 8cpu,32Gi, like:NODES or a file."
    ),
)
def command(
    sources: list[Any], options: dict[str, Any], buy: tuple[str, ...], up_to: int | None, **asked: Any
) -> "Capacity":
    """Count how many more pods fit, show what is stranded, and find the cheapest nodes for the Pending pods.

    \b
      moorage capacity prod.json --of deploy/api=3 --of deploy/worker --zone-loss
      moorage capacity app.yaml --buy 4cpu,16Gi,3zones@0.19 --buy 16cpu,64Gi,3zones@0.69
    """
    from moorage.answers.capacity import UP_TO, capacity

    try:
        prices = {shape: float(price) for shape, price in (text.rsplit("@", 1) for text in buy)}
    except ValueError:
        raise click.BadParameter("write SHAPE@PRICE, as in 8cpu,32Gi@0.38", param_hint="--buy") from None
    return capacity(sources, buy=prices, up_to=up_to or UP_TO, **asked, **options)
