"""Dynamic Resource Allocation: which nodes can serve a pod's claims, and with which devices."""

from moorage.scheduler.devices.claims import DynamicResources
from moorage.scheduler.devices.extended import backs, totals

__all__ = ["DynamicResources", "backs", "totals"]
