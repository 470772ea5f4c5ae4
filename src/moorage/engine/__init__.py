"""The loop around the store: admission, controllers and the scheduler on a virtual clock."""

from moorage.engine.journal import Rejected, Step
from moorage.engine.loading import load
from moorage.engine.loop import Engine

__all__ = ["Engine", "Rejected", "Step", "load"]
