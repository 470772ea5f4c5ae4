"""The command line. Each command is a module of this package, imported when it is run."""

import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from moorage.model.errors import InputError

_COMMANDS = {
    "plan": "Where each pod goes, also after a rollout, a drain or an outage.",
    "why": "Every blocker of a pod, and fixes that were tried.",
    "capacity": "How many more fit, and which nodes to buy.",
    "drill": "Lose or drain each node and zone in turn.",
    "lint": "Placement mistakes that have not hurt yet.",
    "taints": "Taints, and who relies on tolerating them.",
    "upgrade": "What a newer Kubernetes would do differently.",
    "snapshot": "Save a real cluster, without its secrets.",
    "verify": "Compare our verdicts with a real scheduler's.",
    "sandbox": "A cluster for real kubectl and helm.",
    "scheduler": "Schedule a real cluster, or shadow its scheduler.",
}
_BAD_INPUT = 2
OWN_PROCESS = "own process"  # as the context's object: nobody else runs in it


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            return import_module(f"{__name__}.{cmd_name}").command  # type: ignore[no-any-return]
        from difflib import get_close_matches

        if not ctx.resilient_parsing and (close := get_close_matches(cmd_name, _COMMANDS, 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            from moorage.report.text import inert

            for problem in error.problems:
                click.echo("\n  ".join(map(inert, problem.lines())), err=True)
            ctx.exit(_BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="moorage")
def moorage() -> None:
    """Kubernetes pod placement, answered from your files.

    \b
      moorage plan app.yaml --nodes 3x4cpu,16Gi
      moorage why deploy/checkout -n shop --live
      helm template chart | moorage plan prod.json -f -
      moorage plan prod.json --drain pool=general

    Exit status: 0 all is well, 1 something is Pending, refused, stuck or lost, 2 bad input, 3 cannot tell.
    """


def main() -> NoReturn:
    # NumPy's linear algebra would start a thread for each core, and we use none of it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        moorage.main(prog_name="moorage", obj=OWN_PROCESS)
    except Exception as error:
        if os.environ.get("MOORAGE_DEBUG"):
            raise
        click.echo(
            f"moorage failed: {error!r}\nPlease report this, with the trace that MOORAGE_DEBUG=1 shows.", err=True
        )
    sys.exit(_BAD_INPUT)
