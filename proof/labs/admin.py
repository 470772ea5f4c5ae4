"""What a lab can do.

Expected text is compared line by line, ignoring indentation, column padding and empty lines,
and in it `...` stands for anything within one line (an age, a generated name).
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from proof.controlplane import Object, binaries
from proof.labs.parts import KIND_NODES, Document, as_yaml

PATIENCE = 20.0  # seconds a lab waits for an outcome
COMMAND_LIMIT = 60.0  # seconds one command may take


class Failure(Exception):
    pass


def tidy(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def pattern(expected: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, tidy(expected).split("..."))))


@dataclass(frozen=True)
class Result:
    command: str
    code: int | None  # None: it had not ended
    out: str
    err: str

    def __str__(self) -> str:
        ending = "still running" if self.code is None else f"exit status {self.code}"
        return f"$ {self.command}\n{self.out.rstrip()}\n{self.err.rstrip()}".rstrip() + f"\n({ending})"


class Cluster:
    """One cluster as its admin sees it. A command is kubectl's arguments, or starts with `helm`."""

    def __init__(self, kubeconfig: Path, home: Path) -> None:
        self.home = home
        self._kubeconfig = kubeconfig
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home), "KUBECONFIG": str(kubeconfig), "LC_ALL": "C"}
        self._last: Result | None = None

    def _argv(self, command: str) -> list[str]:
        words, tools, own = shlex.split(command), binaries().resolve(), f"--kubeconfig={self._kubeconfig}"
        if words[0] == "helm":
            return [str(tools / "helm"), own, *words[1:]]
        return [str(tools / "kubectl"), own, f"--cache-dir={self.home / 'cache'}", *words]

    def attempt(self, command: str, *documents: Document) -> Result:
        """Run a command, whatever comes of it."""
        shown = command if command.startswith("helm ") else f"kubectl {command}"
        try:
            done = subprocess.run(
                self._argv(command), input=as_yaml(documents), env=self._env, cwd=self.home,
                capture_output=True, text=True, timeout=COMMAND_LIMIT, check=False,
            )  # fmt: skip
        except subprocess.TimeoutExpired as late:
            so_far = Result(shown, None, (late.stdout or b"").decode(), (late.stderr or b"").decode())
            raise Failure(f"{so_far}\nexpected an end within {COMMAND_LIMIT:g} s") from None
        self._last = Result(shown, done.returncode, done.stdout, done.stderr)
        return self._last

    def expect(self, holds: object, what: str) -> None:
        """Fail, showing the latest command, unless `holds` is true."""
        if not holds:
            raise Failure(f"{self._last}\nexpected {what}")

    def eventually(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (holds := condition()) and time.monotonic() < deadline:
            time.sleep(0.15)
        self.expect(holds, f"within {PATIENCE:g} s {what}")

    def run(self, command: str, *documents: Document) -> str:
        """The command succeeds; returns what it printed."""
        result = self.attempt(command, *documents)
        self.expect(result.code == 0, "success")
        return result.out

    def apply(self, *documents: Document) -> None:
        self.run("apply -f -", *documents)

    def says(self, command: str, expected: str, *documents: Document) -> None:
        """The command succeeds and prints just this."""
        self.expect(pattern(expected).fullmatch(tidy(self.run(command, *documents))), f"just:\n{tidy(expected)}")

    def refuses(self, command: str, error: str, *documents: Document) -> None:
        """The command fails and its standard error holds this."""
        result = self.attempt(command, *documents)
        self.expect(result.code and pattern(error).search(tidy(result.err)), f"failure with:\n{tidy(error)}")

    def until(self, command: str, expected: str, *documents: Document) -> None:
        """Soon the command succeeds and prints just this."""

        def printed() -> object:
            result = self.attempt(command, *documents)
            return result.code == 0 and pattern(expected).fullmatch(tidy(result.out))

        self.eventually(printed, f"just:\n{tidy(expected)}")

    def shows(self, command: str, *parts: str) -> None:
        """Soon the command succeeds and prints each of these, among other things."""

        def printed() -> bool:
            result = self.attempt(command)
            return result.code == 0 and all(pattern(part).search(tidy(result.out)) for part in parts)

        self.eventually(printed, "each of:\n" + "\n".join(map(tidy, parts)))

    def items(self, what: str) -> list[Object]:
        return json.loads(self.run(f"get {what} -o json"))["items"]

    def census(self, app: str, flags: str = "") -> Counter[str]:
        """Count an app's Running pods by node, and its other pods as Terminating or by phase."""

        def place(item: Object) -> str:
            if "deletionTimestamp" in item["metadata"]:
                return "Terminating"
            return item["spec"]["nodeName"] if item["status"]["phase"] == "Running" else item["status"]["phase"]

        return Counter(map(place, self.items(f"pods -l app={app} {flags}")))

    def placed(self, app: str, counts: dict[str, int], flags: str = "") -> None:
        """Soon this is the app's census."""
        self.eventually(lambda: self.census(app, flags) == counts, f"pods of {app}: {counts}")

    def running(self, app: str, count: int, flags: str = "") -> None:
        """Soon the app has this many pods, all Running, wherever they are."""
        self.until(f"get pods -l app={app} --no-headers {flags}", "... Running 0 ...\n" * count)

    def pending(self, app: str, message: str, count: int = 1) -> None:
        """Soon the app has this many Pending pods, and the scheduler says this of each."""
        path = """{range .items[*]}{.status.conditions[?(@.type=="PodScheduled")].message}{"\\n"}{end}"""
        command = f"get pods -l app={app} --field-selector status.phase=Pending -o jsonpath='{path}'"
        self.until(command, f"{message}\n" * count)

    def warns(self, command: str, warning: str, *documents: Document) -> None:
        """Soon the command succeeds with this warning."""

        def warned() -> object:
            result = self.attempt(command, *documents)
            return result.code == 0 and pattern(f"Warning: {warning}").search(tidy(result.err))

        self.eventually(warned, f"the warning:\n{tidy(warning)}")

    def write(self, name: str, *documents: Document) -> None:
        """Put a file where commands find it by this relative name."""
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(as_yaml(documents))

    @contextlib.contextmanager
    def background(self, command: str) -> Iterator[Callable[[str], None]]:
        """Leave a command running; yields a function that waits for it to have printed some text."""
        with tempfile.NamedTemporaryFile(dir=self.home) as log:
            process = subprocess.Popen(
                self._argv(command), stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, cwd=self.home
            )

            def printed(text: str) -> object:
                self._last = Result(f"kubectl {command}", process.poll(), Path(log.name).read_text(), "")
                return pattern(text).search(tidy(self._last.out))

            try:
                yield lambda text: self.eventually(lambda: printed(text), f"among its output:\n{tidy(text)}")
            finally:
                process.kill()
                process.wait()


@dataclass(frozen=True)
class Lab:
    work: Callable[[Cluster], None]
    nodes: Sequence[Object]
    needs: str


def lab(nodes: Sequence[Object] = KIND_NODES, needs: str = "kubectl") -> Callable[[Callable[[Cluster], None]], Lab]:
    """Mark a function as a lab. It is skipped if it `needs` a further program that is not beside kubectl."""
    return lambda work: Lab(work, nodes, needs)
