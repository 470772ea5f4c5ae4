"""ResourceSlices: the devices that drivers publish. Slices that list equal devices share one parsed list."""

from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct, json

from moorage.model.devices.capacity import Capacity, capacity_of
from moorage.model.objects import Object, RawObject
from moorage.model.quantity import Quantity, quantity
from moorage.model.selectors import NodeTerm, node_terms
from moorage.model.taints import Taint, taints_of
from moorage.model.timestamps import seconds

PoolId: TypeAlias = tuple[str, str]  # driver, pool name
Counter: TypeAlias = tuple[str, str]  # counter set, counter name
Counters: TypeAlias = tuple[tuple[Counter, Quantity], ...]


class DeviceTaint(Struct, frozen=True, gc=False):
    taint: Taint
    added: float | None
    rule: str = ""  # the DeviceTaintRule that sets it, unless the driver does

    def __str__(self) -> str:
        return f"{self.taint} (from {f'DeviceTaintRule {self.rule}' if self.rule else 'its driver'})"


class Reach(Struct, frozen=True, gc=False):
    """The nodes that can use a device: one by name, those that a selector matches, or else all."""

    node: str = ""
    terms: tuple[NodeTerm, ...] | None = None
    selector: bytes = b""  # the terms as they were written, for the allocation to repeat


class Device(Struct, eq=False, gc=False):
    name: str
    driver: str
    attributes: RawObject
    capacities: tuple[Capacity, ...]
    shareable: bool
    draws: Counters
    taints: tuple[DeviceTaint, ...]
    reach: Reach | None  # None where its slice's applies
    binds_to_node: bool
    conditions: tuple[str, ...]
    failure_conditions: tuple[str, ...]


class Slice(Struct, eq=False, gc=False):
    name: str
    pool: PoolId
    generation: int
    siblings: int  # how many slices the pool should have, this one included
    reach: Reach | None  # None where each device has its own
    devices: tuple[Device, ...]
    counter_sets: tuple[tuple[str, Counters], ...]
    tainted: bool


def device_taint_of(raw: RawObject, rule: str = "") -> DeviceTaint:
    return DeviceTaint(taints_of([raw])[0], seconds(raw["timeAdded"]) if raw.get("timeAdded") else None, rule)


def reach_of(raw: RawObject) -> Reach | None:
    if raw.get("nodeName"):
        return Reach(raw["nodeName"])
    if raw.get("nodeSelector") is not None:
        return _selecting(json.encode(raw["nodeSelector"]))
    return Reach() if raw.get("allNodes") else None


@lru_cache(maxsize=4096)
def _selecting(selector: bytes) -> Reach:
    return Reach("", node_terms(json.decode(selector)), selector)


def _counters(counter_set: str, raw: RawObject) -> Counters:
    listed = raw.get("counters") or {}
    return tuple(((counter_set, name), quantity((entry or {}).get("value") or 0)) for name, entry in listed.items())


@lru_cache(maxsize=4096)
def _counter_sets(data: bytes) -> tuple[tuple[str, Counters], ...]:
    named = ((entry.get("name") or "", entry) for entry in json.decode(data) or () if entry)
    return tuple((name, _counters(name, entry)) for name, entry in named)


@lru_cache(maxsize=4096)
def _sizes(data: bytes) -> tuple[tuple[Capacity, ...], Counters]:
    capacities, draws = json.decode(data)
    return (
        tuple(capacity_of(name, entry or {}) for name, entry in (capacities or {}).items()),
        tuple(drawn for entry in draws or () for drawn in _counters(entry.get("counterSet") or "", entry)),
    )


def _device(driver: str, raw: RawObject) -> Device:
    raw |= raw.get("basic") or {}  # as v1beta1 has it
    get = raw.get
    capacities, draws = _sizes(json.encode((get("capacity"), get("consumesCounters"))))
    return Device(
        get("name") or "",
        driver,
        get("attributes") or {},
        capacities,
        bool(get("allowMultipleAllocations")),
        draws,
        tuple(map(device_taint_of, get("taints") or ())),
        reach_of(raw),
        bool(get("bindsToNode")),
        tuple(get("bindingConditions") or ()),
        tuple(get("bindingFailureConditions") or ()),
    )


@lru_cache(maxsize=256)
def _devices(driver: str, data: bytes) -> tuple[tuple[Device, ...], bool]:
    devices = tuple(_device(driver, raw) for raw in json.decode(data) or ())
    return devices, any(device.taints for device in devices)


def slice_of(obj: Object) -> Slice:
    get = obj.spec.get
    driver, pool = get("driver") or "", get("pool") or {}
    devices, tainted = _devices(driver, json.encode(get("devices")))
    return Slice(
        obj.name,
        (driver, pool.get("name") or ""),
        pool.get("generation") or 0,
        pool.get("resourceSliceCount") or 0,
        reach_of(obj.spec),
        devices,
        _counter_sets(json.encode(get("sharedCounters"))),
        tainted,
    )


def newest(slices: list[Slice]) -> list[Slice]:
    """Those of one pool's slices that have the highest generation."""
    generation = max(one.generation for one in slices)
    return [one for one in slices if one.generation == generation]
