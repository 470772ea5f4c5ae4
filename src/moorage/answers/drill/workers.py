"""Work shared among forked processes, which inherit the loaded cluster without copying it."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
_BATCH = 16  # the weight that is worth a message between processes
_inherited: list[Callable[[Any], Any]] = []


def in_parallel(work: Callable[[T], R], items: Sequence[T], weights: Sequence[int], jobs: int) -> Iterator[R]:
    """The results in order. One process does it all where forking is not safe, or not worth its cost."""
    batches: list[list[T]] = []
    load = _BATCH
    for item, weight in zip(items, weights, strict=True):
        if load >= _BATCH:
            batches.append([])
            load = 0
        batches[-1].append(item)
        load += weight
    if jobs < 2 or len(batches) < 4 or sys.platform in ("win32", "darwin"):
        yield from map(work, items)
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(jobs, len(batches)), context, _begin, (work,))
    try:
        for results in pool.map(_work_off, batches):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    """A worker ends without a word at Ctrl-C, and never outlives its parent."""

    def end_with_parent() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    _inherited.append(work)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=end_with_parent, daemon=True).start()


def _work_off(batch: list[Any]) -> list[Any]:
    return list(map(_inherited[-1], batch))
