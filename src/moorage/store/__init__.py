"""Objects, their indexes and the log of their changes."""

from moorage.store.store import BY_LABEL, Change, Index, Store
from moorage.store.world import World

__all__ = ["BY_LABEL", "Change", "Index", "Store", "World"]
