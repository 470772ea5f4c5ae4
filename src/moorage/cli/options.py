"""The arguments that every question takes: its sources, the version and the changes."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from moorage.cli.changes import OrderedCommand, change_options
from moorage.cli.output import output_options

Command = Callable[..., Any]


def parse_gates(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, bool]:
    gates = {}
    for entry in filter(None, ",".join(values).replace(" ", "").split(",")):
        name, _equals, value = entry.partition("=")
        if value.lower() not in ("true", "false"):
            raise click.BadParameter(f"write {name}=true or {name}=false")
        gates[name] = value.lower() == "true"
    return gates


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


version_options = stacked(
    click.option("--kubernetes-version", metavar="1.36", help="[default: what the sources show, else 1.36]"),
    click.option("--feature-gates", multiple=True, callback=parse_gates, metavar="A=true,B=false"),
)
cluster_options = stacked(
    click.option("--kubeconfig", type=click.Path(dir_okay=False), help="[default: as kubectl finds it]"),
    click.option("--context", help="The kubeconfig's context."),
)
_source_options = stacked(
    click.argument("sources", nargs=-1, type=click.Path(allow_dash=True), metavar="SOURCE..."),
    click.option(
        "--nodes", multiple=True, metavar="3x4cpu,16Gi", help="Make up nodes: add 2gpu, 3zones, a=b, a=b:Effect."
    ),
    click.option("--live", is_flag=True, help="Read the cluster that kubectl would. Nothing is written to it."),
    cluster_options,
    click.option("-n", "--namespace", default="", help="For targets, and for manifests that name none."),
    version_options,
)


def question(name: str, *own_options: Callable[[Command], Command], **settings: Any) -> Callable[[Command], Command]:
    """A command that gets `sources`, and `options` for its Python function, and returns the result to print."""
    return stacked(click.command(name, cls=OrderedCommand, **settings), *own_options, _with_sources, output_options)


def _with_sources(command: Command) -> Command:
    @wraps(command)
    def with_sources(
        sources: tuple[str, ...], live: bool, kubeconfig: str | None, context: str | None, **values: Any
    ) -> Any:
        from moorage.answers.sources import Live

        gc.disable()  # the process is short, and makes no cycles
        given: list[Any] = [Live(kubeconfig, context)] * bool(live or kubeconfig or context) + list(sources)
        names = ("nodes", "namespace", "kubernetes_version", "feature_gates", "changes", "assumptions")
        options = {name: values.pop(name) for name in names}
        need_sources(given, options)
        if sys.stderr.isatty():
            from moorage.cli.progress import Bar

            options["progress"] = click.get_current_context().meta["moorage.bar"] = Bar()
            click.get_current_context().call_on_close(options["progress"].close)
        return command(sources=given, options=options, **values)

    return _source_options(change_options(with_sources))


def need_sources(sources: list[Any], options: dict[str, Any]) -> None:
    if not (sources or options["nodes"]):
        raise click.UsageError("give a SOURCE: a file, a folder, - for standard input, or --live")
