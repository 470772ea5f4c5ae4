"""DeviceClasses, and the extended resource names that they answer to."""

from collections.abc import Iterable

from msgspec import Struct

from moorage.model.objects import Object, RawObject
from moorage.model.versions import Features

IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"


class DeviceClass(Struct, eq=False, gc=False):
    name: str
    selectors: tuple[str, ...]
    config: list[RawObject]
    resource: str
    created: float


def expressions(selectors: Iterable[RawObject] | None) -> tuple[str, ...]:
    return tuple((selector.get("cel") or {}).get("expression") or "" for selector in selectors or ())


def class_of(obj: Object) -> DeviceClass:
    get = obj.spec.get
    resource = get("extendedResourceName") or ""
    return DeviceClass(obj.name, expressions(get("selectors")), get("config") or [], resource, obj.created or 0)


def by_resource(classes: Iterable[DeviceClass], features: Features) -> dict[str, DeviceClass]:
    """Of classes that share a name the newest wins, then the first by its own name."""
    served: dict[str, DeviceClass] = {}
    if features["DRAExtendedResource"]:
        for one in sorted(classes, key=lambda one: (-one.created, one.name)):
            if one.resource:
                served.setdefault(one.resource, one)
            if features["device_classes_keep_implicit_name"]:
                served[IMPLICIT_PREFIX + one.name] = one
    return served
