"""Work on pods that may be gone from the store, or that are too many for a key and a timer each."""

from collections.abc import Callable
from typing import Self

from moorage.controllers import Effects
from moorage.model.effects import WakeAt
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.store import World

Work = Callable[[World, list[Pod]], Effects]


class Batch(tuple[str, str, str]):
    """A key that brings its work along. It never changes, so forks share it, and it equals only itself."""

    work: Work
    pods: list[Pod]
    due: float
    idle: bool
    __hash__, __eq__ = object.__hash__, object.__eq__

    def __new__(cls, work: Work, pods: list[Pod], due: float, idle: bool = False) -> Self:
        batch = super().__new__(cls, pods[0].key)
        batch.work, batch.pods, batch.due, batch.idle = work, pods, due, idle
        return batch


def work_off(world: World, batch: Key) -> Effects:
    assert isinstance(batch, Batch)
    return batch.work(world, batch.pods) if batch.due <= world.now else _wait(batch)


def _wait(batch: Batch) -> Effects:
    yield WakeAt(batch.due, batch.idle)
