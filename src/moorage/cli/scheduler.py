"""`moorage scheduler`."""

from pathlib import Path

import click

from moorage.cli.options import parse_gates


def _address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _colon, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:10251, or 0.0.0.0:10251 for every interface")
    return host.strip("[]"), int(port)


@click.command("scheduler")
@click.option("--kubeconfig", metavar="FILE", help="By default $KUBECONFIG, ~/.kube/config or the pod's own account.")
@click.option("--context", metavar="NAME", help="The kubeconfig's context, if not the current one.")
@click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="A KubeSchedulerConfiguration.")
@click.option(
    "--scheduler-name",
    metavar="NAME",
    help="The schedulerName of the pods to place. By default moorage, or default-scheduler with --shadow.",
)
@click.option("--leader-elect/--no-leader-elect", default=None, help="Work only while holding a Lease. On by default.")
@click.option("--lease-namespace", metavar="NAME", help="Where the Lease is. By default kube-system.")
@click.option("--shadow", is_flag=True, help="Write nothing; judge the binds of the cluster's own scheduler.")
@click.option(
    "--cases",
    type=click.Path(file_okay=False, path_type=Path),
    default="moorage-cases",
    show_default=True,
    metavar="FOLDER",
    help="Where --shadow saves disagreements.",
)
@click.option(
    "--health-address",
    callback=_address,
    metavar="HOST:PORT",
    help="For /healthz, /readyz and /metrics. By default 127.0.0.1:10251.",
)
@click.option("--kubernetes-version", metavar="1.36", help="Whose rules to follow. By default the server's.")
@click.option(
    "--feature-gates",
    multiple=True,
    callback=parse_gates,
    metavar="A=true,B=false",
    help="Laid over those that the server tells.",
)
@click.option("-v", "--verbose", is_flag=True, help="Log each decision.")
def command(
    kubeconfig: str | None,
    context: str | None,
    config: Path | None,
    scheduler_name: str | None,
    leader_elect: bool | None,
    lease_namespace: str | None,
    shadow: bool,
    cases: Path,
    health_address: tuple[str, int] | None,
    kubernetes_version: str | None,
    feature_gates: dict[str, bool],
    verbose: bool,
) -> None:
    """Schedule a real cluster, or watch its scheduler.

    \b
    Examples:
      moorage scheduler --shadow    compare with kube-scheduler, and write nothing
      moorage scheduler             place the pods that say `schedulerName: moorage`
    """
    from moorage.client.credentials import Credentials
    from moorage.live.logs import start_logging
    from moorage.live.service import Service
    from moorage.live.settings import read_settings

    settings = read_settings(config, scheduler_name, leader_elect, lease_namespace, cases if shadow else None)
    credentials = Credentials(kubeconfig, context)
    start_logging(verbose)
    Service(credentials, settings, kubernetes_version, feature_gates).run(health_address)
