"""Nodes whose devices look alike, and are equally free, are in one situation, and a claim is judged once for each.

What a device looks like depends on who looks: a claim that never reads `uuid` cannot tell two cards apart by it.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from msgspec import Struct

from moorage.model.devices.capacity import Capacity
from moorage.model.devices.selectors import Description, Lens, described
from moorage.model.devices.slices import Counter, Device
from moorage.model.taints import Taint
from moorage.model.versions import Features
from moorage.scheduler.arrays import Rows
from moorage.scheduler.devices.pools import Draws, Flaw, Part, State

T = TypeVar("T")
_MOST_JUDGES = 512


class Traits(Struct, frozen=True, gc=False, cache_hash=True):
    """All that the search knows of a device."""

    description: Description
    capacities: tuple[Capacity, ...]
    shareable: bool
    draws: Draws
    taints: tuple[Taint, ...]  # those that repel
    needs_gate: str  # a gate that is off, and without which it is never picked


class Layout(Struct, eq=False, gc=False):
    traits: tuple[Traits, ...]
    counters: tuple[Counter, ...]
    flaw: Flaw | None


class Look(Struct, eq=False, gc=False):
    layout: Layout
    state: State


Situation: TypeAlias = tuple[Look, ...]  # one for each of a node's parts


class Situations:
    def __init__(self, lens: Lens, features: Features) -> None:
        self.codes: Rows = np.zeros(0, dtype=np.intp)  # for each row, a position in `known`
        self.known: list[Situation] = []
        self.stale: dict[Part, None] = {}
        self._lens, self._features = lens, features
        self._parts: Sequence[Sequence[Part]] = ()
        self._seats: dict[Part, dict[int, list[int]]] = {}  # the rows that have a part, by its position among theirs
        self._code_of: dict[Situation, int] = {}
        self._looks: dict[tuple[Layout, State], Look] = {}
        self._layouts: dict[Hashable, Layout] = {}
        self._layout_of: dict[Part, Layout] = {}
        self._judges: dict[Hashable, Any] = {}

    @property
    def littered(self) -> bool:
        """Most of what is known is about the past."""
        return max(len(self.known), len(self._layouts)) > 4 * len(self.codes) + 4096

    def judge(self, key: Hashable, build: Callable[[], T]) -> T:
        """`build()`, kept for as long as the codes keep their meaning."""
        if key not in self._judges:
            if len(self._judges) >= _MOST_JUDGES:
                del self._judges[next(iter(self._judges))]
            self._judges[key] = build()
        found: T = self._judges[key]
        return found

    def update(self, parts: Sequence[Sequence[Part]], state: Callable[[Part], State]) -> None:
        if parts is not self._parts:
            self._reseat(parts, state)
        for part in self.stale:
            look = self._look(part, state(part))
            for position, rows in self._seats.get(part, {}).items():
                before = self.codes.take(rows).tolist()
                after = {
                    code: self._code((*self.known[code][:position], look, *self.known[code][position + 1 :]))
                    for code in dict.fromkeys(before)
                }
                self.codes.put(rows, [after[code] for code in before])
        self.stale.clear()

    def _reseat(self, parts: Sequence[Sequence[Part]], state: Callable[[Part], State]) -> None:
        self._parts, self._seats, self.stale = parts, {}, {}
        for row, seated in enumerate(parts):
            for position, part in enumerate(seated):
                self._seats.setdefault(part, {}).setdefault(position, []).append(row)
        self._layout_of = {part: self._layout_of.get(part) or self._layout(part) for part in self._seats}
        looks = {part: self._look(part, state(part)) for part in self._seats}
        self.codes = np.array([self._code(tuple([looks[part] for part in seated])) for seated in parts], dtype=np.intp)

    def _code(self, situation: Situation) -> int:
        code = self._code_of.setdefault(situation, len(self.known))
        if code == len(self.known):
            self.known.append(situation)
        return code

    def _look(self, part: Part, state: State) -> Look:
        layout = self._layout_of[part]
        return self._looks.setdefault((layout, state), Look(layout, state))

    def _layout(self, part: Part) -> Layout:
        """Found by the identity of the devices if that will do, else by what they look like."""
        identity = part.devices, part.wiring, part.flaw
        if identity not in self._layouts:
            traits = tuple([self._traits(device, part.wiring.draws.get(device.name, ())) for device in part.devices])
            content = traits, part.wiring.counters, part.flaw
            self._layouts[identity] = self._layouts.setdefault(content, Layout(*content))
        return self._layouts[identity]

    def _traits(self, device: Device, draws: Draws) -> Traits:
        on = self._features
        needed = ["DRADeviceBindingConditions", "DRAResourceClaimDeviceStatus"] if device.conditions else []
        needed += ["DRAPartitionableDevices"] if device.draws else []
        return Traits(
            described(device, self._lens),
            device.capacities if on["DRAConsumableCapacity"] else (),
            device.shareable and on["DRAConsumableCapacity"],
            draws,
            tuple([one.taint for one in device.taints if one.taint.repels and on["DRADeviceTaints"]]),
            next((gate for gate in needed if not on[gate]), ""),
        )
