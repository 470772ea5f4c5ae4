from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moorage.cli.options import need_sources, question
from moorage.model.kinds import named

if TYPE_CHECKING:
    from moorage.answers.why import Why


@question("why", options_metavar="[OPTIONS] [KIND/NAME]")
def command(sources: list[Any], options: dict[str, Any]) -> "Why":
    """Show every blocker of a pod or a workload, or of all that is stuck, and fixes that worked when replayed.

    \b
      moorage why deploy/checkout -n shop --live
      moorage why pod/web-0 dump.json
      moorage why prod.json --drain worker-3
    """
    from moorage.answers.why import why

    target = _take_target(sources)
    need_sources(sources, options)
    return why(sources, target, **options)


def _take_target(sources: list[Any]) -> str | None:
    """KIND/NAME, or KIND NAME as kubectl also has it."""
    words = [one for one in sources if isinstance(one, str)]
    if (
        not words
        or words[0] == "-"
        or all(word == "-" or Path(word).exists() for word in words[: 1 if "/" in words[0] else 2])
    ):
        return None
    if not named(words[0].partition("/")[0]):
        if "." not in words[0] and "/" not in words[0] and not Path(words[0]).exists():
            raise click.UsageError(
                f"{words[0]} is no file. To name a target, write pod/{words[0]} or deploy/{words[0]}"
            )
        return None
    taken = words[:1] if "/" in words[0] else words[:2]
    if taken[1:] and Path(taken[1]).exists() and (Path(taken[1]).is_file() or "/" in taken[1]):
        raise click.UsageError(f"write {taken[0]}/NAME, or leave {taken[0]} out to see all that is stuck")
    for word in taken:
        sources.remove(word)
    return "/".join(taken)
