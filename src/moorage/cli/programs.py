"""The program that follows `--`: told apart from sources, run, and given our signals."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from moorage.model.errors import InputError, Problem

PROGRAM = "moorage.program"  # its key in the context's `meta`
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class WithProgram(click.Command):
    """What follows `--` is a program to run, not more sources."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            shell = os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh"
            ctx.meta[PROGRAM], args = args[args.index("--") + 1 :] or [shell], args[: args.index("--")]
        programs = [] if PROGRAM in ctx.meta else list(filter(_is_program, args))
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if programs:
                raise click.UsageError(
                    f"{error.message} If it is for {programs[0]}, put -- before that.", ctx
                ) from None
            raise


def refuse_program_among(sources: Sequence[str]) -> None:
    for place, word in enumerate(sources):
        if _is_program(word):
            fix = f"put -- before a command: moorage sandbox {shlex.join([*sources[:place], '--', *sources[place:]])}"
            raise InputError(Problem(problem=f"{word} is a program, not a source", fix=fix))


def _is_program(word: str) -> bool:
    return not Path(word).exists() and (word in ("kubectl", "helm") or shutil.which(word) is not None)


def run_program(program: list[str], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(program, env=os.environ | environment)
    except OSError as error:
        problem = f"{program[0]} cannot be run: {error.strerror}"
        raise InputError(Problem(problem=problem, fix="check the command after --")) from None
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program, which the terminal tells itself
    on_ending(lambda number, _: process.send_signal(number))
    status = process.wait()
    return status if status >= 0 else 128 - status


def on_ending(handler: Callable[[int, Any], object]) -> None:
    for ending in _ENDINGS:
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, handler)
