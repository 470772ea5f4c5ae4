"""An event loop that never waits: when all is quiet, its clock jumps to the next timer."""

import asyncio
import selectors

EPOCH = 1_800_000_000.0


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list:
        if timeout is None:
            raise RuntimeError("every task waits, and no timer is set")
        self.now += timeout + 1e-6  # work takes time, so that a busy wait comes to its end
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now


def now() -> float:
    return EPOCH + asyncio.get_running_loop().time()
