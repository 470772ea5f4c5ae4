"""The plugins for pods with volumes."""

from moorage.scheduler.volumes.binding import VolumeBinding
from moorage.scheduler.volumes.limits import NodeVolumeLimits
from moorage.scheduler.volumes.restrictions import VolumeRestrictions
from moorage.scheduler.volumes.zones import VolumeZone

__all__ = ["NodeVolumeLimits", "VolumeBinding", "VolumeRestrictions", "VolumeZone"]
