"""A pool of devices, and the part of it that a node can use: which generation counts, and whether it is sound."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.devices.claims import Holding
from moorage.model.devices.slices import Counter, Counters, Device, PoolId, Reach, Slice, newest
from moorage.model.devices.taints import Rulebook
from moorage.model.objects import Key
from moorage.model.quantity import Quantity
from moorage.model.versions import Features

Holders: TypeAlias = Mapping[str, Mapping[Holding, Key]]  # device name -> what is held of it, and by which claim
Draws: TypeAlias = tuple[tuple[int, int], ...]  # counter number, nanos


class Flaw(Struct, frozen=True, gc=False):
    kind: Literal["incomplete", "invalid"]
    pool: PoolId
    reason: str


class Wiring(Struct, eq=False, gc=False):
    """A pool's counters, numbered, and what each device draws on them."""

    counters: tuple[Counter, ...]
    totals: tuple[Quantity, ...]
    draws: dict[str, Draws]
    problem: str


class State(Struct, frozen=True, gc=False):
    """What is left of a part. Devices go by their position in it."""

    busy: int  # a bit for each device that is held whole
    room: tuple[tuple[int, tuple[int, ...]], ...]  # for each device with shares out, the nanos left of each capacity
    left: tuple[int, ...]  # nanos of each counter


class Part(Struct, eq=False):
    """Devices of one pool that the same nodes reach, in the order of the search, with the taints that rules add."""

    pool: PoolId
    devices: tuple[Device, ...]
    reaches: tuple[Reach, ...]  # for each device
    wiring: Wiring
    flaw: Flaw | None
    waits: bool  # some device has binding conditions, so the pool is tried last

    def state(self, holders: Holders) -> State:
        positions, busy, room = _positions(self.devices), 0, []
        for name in positions.keys() & holders.keys():
            position = positions[name]
            shares = [holding.share for holding in holders[name]]
            if None in shares:
                busy |= 1 << position
                continue
            free = {capacity.name: capacity.value.nanos for capacity in self.devices[position].capacities}
            for capacity, amount in (entry for share in shares for entry in share or ()):
                if capacity in free:
                    free[capacity] -= amount.nanos
            room.append((position, tuple(free.values())))
        return State(busy, tuple(sorted(room)), self._left(holders) if self.wiring.totals else ())

    def _left(self, holders: Holders) -> tuple[int, ...]:
        left = [total.nanos for total in self.wiring.totals]
        for name in holders:
            for counter, amount in self.wiring.draws.get(name, ()):
                left[counter] -= amount
        # One overdrawn counter stops every device that draws on any.
        return tuple(left) if min(left) >= 0 else (-1,) * len(left)


@lru_cache(maxsize=16384)
def _positions(devices: tuple[Device, ...]) -> dict[str, int]:
    return {device.name: position for position, device in enumerate(devices)}


@lru_cache(maxsize=1024)
def _wiring(lists: tuple[tuple[Device, ...], ...], sets: tuple[tuple[str, Counters], ...]) -> Wiring:
    totals = {counter: total for _, counters in sets for counter, total in counters}
    numbers = {counter: number for number, counter in enumerate(totals)}
    names = [name for name, _ in sets]
    problems = [f"duplicate counter set name {name}" for name in _repeated(names)]
    draws = {}
    for device in (device for devices in lists for device in devices if device.draws):
        draws[device.name] = tuple((numbers[key], amount.nanos) for key, amount in device.draws if key in numbers)
        for counter_set, name in (key for key, _ in device.draws if key not in numbers):
            missing = f"counter {name} not found in counter set {counter_set}"
            problems.append(missing if counter_set in names else f"counter set {counter_set} not found")
    return Wiring(tuple(totals), tuple(totals.values()), draws, problems[0] if problems else "")


_UNWIRED = Wiring((), (), {}, "")


def _repeated(names: Sequence[str]) -> list[str]:
    last = {name: position for position, name in enumerate(names)}
    return [] if len(last) == len(names) else [name for position, name in enumerate(names) if last[name] != position]


class Pool:
    def __init__(self, identity: PoolId, slices: Iterable[Slice], rules: Rulebook, features: Features) -> None:
        self.identity, self._rules, self._features = identity, rules, features
        self._slices = sorted(slices, key=lambda one: one.name)
        self._partitions = features["DRAPartitionableDevices"]
        self.reaches: dict[Reach, dict[Slice, None]] = {}
        self.counter_slices: list[Slice] = []  # every node sees these, whatever they say
        self._built: dict[tuple[Reach, ...], tuple[Part, ...]] = {}
        self._affected: dict[str, list[Part]] | None = None
        for one in self._slices:
            if one.counter_sets and features["counters_have_own_slices"]:
                self.counter_slices += [one] if self._partitions else []
            elif one.reach is not None:
                self.reaches.setdefault(one.reach, {})[one] = None
            elif self._partitions:
                for reach in filter(None, (device.reach for device in one.devices)):
                    self.reaches.setdefault(reach, {})[one] = None

    def parts(self, reaches: tuple[Reach, ...]) -> tuple[Part, ...]:
        """What a node gets of the pool if it is within just these reaches."""
        if reaches not in self._built:
            self._built[reaches], self._affected = self._build(reaches), None
        return self._built[reaches]

    def affected_by(self, device: str) -> Sequence[Part]:
        """The parts whose state follows this device's."""
        if len(self._built) == 1:
            return next(iter(self._built.values()))
        if self._affected is None:
            self._affected = {}
            for part in (part for parts in self._built.values() for part in parts):
                for name in _positions(part.devices).keys() | part.wiring.draws.keys():
                    self._affected.setdefault(name, []).append(part)
        return self._affected.get(device, ())

    @cached_property
    def _current(self) -> list[Slice]:
        return newest(self._slices)

    @cached_property
    def _current_wiring(self) -> Wiring:
        return self._wire(self._current)

    def _wire(self, slices: list[Slice]) -> Wiring:
        if not self._partitions:
            return _UNWIRED
        sets = tuple(entry for one in slices for entry in one.counter_sets)
        return _wiring(tuple(one.devices for one in slices), sets)

    def _build(self, reaches: tuple[Reach, ...]) -> tuple[Part, ...]:
        in_reach = {one: None for reach in reaches for one in self.reaches[reach]}
        seen = sorted(newest([*in_reach, *self.counter_slices]), key=lambda one: one.name)
        expected, generation = seen[0].siblings, seen[0].generation
        flaw = None
        if len(seen) == expected:
            wiring = self._wire(seen)
        elif not self._features["incomplete_pools_offer_nothing"]:
            wiring, flaw = _UNWIRED, self._incomplete(len(seen), expected)
        elif generation < self._current[0].generation:
            return ()
        elif len(self._current) != expected:
            return (Part(self.identity, (), (), _UNWIRED, self._incomplete(len(self._current), expected), False),)
        else:
            wiring = self._current_wiring
        problems = [f"duplicate device name {n}" for n in _repeated([d.name for one in seen for d in one.devices])]
        own_slices = self._features["counters_have_own_slices"]
        if problems or (own_slices and wiring.problem):
            flaw = Flaw("invalid", self.identity, problems[0] if problems else wiring.problem)
            return (Part(self.identity, (), (), _UNWIRED, flaw, False),)
        waits = any(device.conditions for one in seen for device in one.devices)
        if own_slices:
            return (self._part(seen, reaches, wiring, flaw, waits),)
        return tuple(self._part([one], reaches, self._wire([one]), flaw, waits) for one in seen)

    def _incomplete(self, found: int, expected: int) -> Flaw:
        return Flaw("incomplete", self.identity, f"it has {found} ResourceSlices, and resourceSliceCount is {expected}")

    def _part(
        self, slices: list[Slice], reaches: tuple[Reach, ...], wiring: Wiring, flaw: Flaw | None, waits: bool
    ) -> Part:
        devices: list[Device] = []
        each: list[Reach] = []
        for one in slices:
            if one.reach is not None:
                devices += one.devices
                each += [one.reach] * len(one.devices)
            else:
                near = [(device, device.reach) for device in one.devices if device.reach and device.reach in reaches]
                devices += [device for device, _ in near]
                each += [reach for _, reach in near]
        tainted = map(self._tainted, devices) if self._rules else devices
        return Part(self.identity, tuple(tainted), tuple(each), wiring, flaw, waits)

    def _tainted(self, device: Device) -> Device:
        # Unlike the eviction controller, the scheduler applies a rule without any selector to every device.
        added = tuple(rule.taint for rule in self._rules.hitting(self.identity, device.name, device))
        return replace(device, taints=device.taints + added) if added else device
