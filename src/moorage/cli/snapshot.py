import sys

import click

from moorage.cli.options import cluster_options


@click.command("snapshot")
@click.option("--to", type=click.Path(dir_okay=False), metavar="FILE", help="[default: standard output]")
@cluster_options
@click.option("-o", "--output", type=click.Choice(["text", "wide", "json"]), default="text", help="Of the summary.")
def command(to: str | None, kubeconfig: str | None, context: str | None, output: str) -> None:
    """Save the cluster that kubectl would talk to, as a source for the other commands. It is only read.

    There are no Secrets in it. Env values, commands and free-text annotations become salted digests.

    \b
      moorage snapshot --to prod.json
      moorage snapshot --context prod > prod.json
    """
    from moorage.answers.snapshot import snapshot
    from moorage.report import render

    if to is None and sys.stdout.isatty():
        raise click.UsageError("give --to FILE, or redirect the output")
    result = snapshot(sys.stdout.buffer if to in (None, "-") else str(to), kubeconfig, context)
    click.echo(render(result, output), nl=False, err=not result.file)
    sys.exit(result.exit_status)
