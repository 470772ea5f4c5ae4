"""The allocation for one node: depth first through claims, requests, choices and devices, and the first fit wins.

That order decides which devices a pod gets, so it is upstream's. What we add only skips branches that must fail: a
device like one that has just failed in the same place, and whatever `bounds` shows to be out of reach.
"""

from collections.abc import Hashable, Iterator, Sequence
from operator import le, sub
from typing import TypeAlias

from msgspec import Struct

from moorage.model.devices.claims import MOST_DEVICES
from moorage.model.versions import Features
from moorage.scheduler.devices.bounds import Need, within_reach
from moorage.scheduler.devices.menu import Choice, Fault, Menu, Value, bits
from moorage.scheduler.devices.pools import Draws
from moorage.scheduler.devices.situations import Situation

Pick: TypeAlias = tuple[Choice, int]
# Each step yields the steps that follow from it, or None when all is allocated. Recursion would overflow the stack.
Step: TypeAlias = Iterator["Step | None"]


class OutOfSteps(Exception):
    pass


class _Undo(Struct, gc=False):
    draws: Draws
    busy: int
    own: int
    room: tuple[int, ...] | None


class Search:
    repeats = False  # whether one request may get several shares of one device

    def __init__(self, menu: Menu, situation: Situation, features: Features) -> None:
        self.menu, self.features = menu, features
        self.steps = 0
        self.picks: list[Pick] = []
        self.busy = 0  # held whole, by others or by this search
        self.room: dict[int, tuple[int, ...]] = {}  # what is left of each device that has shares out
        self.left: list[int] = []
        offset = 0
        for look in situation:
            self.busy |= look.state.busy << offset
            self.room.update((offset + position, free) for position, free in look.state.room)
            self.left += look.state.left
            offset += len(look.layout.traits)
        self._own = [0] * len(menu.wishes)  # what each claim has picked whole
        self._sizes = [0] * len(menu.wishes)
        self._matched: list[list[Value]] = [[] for _ in menu.constraints]
        # Upstream's distinctAttribute remembers only the latest device of each request, and forgets it on the way back.
        self._distinct: list[dict[str, Value]] = [{} for _ in menu.constraints]
        self._everything: dict[Choice, int] = {}  # what each request for all devices must get
        self._limit = 0
        self._has_failed = False  # until then, bounds would only cost time
        self._skips_twins = True
        # A branch that must fail may yet end in an error, which must not be missed.
        self._uses_bounds = not any(c.failing or (c.constraints and c.request.count is None) for c in menu.choices)

    def run(self, limit: int) -> bool:
        """Whether `picks` is an allocation. Raises Fault, or OutOfSteps after `limit` steps."""
        self._limit = limit
        self._check()
        stack = [self._start()]
        while stack:
            for step in stack[-1]:
                if step is None:
                    return True
                stack.append(step)
                break
            else:
                stack.pop()
        return False

    def _check(self) -> None:
        """The errors that come before any search."""
        least = [0] * len(self.menu.wishes)
        for choices in self.menu.requests:
            for choice in choices:
                if choice.request.count is None:
                    self._everything[choice] = self._all_devices(choice)
            least[choices[0].claim] += min(map(self._count, choices))
        for claim, count in enumerate(least):
            if count > MOST_DEVICES:
                raise Fault(claim, f": number of requested devices {count} exceeds the claim limit of {MOST_DEVICES}")
        if not self.features["invalid_pools_reject_nodes"] and self.menu.requests:
            for flaw in self.menu.flaws:
                if flaw.kind == "invalid":
                    raise Fault(None, f"pool {flaw.pool[1]} is invalid: {flaw.reason}")

    def _all_devices(self, choice: Choice) -> int:
        for flaw in self.menu.flaws:
            state = "being updated" if flaw.kind == "incomplete" else "invalid"
            text = f"asks for all devices, but resource pool {'/'.join(flaw.pool)} is currently {state}"
            raise Fault(choice.claim, f", request {choice.request.own_name}: {text}")
        for device in bits(choice.failing):
            raise self.menu.selector_fault(choice, device)
        return sum(1 << device for device in bits(choice.selected) if self.has_room(choice, device))

    def _count(self, choice: Choice) -> int:
        return choice.request.count or self._everything[choice].bit_count()

    # The walk

    def _start(self) -> Step:
        return self._request(0)

    def _request(self, number: int) -> Step:
        if number == len(self.menu.requests):
            yield None
            return
        for choice in self.menu.requests[number]:
            count = self._count(choice)
            if count and self._sizes[choice.claim] + count <= MOST_DEVICES:
                if choice.request.count:
                    yield self._some(number, choice, count, 0)
                else:
                    yield self._all(number, choice, list(bits(self._everything[choice])), 0)

    def _all(self, number: int, choice: Choice, devices: Sequence[int], taken: int) -> Step:
        if taken == len(devices):
            yield self._request(number + 1)
            return
        self._spend(1)
        device = devices[taken]
        if not self._taken(choice) >> device & 1 and (undo := self._take(choice, device, taken)):
            yield self._all(number, choice, devices, taken + 1)
            self._give_back(undo)

    def _some(self, number: int, choice: Choice, missing: int, start: int) -> Step:
        if not missing:
            yield self._request(number + 1)
            return
        if self._has_failed and self._is_hopeless(number, (choice, missing, start)):
            return
        failed: set[Hashable] = set()
        for device in bits(((choice.selected | choice.failing) & ~self._taken(choice)) >> start << start):
            self._spend(1)
            if choice.failing >> device & 1:
                raise self.menu.selector_fault(choice, device)
            if failed and self._kind(device) in failed:
                continue
            if undo := self._take(choice, device, self._count(choice) - missing):
                yield self._some(number, choice, missing - 1, self._next_start(device))
                self._give_back(undo)
                self._has_failed = True
                if self._is_hopeless(number, (choice, missing, device)):
                    return
                if self._skips_twins:
                    failed.add(self._kind(device))

    def _next_start(self, device: int) -> int:
        return device + 1

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._limit:
            raise OutOfSteps

    # One device

    def _taken(self, choice: Choice) -> int:
        return self._own[choice.claim] if choice.request.admin else self.busy

    def has_room(self, choice: Choice, device: int) -> bool:
        cost = choice.matches[device].nanos
        return cost is not None and all(map(le, cost, self.room.get(device, ())))

    def draws(self, device: int) -> Draws:
        """What picking it would take from the counters. A shared device draws once for all its shares."""
        return () if device in self.room and self.menu.traits[device].shareable else self.menu.draws[device]

    def short_counters(self, device: int) -> list[int]:
        return [counter for counter, amount in self.draws(device) if amount > self.left[counter]]

    def _take(self, choice: Choice, device: int, nth: int) -> _Undo | None:
        if not self.has_room(choice, device) or self.short_counters(device):
            return None
        undo = _Undo(self.draws(device), self.busy, self._own[choice.claim], self.room.get(device))
        if not self._accepts(choice, device, nth):
            return None
        self._draw(undo.draws, 1)
        traits = self.menu.traits[device]
        if traits.shareable:
            free = undo.room or [capacity.value.nanos for capacity in traits.capacities]
            self.room[device] = tuple(map(sub, free, choice.matches[device].nanos or ()))
        else:
            self.busy |= 1 << device
            self._own[choice.claim] |= 1 << device
        self._sizes[choice.claim] += 1
        self.picks.append((choice, device))
        return undo

    def _accepts(self, choice: Choice, device: int, nth: int) -> bool:
        """Whether taints and constraints let it be the request's nth device. If so, the constraints now count it."""
        if not choice.allowed >> device & 1:
            return False
        for done, number in enumerate(choice.constraints):
            value = self.menu.values[number][device]
            if not self._satisfies(number, value):
                if choice.request.count is None:
                    raise Fault(choice.claim, f", request {choice.request.own_name}: cannot add device ", device)
                self._forget(choice, choice.constraints[:done])
                return False
            if self.menu.constraints[number].distinct:
                self._distinct[number][choice.request.parent] = value
            else:
                self._matched[number].append(value)
        return True

    def _satisfies(self, number: int, value: Value) -> bool:
        matched = self._matched[number]
        return value is not None and value not in self._distinct[number].values() and matched[:1] in ([], [value])

    def _forget(self, choice: Choice, constraints: Sequence[int]) -> None:
        for number in constraints:
            self._distinct[number].pop(choice.request.parent, None)
            del self._matched[number][-1:]

    def _draw(self, draws: Draws, sign: int) -> None:
        for counter, amount in draws:
            self.left[counter] -= sign * amount

    def _give_back(self, undo: _Undo) -> None:
        choice, device = self.picks.pop()
        self._sizes[choice.claim] -= 1
        self.busy, self._own[choice.claim] = undo.busy, undo.own
        if undo.room is None:
            self.room.pop(device, None)
        else:
            self.room[device] = undo.room
        self._draw(undo.draws, -1)
        self._forget(choice, choice.constraints)

    # Pruning

    def _kind(self, device: int) -> Hashable:
        return self.menu.kinds[device], self.room.get(device), self.busy >> device & 1

    def _is_hopeless(self, number: int, current: tuple[Choice, int, int] | None) -> bool:
        """Whether the requests from this one on cannot all be met. `current` is its choice, missing count and start."""
        if not self._uses_bounds:
            return False
        needs = []
        for choices in self.menu.requests[number + bool(current) :]:
            devices = 0
            for choice in choices:
                devices |= self._open(choice)
            needs.append(Need(choices, devices, max(1, min(map(self._count, choices)))))
        if current:
            choice, missing, start = current
            needs.append(Need([choice], self._open(choice) >> start << start, missing))
        self._spend(sum(1 + need.devices.bit_count() for need in needs))
        return not within_reach(needs, self)

    def _open(self, choice: Choice) -> int:
        """The devices that the choice might still get."""
        devices = choice.allowed & ~self._taken(choice)
        for number in choice.constraints:
            having = self.menu.having[number]
            devices &= having[self._matched[number][0]] if self._matched[number] else ~having.get(None, 0)
            for request, value in self._distinct[number].items():
                if request != choice.request.parent:
                    devices &= ~having[value]
        return devices
