"""What a change to a node, or to an object other than a pod, means for the scheduler."""

from collections.abc import Mapping

from moorage.model.node import Node
from moorage.scheduler.queue import Hope
from moorage.store import Change

_SELECTING = ("ReplicaSet", "StatefulSet", "ReplicationController")  # the default spread is made from them
_STORAGE = ("CSIDriver", "CSINode", "CSIStorageCapacity", "PersistentVolume", "PersistentVolumeClaim", "StorageClass")
_DEVICES = ("DeviceClass", "DeviceTaintRule", "ResourceClaim", "ResourceSlice")
ENABLING = frozenset((*_STORAGE, "VolumeAttachment", *_DEVICES, "Namespace", "PodGroup"))  # may let a parked pod in


def prospects(old: Node | None, new: Node | None) -> int:
    if old is None or new is None:
        return Hope.ROOM | Hope.COMPANY if new is None else Hope.ANYTHING
    same = old.labels == new.labels and old.allocatable == new.allocatable
    if not same or old.declared_features != new.declared_features or old.unschedulable > new.unschedulable:
        return Hope.ANYTHING
    if old.taints == new.taints:
        return 0
    return Hope.COMPANY if set(old.taints) <= set(new.taints) else Hope.ANYTHING


def changes_rules(changes: Mapping[str, list[Change]]) -> bool:
    if "Namespace" in changes or "DeviceClass" in changes or "Service" in changes:
        return True
    return any(old is None or new is None for kind in _SELECTING for old, new in changes.get(kind, ()))
