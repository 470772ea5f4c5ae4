"""Time limits for plugins, which are other people's code."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from types import FrameType

from moorage.scheduler.extensions.hooks import guarded

HOOK_SECONDS = 3  # a few in a row are still within the time to renew the lease
PRE_BIND_SECONDS = 30


@contextmanager
def limiting_hooks() -> Iterator[None]:
    """Inside, a plugin's hook that keeps the main thread for too long gets a TimeoutError."""
    if sys.platform == "win32":  # it has no interval timer
        yield
        return
    suspect: FrameType | None = None
    ticks = 0

    def look(_: int, frame: FrameType | None) -> None:
        nonlocal suspect, ticks
        while frame is not None and frame.f_code is not guarded.__code__:
            frame = frame.f_back
        suspect, ticks = frame, ticks + 1 if frame is not None and frame is suspect else 0
        if ticks >= HOOK_SECONDS:
            raise TimeoutError(f"it did not return within {HOOK_SECONDS}s")

    usual = signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


async def on_a_thread(work: Callable[[], None]) -> None:
    """Raises TimeoutError if it takes too long. No pool is used: work that hangs would fill it, and block our exit."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    outcome.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    try:
        await asyncio.wait_for(asyncio.wrap_future(outcome), PRE_BIND_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"it did not return within {PRE_BIND_SECONDS}s") from None
