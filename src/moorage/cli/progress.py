"""A progress bar on the terminal, which appears only once the work has proved long."""

import time
from typing import Any

_PATIENCE = 0.7  # seconds


class Bar:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._shown: Any = None

    def __call__(self, what: str, done: int, whole: int) -> None:
        if self._shown is None:
            if time.monotonic() - self._since < _PATIENCE:
                return
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
            self._shown = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._shown.add_task("")
            self._shown.start()
        from moorage.report.text import inert

        self._shown.update(self._shown.task_ids[0], description=inert(what), completed=done, total=whole)

    def close(self) -> None:
        if self._shown is not None:
            self._shown.stop()
            self._shown = None
