"""Sets of completion indexes, held as the bits of an integer."""

import re
from collections.abc import Iterator

from moorage.model.pod import Pod

INDEX = "batch.kubernetes.io/job-completion-index"
_MOST = 10**7


def index_of(pod: Pod) -> int | None:
    text = pod.annotations.get(INDEX, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 7 else None


def bit_of(pod: Pod) -> int:
    index = index_of(pod)
    return 0 if index is None else 1 << index


def parse_indexes(text: str | None, count: int) -> int:
    """Those below `count` of a list such as `1,3-5`."""
    bits = 0
    for first, last in re.findall(r"([0-9]{1,10})(?:-([0-9]{1,10}))?", text) if text else ():
        start, stop = int(first), min(int(last or first) + 1, count, _MOST)
        bits |= (1 << stop) - (1 << start) if start < stop else 0
    return bits


def spell_indexes(bits: int) -> str:
    runs = [(run.start(), run.end() - 1) for run in re.finditer("1+", f"{bits:b}"[::-1])]
    return ",".join(str(a) if a == b else f"{a}{',' if b == a + 1 else '-'}{b}" for a, b in runs)


def absent_from(bits: int, count: int) -> Iterator[int]:
    digits = f"{bits:b}"[::-1]
    yield from (found.start() for found in re.finditer("0", digits[:count]))
    yield from range(len(digits), count)
