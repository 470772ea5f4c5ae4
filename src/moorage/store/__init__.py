"""Objects, their indexes and the log of their changes."""

from moorage.store.store import Change, Index, Store
from moorage.store.world import World

__all__ = ["Change", "Index", "Store", "World"]
