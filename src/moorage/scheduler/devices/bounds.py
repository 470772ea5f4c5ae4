"""Counting arguments that show a search to be hopeless. Each may pass a hopeless case, but none fails a good one."""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from msgspec import Struct

from moorage.scheduler.devices.menu import Choice, bits

if TYPE_CHECKING:
    from moorage.scheduler.devices.search import Search


class Need(Struct, gc=False):
    """A request that is still to be met takes at least `count` of these devices, by one of its choices."""

    choices: Sequence[Choice]
    devices: int
    count: int


def within_reach(needs: Sequence[Need], search: "Search") -> bool:
    limited = search.menu.drawing | search.menu.shareable
    for need in needs:
        for device in bits(need.devices & limited):
            if search.short_counters(device) or not any(search.has_room(choice, device) for choice in need.choices):
                need.devices ^= 1 << device
    if not all(_is_supplied([need], search) for need in needs):
        return False
    # Admin access takes nothing from the other claims.
    rivals = [need for need in needs if not need.choices[0].request.admin]
    groups = [[need for need in rivals if not need.devices & ~devices] for devices in {n.devices for n in rivals}]
    for group in (*groups, rivals):
        if len(group) > 1 and not (_is_supplied(group, search) and _has_volume(group, search)):
            return False
    return _has_distinct_values(needs, search)


def _union(needs: Sequence[Need]) -> int:
    devices = 0
    for need in needs:
        devices |= need.devices
    return devices


def _is_supplied(needs: Sequence[Need], search: "Search") -> bool:
    """Whether their devices can be picked as often as they need."""
    menu, devices = search.menu, _union(needs)
    supply = (devices & ~menu.drawing & ~menu.shareable).bit_count()
    supply += sum(_most_shares(device, needs, search) for device in bits(devices & menu.shareable))
    cards: dict[Hashable, list[int]] = {}
    for device in bits(devices & menu.drawing & ~menu.shareable):
        cards.setdefault(menu.counters[menu.draws[device][0][0]][:2], []).append(device)
    supply += sum(_most_partitions(partitions, search) for partitions in cards.values())
    return supply >= sum(need.count for need in needs)


def _free(device: int, search: "Search") -> Sequence[int]:
    return search.room.get(device) or [capacity.value.nanos for capacity in search.menu.traits[device].capacities]


def _least_cost(device: int, need: Need) -> list[int]:
    costs = [cost for choice in need.choices if (cost := choice.matches[device].nanos) is not None]
    return [min(amounts) for amounts in zip(*costs, strict=True)]


def _how_many(amounts: list[int], free: int) -> int:
    return bisect_right(list(accumulate(sorted(amounts))), free)


def _most_shares(device: int, needs: Sequence[Need], search: "Search") -> int:
    costs = []
    for need in needs:
        if need.devices >> device & 1:
            costs += [_least_cost(device, need)] * (need.count if search.repeats else 1)
    fitting = (_how_many([cost[n] for cost in costs], free) for n, free in enumerate(_free(device, search)))
    return min(fitting, default=len(costs))


def _most_partitions(devices: list[int], search: "Search") -> int:
    drawn: dict[int, list[int]] = {}
    for device in devices:
        for counter, amount in search.menu.draws[device]:
            drawn.setdefault(counter, []).append(amount)
    excess = (len(amounts) - _how_many(amounts, search.left[counter]) for counter, amounts in drawn.items())
    return len(devices) - max(excess)


def _has_volume(needs: Sequence[Need], search: "Search") -> bool:
    """Whether enough is left of each kind of counter and capacity, summed over all cards."""
    menu = search.menu
    stock: dict[str, dict[Hashable, int]] = {}
    wanted: dict[str, int] = {}
    for need in needs:
        uses = []
        for device in bits(need.devices):
            use: dict[str, int] = {}
            if menu.shareable >> device & 1:
                amounts = zip(menu.traits[device].capacities, _least_cost(device, need), _free(device, search))  # noqa: B905
                for capacity, cost, free in amounts:
                    use[capacity.name] = cost
                    stock.setdefault(capacity.name, {})["device", device] = free
            else:
                for counter, amount in menu.draws[device]:
                    name = menu.counters[counter][2]
                    use[name] = use.get(name, 0) + amount
                    stock.setdefault(name, {})[counter] = search.left[counter]
            uses.append(use)
        for name in uses[0]:
            wanted[name] = wanted.get(name, 0) + need.count * min(use.get(name, 0) for use in uses)
    return all(amount <= sum(stock[name].values()) for name, amount in wanted.items())


def _has_distinct_values(needs: Sequence[Need], search: "Search") -> bool:
    for number, constraint in enumerate(search.menu.constraints):
        if constraint.distinct:
            covered = [need for need in needs if all(number in choice.constraints for choice in need.choices)]
            devices = _union(covered)
            if sum(bool(having & devices) for having in search.menu.having[number].values()) < len(covered):
                return False
    return True
