from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.plan import Plan


@question(
    "plan",
    click.option("--details", is_flag=True, help="Add each pod's stored requests, priority and scores to the JSON."),
    click.option("-l", "--selector", default="", help="Report only the pods with these labels."),
)
def command(sources: list[Any], options: dict[str, Any], details: bool, selector: str) -> "Plan":
    """Show where each pod goes, or why it doesn't. The sources are the cluster; changes are played on top, in order.

    \b
      moorage plan app.yaml --nodes 3x4cpu,16Gi
      helm template chart | moorage plan prod.json -f -
      moorage plan prod.json --drain pool=general --at-a-time 2
      moorage plan --live --fail topology.kubernetes.io/zone=b
    """
    from moorage.answers.plan import plan

    return plan(sources, details=details, selector=selector, **options)
