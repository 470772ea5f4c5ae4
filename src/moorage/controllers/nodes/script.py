"""The annotations that say what a pod does once it runs.

moorage/usage: cpu=1500m,memory=100Mi..2Gi,proxy.memory=64Mi,over=10m
moorage/runs-for: 5m
moorage/exit-code: "1"
"""

import re
from functools import lru_cache
from math import ceil
from typing import TypeAlias

from msgspec import Struct

from moorage.model.pod import Pod
from moorage.model.quantity import in_scheduler_units, milli
from moorage.model.timestamps import duration

USAGE, RUNS_FOR, EXIT_CODE = "moorage/usage", "moorage/runs-for", "moorage/exit-code"
DISK = "ephemeral-storage"
_ENTRY = re.compile(rf"(?:([a-z0-9-]+)\.)?(cpu|memory|{DISK})=(.+?)(?:\.\.(.+))?")
_LONGEST = 366 * 24 * 3600


class Ramp(Struct, frozen=True):
    """An amount in scheduler units, which moves evenly from `first` to `last` after its container starts."""

    first: int
    last: int
    seconds: float = 0

    def after(self, age: float) -> int:
        return self.last if age >= self.seconds else self.first + int((self.last - self.first) * age / self.seconds)


Appetite: TypeAlias = dict[str, dict[str, Ramp]]  # container, or "" for the first -> resource -> its use


class Script(Struct, frozen=True):
    appetite: Appetite = {}
    runs_for: float | None = None
    exit_code: int = 0
    fault: str = ""  # why the annotations were not understood


_NONE = Script()


def script_of(pod: Pod) -> Script:
    if b'"moorage/' not in bytes(pod.annotation_data):
        return _NONE
    get = pod.annotations.get
    return _read(get(USAGE, ""), get(RUNS_FOR), get(EXIT_CODE, "0"))


@lru_cache(maxsize=4096)
def _read(usage: str, runs_for: str | None, exit_code: str) -> Script:
    try:
        if not re.fullmatch(r"[0-9]{1,3}", exit_code):
            raise ValueError(f'"{exit_code}" is not an exit code')
        return Script(_appetite(usage), None if runs_for is None else _seconds(runs_for), int(exit_code))
    except ValueError as error:
        return Script(fault=str(error))


def _seconds(text: str) -> int:
    return ceil(min(duration(text), _LONGEST))


def _appetite(text: str) -> Appetite:
    entries = text.replace(",", " ").split()
    over = next((_seconds(entry[5:]) for entry in entries if entry.startswith("over=")), None)
    appetite: Appetite = {}
    for entry in entries:
        if found := _ENTRY.fullmatch(entry):
            container, resource, first, last = found.groups()
            if last and over is None:
                raise ValueError(f'"{entry}" needs a time, such as over=10m')
            start, end = (in_scheduler_units({resource: milli(one)})[resource] for one in (first, last or first))
            if not (0 <= start < 2**63 and 0 <= end < 2**63):
                raise ValueError(f'"{entry}" is out of range')
            appetite.setdefault(container or "", {})[resource] = Ramp(start, end, (last and over) or 0)
        elif not entry.startswith("over="):
            raise ValueError(f'"{entry}" is not like cpu=500m, memory=1Gi..2Gi or over=10m')
    return appetite
