"""The search as 1.34 and 1.35 run it, while shared and partitioned devices are alpha.

Their slips change which pods fit, so we make them too, except for those that would over-allocate.
"""

from collections.abc import Sequence

from moorage.model.versions import Features
from moorage.scheduler.devices.menu import Choice, Menu, bits
from moorage.scheduler.devices.search import Search, Step
from moorage.scheduler.devices.situations import Situation


class AlphaSearch(Search):
    repeats = True

    def __init__(self, menu: Menu, situation: Situation, features: Features) -> None:
        super().__init__(menu, situation, features)
        # A device that a taint or a constraint turns down keeps what it drew from the counters.
        leaks = any(c.selected & menu.drawing & (-1 if c.constraints else ~c.allowed) for c in menu.choices)
        # The capacity is checked once more, but for a request's nth device against the nth of the slice.
        self._checks_neighbour = features["device_capacity_check_strays"] and bool(
            menu.shareable or any(choice.request.capacity for choice in menu.choices)
        )
        self._leaves_traces = leaks or self._checks_neighbour

        # After the first of all devices, a later choice of a list goes on as if it were the first choice.
        slips = any(c.request.count is None for choices in menu.requests for c in choices[1:])
        self._uses_bounds &= not slips

    def _all(self, number: int, choice: Choice, devices: Sequence[int], taken: int) -> Step:
        first = self.menu.requests[number][0]
        if choice is first or not taken:
            return super()._all(number, choice, devices, taken)
        if (count := self._count(first)) <= 1:
            return self._request(number + 1) if count else iter(())
        if first.request.count:
            return self._some(number, first, count - 1, 0)
        return super()._all(number, first, list(bits(self._everything[first])), 1)

    def _start(self) -> Step:
        if self._leaves_traces:
            # What a failed branch leaves behind bears on the next, so none can be skipped.
            if self._is_hopeless(0, None):
                return iter(())
            self._skips_twins = self._uses_bounds = False
        return super()._start()

    def _next_start(self, device: int) -> int:
        return 0 if self._leaves_traces else device

    def _accepts(self, choice: Choice, device: int, nth: int) -> bool:
        if super()._accepts(choice, device, nth):
            part, position = self.menu.places[device]
            neighbour = device - position + nth
            # Past the end of the slice, upstream crashes.
            exists = neighbour < len(self.menu.places) and self.menu.places[neighbour][0] == part
            if not (self._checks_neighbour and exists) or self.has_room(choice, neighbour):
                return True
        self._draw(self.draws(device), 1)
        return False
