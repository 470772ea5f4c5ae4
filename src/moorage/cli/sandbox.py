"""moorage sandbox"""

import gc
import logging
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moorage.cli.changes import Duration
from moorage.cli.options import version_options
from moorage.cli.programs import PROGRAM, WithProgram, on_ending, refuse_program_among, run_program

if TYPE_CHECKING:
    from moorage.engine import Engine
    from moorage.sandbox.server import Server

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(cls=WithProgram)
@click.argument("sources", nargs=-1, type=click.Path(allow_dash=True), metavar="[SOURCE...] [-- COMMAND]")
@click.option("--kubeconfig", type=_FILE, help="Where to write the sandbox's kubeconfig.  [default: a temporary file]")
@click.option("--nodes", multiple=True, metavar="3x4cpu,16Gi", help="Make up nodes, in place of kind's three.")
@click.option("--live", is_flag=True, help="Start as a copy of the cluster that kubectl would read.")
@click.option("--live-kubeconfig", type=_FILE, help="The kubeconfig of the cluster to copy.")
@click.option("--context", help="The context of the cluster to copy.")
@version_options
@click.option("--save", type=_FILE, help="Save the whole state here at the end. Give it as a SOURCE to go on.")
@click.option("--speed", type=float, default=1, help="Cluster seconds a second; 0 stops time.")
@click.option("--ready-after", type=Duration(), help="Time from a pod's binding until it is Ready.  [default: 0s]")
@click.option("--stop-after", type=Duration(), help="Time that a deleted pod takes to go.  [default: 0s]")
@click.option(
    "--jobs-take",
    type=Duration(),
    help="Time after which Jobs and one-off pods succeed.  [default: never; 1s for helm's hooks]",
)
@click.option("--no-scheduler", is_flag=True, help="Leave pods to a scheduler of yours.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: any free one]")
def command(kubeconfig: Path | None, save: Path | None, speed: float, port: int, **given: Any) -> None:
    """Serve a simulated cluster to kubectl, helm and any other client.

    SOURCEs are manifests, a snapshot, a saved sandbox or a configuration of kind. After --, COMMAND runs with
    KUBECONFIG set, and the sandbox ends with it; with no COMMAND there, your shell does.

    \b
      moorage sandbox --
      moorage sandbox prod.json -- kubectl drain node-7 --ignore-daemonsets
      moorage sandbox --kubeconfig sandbox.kubeconfig &

    \b
    Inside:
      kubectl annotate clock sandbox advance=5m        or speed=60, or save=now
      kubectl annotate node NAME moorage/fail=true     moorage/fail- restores it
    """
    gc.disable()  # until all is loaded
    from moorage.sandbox import state
    from moorage.sandbox.access import check_kubeconfig
    from moorage.sandbox.core import Sandbox
    from moorage.sandbox.server import Server

    _log_to_terminal()
    if kubeconfig:
        check_kubeconfig(kubeconfig)
    if save:
        state.check_destination(save)
    sandbox = Sandbox(_engine(**given), speed)
    sandbox.state_file, sandbox.page = save, _page
    gc.freeze()
    gc.set_threshold(50_000)  # a write may make thousands of pods, none of them garbage
    gc.enable()
    on_ending(signal.default_int_handler)
    status = 0
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-sandbox-")))
        path = (kubeconfig or folder / "kubeconfig").absolute()
        if save:
            stack.callback(state.save, sandbox, save)
        server = stack.enter_context(Server(sandbox, port))
        stack.callback(server.access.remove_kubeconfig, path)
        server.access.write_kubeconfig(path, server.url)
        program = click.get_current_context().meta.get(PROGRAM)
        _announce(server, path, program is None)
        if program:
            status = run_program(program, {"KUBECONFIG": str(path), "KUBECACHEDIR": str(folder / "cache")})
        while not program:
            time.sleep(1)
    click.get_current_context().exit(status)


def _engine(
    sources: Sequence[str],
    nodes: Sequence[str],
    live: bool,
    live_kubeconfig: Path | None,
    context: str | None,
    kubernetes_version: str | None,
    feature_gates: dict[str, bool],
    no_scheduler: bool,
    **times: float | None,
) -> "Engine":
    from moorage.answers.sources import read_sources
    from moorage.sandbox.founding import found

    refuse_program_among(sources)
    copied = []
    if live or live_kubeconfig or context:
        from moorage.client import read_cluster

        copied = read_cluster(live_kubeconfig, context, redacted=True)
    objects = read_sources([*copied, *sources], nodes=nodes)
    return found(objects, kubernetes_version, feature_gates, not no_scheduler, **times)


def _page(engine: "Engine") -> str:
    from moorage.report.html import page_of_engine

    return page_of_engine(engine)


def _announce(server: "Server", kubeconfig: Path, alone: bool) -> None:
    if alone:
        click.echo(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}")
    if sys.stderr.isatty():  # the view's key stays out of log files
        click.echo(f"The sandbox is ready. See it at {server.view_url}" + "\nCtrl-C ends it." * alone, err=True)


class _Inert(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from moorage.report.text import inert

        return "moorage: " + "\n  ".join(map(inert, super().format(record).split("\n")))


def _log_to_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Inert())
    logging.getLogger("moorage.sandbox").addHandler(handler)
