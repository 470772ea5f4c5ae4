"""The flags that change a cluster, kept in the order of the command line, and those that set the assumptions."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from moorage.model.assumptions import Assumptions
from moorage.model.timestamps import duration

if TYPE_CHECKING:
    from moorage.engine.changes import Change

_ORDER = "moorage.order"
_DEFAULTS = Assumptions()
_CHANGES = {
    "apply": ("PATH", "Apply manifests as kubectl apply does; - reads standard input."),
    "delete": ("KIND/NAME", "Delete an object. KIND/NAMESPACE/NAME names its namespace."),
    "scale": ("KIND/NAME=N", "Set a workload's replicas."),
    "taint": ("NODES KEY=VALUE:EFFECT", "Taint nodes; a trailing - removes. NODES is a name or a label selector."),
    "label": ("NODES KEY=VALUE", "Label nodes; KEY- removes."),
    "cordon": ("NODES", "Keep new pods off nodes."),
    "uncordon": ("NODES", "Let new pods onto nodes again."),
    "drain": ("NODES", "Cordon nodes and evict their pods, as kubectl drain does."),
    "fail": ("NODES", "Cut nodes off, as in an outage."),
    "restore": ("NODES", "Bring failed nodes back."),
    "add_nodes": ("NxSHAPE", "Add nodes: 3x8cpu,32Gi, or 3xlike:NODES for more of a kind."),
    "wait": ("DURATION", "Let time pass. The change before it is played for just this long."),
}


class OrderedCommand(click.Command):
    """Notes the order of the options, which click otherwise drops. `change_options` needs it as the command's class."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_ORDER] = [parameter.name for parameter in order]
        return super().parse_args(ctx, args)


class Duration(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _change_option(name: str, metavar: str, text: str) -> click.Option:
    flags = [f"--{name.replace('_', '-')}", *["-f"] * (name == "apply")]
    return click.Option([*flags, name], multiple=True, nargs=len(metavar.split()), metavar=metavar, help=text)


def _options() -> list[click.Option]:
    def time(flag: str, text: str, default: str) -> click.Option:
        return click.Option([flag], type=Duration(), help=f"{text}  [default: {default}]")

    return [
        *(_change_option(name, *words) for name, words in _CHANGES.items()),
        click.Option(["--force"], is_flag=True, help="Let drains evict pods that no controller would replace."),
        click.Option(["--at-a-time"], type=click.IntRange(1), default=1, metavar="N", help="Drain N nodes at a time."),
        click.Option(
            ["--surge"], type=click.IntRange(0), metavar="N", help="Replace each drained node, with N extra ones first."
        ),
        click.Option(["--autoscale"], is_flag=True, help="Let Pending pods add nodes, as cluster-autoscaler would."),
        click.Option(
            ["--node-group"],
            multiple=True,
            metavar="NAME=MIN:MAX[:SHAPE]",
            help="Limit a pool for --autoscale, or add a group: SHAPE is like 8cpu,32Gi, or a file with a Node.",
        ),
        time("--ready-after", "Time from a pod's binding until it is Ready.", f"{_DEFAULTS.ready_after:g}s"),
        time("--stop-after", "Time that a deleted pod takes to go.", "its grace period"),
        time("--node-ready-after", "Time that a new node takes to come.", f"{_DEFAULTS.node_ready_after:g}s"),
    ]


def change_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and hands the command `changes` and `assumptions` in their place. May raise InputError."""
    options = _options()

    @wraps(command)
    def with_changes(*arguments: Any, **values: Any) -> Any:
        ours = {option.name: values.pop(option.name) for option in options if option.name}
        times = {
            name: ours[name] for name in ("ready_after", "stop_after", "node_ready_after") if ours[name] is not None
        }
        assumptions = Assumptions(autoscale=ours["autoscale"] or bool(ours["node_group"]), **times)
        return command(*arguments, changes=_changes(ours), assumptions=assumptions, **values)

    with_changes.__click_params__ = [*getattr(command, "__click_params__", ()), *reversed(options)]  # type: ignore[attr-defined]
    return with_changes


def _changes(values: dict[str, Any]) -> "list[Change]":
    context = click.get_current_context()
    order = [name for name in context.meta[_ORDER] if name in _CHANGES]
    idle_force = values["force"] and context.params.get("how") != "drain"  # a drill drains too
    if not values["drain"] and (idle_force or values["surge"] is not None or values["at_a_time"] != 1):
        raise click.UsageError("--force, --at-a-time and --surge only bear on --drain")
    if not order and not values["node_group"]:
        return []
    from moorage.answers import flags
    from moorage.engine import changes

    makers: dict[str, Callable[[Any], Change]] = {
        "apply": lambda path: flags.applying(path, namespace=context.params.get("namespace", "")),
        "delete": changes.Delete,
        "scale": changes.Scale.parse,
        "taint": lambda pair: changes.Taint(*pair),
        "label": lambda pair: changes.Label(*pair),
        "cordon": changes.Cordon,
        "uncordon": changes.Uncordon,
        "drain": lambda nodes: changes.Drain(nodes, values["force"], values["at_a_time"], values["surge"]),
        "fail": changes.Fail,
        "restore": changes.Restore,
        "add_nodes": flags.adding_nodes,
        "wait": changes.Wait.parse,
    }
    given = {name: iter(values[name]) for name in _CHANGES}
    return [*map(flags.node_group, values["node_group"]), *(makers[name](next(given[name])) for name in order)]
