"""Pod groups: all queued members are tried together, and start only if enough of them fit."""

from moorage.scheduler.groups.deciding import decide_for_group

__all__ = ["decide_for_group"]
