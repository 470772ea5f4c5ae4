"""What a pod's claims could pick from a node's devices if all were free. Sets of devices are bits of an integer."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from moorage.model.devices.capacity import Portion, charge
from moorage.model.devices.classes import DeviceClass
from moorage.model.devices.selectors import Failure, Lens, lens_of, selects
from moorage.model.devices.wishes import Constraint, Request, Wish
from moorage.model.taints import Taint, tolerated
from moorage.scheduler.devices.pools import Draws
from moorage.scheduler.devices.situations import Layout, Traits

Value: TypeAlias = Hashable  # an attribute's type and value; None where a device lacks it


class Fault(Exception):
    """An error of the allocator. Nodes and claims share a search, so their names are filled in later."""

    def __init__(self, claim: int | None, text: str, device: int | None = None, unsure: bool = False) -> None:
        self.claim, self.text, self.device = claim, text, device
        self.unsure = unsure  # it is we who cannot evaluate the selector


class Rejection(Struct, frozen=True, gc=False):
    """The first selector that does not pass a device."""

    class_name: str  # "" for one of the request's own
    number: int
    expression: str
    failure: Failure | None


class Match(Struct, eq=False, gc=False):
    """One request against one device."""

    rejection: Rejection | None
    cost: Portion | str  # or why it has none
    nanos: tuple[int, ...] | None
    taints: tuple[Taint, ...]  # those that the request does not tolerate


class Choice(Struct, eq=False, gc=False):
    claim: int
    request: Request
    matches: list[Match]  # for each device
    selected: int
    allowed: int  # of those, the ones that no taint or gate keeps from it
    failing: int  # those for which a selector fails
    constraints: tuple[int, ...]


def bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def lens_for(wishes: Sequence[Wish], classes: Mapping[str, DeviceClass]) -> Lens:
    requests = [request for wish in wishes for choices in wish.requests for request in choices]
    expressions = [text for one in requests for text in (*classes[one.class_name].selectors, *one.selectors)]
    return lens_of(expressions, [constraint.attribute for wish in wishes for constraint in wish.constraints])


def _rejection(request: Request, device_class: DeviceClass, traits: Traits) -> Rejection | None:
    for class_name, expressions in ((device_class.name, device_class.selectors), ("", request.selectors)):
        for number, expression in enumerate(expressions):
            verdict = selects(expression, traits.description)
            if verdict is not True:
                return Rejection(class_name, number, expression, verdict or None)
    return None


def _match(request: Request, device_class: DeviceClass, traits: Traits) -> Match:
    cost = charge(traits.capacities, request.capacity)
    return Match(
        _rejection(request, device_class, traits),
        cost,
        None if isinstance(cost, str) else tuple([amount.nanos for _, amount in cost]),
        tuple([taint for taint in traits.taints if not tolerated(taint, request.tolerations)]),
    )


class Menu:
    def __init__(self, wishes: Sequence[Wish], classes: Mapping[str, DeviceClass], layouts: Sequence[Layout]) -> None:
        self.wishes = wishes
        self.flaws = [layout.flaw for layout in layouts if layout.flaw]
        self.traits: list[Traits] = []
        self.places: list[tuple[int, int]] = []  # for each device: which of the node's parts, and where in that
        self.draws: list[Draws] = []
        self.counters: list[tuple[int, str, str]] = []  # part, counter set, name
        for part, layout in enumerate(layouts):
            offset = len(self.counters)
            self.traits += layout.traits
            self.places += [(part, position) for position in range(len(layout.traits))]
            self.draws += [tuple([(offset + n, amount) for n, amount in one.draws]) for one in layout.traits]
            self.counters += [(part, *counter) for counter in layout.counters]
        self.shareable = sum(1 << device for device, one in enumerate(self.traits) if one.shareable)
        self.drawing = sum(1 << device for device, one in enumerate(self.traits) if one.draws)
        self.constraints: list[Constraint] = []
        self.values: list[list[Value]] = []  # for each constraint and device
        self.having: list[dict[Value, int]] = []  # for each constraint, the devices with each value
        self.requests: list[list[Choice]] = []
        for claim, wish in enumerate(wishes):
            numbered = list(enumerate(wish.constraints, len(self.constraints)))
            for constraint in wish.constraints:
                self._add_constraint(constraint)
            for choices in wish.requests:
                self.requests.append([self._choice(claim, one, classes[one.class_name], numbered) for one in choices])
        self.choices = [choice for choices in self.requests for choice in choices]

    def _add_constraint(self, constraint: Constraint) -> None:
        values: list[Value] = [dict(one.description.attributes).get(constraint.attribute) for one in self.traits]
        having: dict[Value, int] = {}
        for device, value in enumerate(values):
            having[value] = having.get(value, 0) | 1 << device
        self.constraints.append(constraint)
        self.values.append(values)
        self.having.append(having)

    def _choice(
        self, claim: int, request: Request, device_class: DeviceClass, constraints: list[tuple[int, Constraint]]
    ) -> Choice:
        known = {traits: _match(request, device_class, traits) for traits in dict.fromkeys(self.traits)}
        covering = tuple(number for number, constraint in constraints if request.is_among(constraint.requests))
        choice = Choice(claim, request, [known[traits] for traits in self.traits], 0, 0, 0, covering)
        for device, (traits, match) in enumerate(zip(self.traits, choice.matches, strict=True)):
            if traits.needs_gate not in ("", "DRAPartitionableDevices"):
                continue
            if match.rejection is not None:
                choice.failing |= (match.rejection.failure is not None) << device
            elif match.nanos is not None:
                choice.selected |= 1 << device
                choice.allowed |= (not match.taints and not traits.needs_gate) << device
        return choice

    @cached_property
    def kinds(self) -> list[int]:
        """Devices of one kind can stand in for each other in every request."""
        known: dict[Hashable, int] = {}
        return [known.setdefault(self._role(device), len(known)) for device in range(len(self.traits))]

    def _role(self, device: int) -> Hashable:
        traits = self.traits[device]
        verdicts = [(c.selected >> device & 1, c.allowed >> device & 1, c.failing >> device & 1) for c in self.choices]
        sizes = (traits.capacities, *(c.matches[device].nanos for c in self.choices)) if traits.shareable else None
        return *verdicts, sizes, self.draws[device], *(values[device] for values in self.values)

    def selector_fault(self, choice: Choice, device: int) -> Fault:
        rejection = choice.matches[device].rejection
        assert rejection and rejection.failure
        text = f": selector #{rejection.number}: {rejection.failure.message}"
        if rejection.class_name:
            return Fault(None, f"class {rejection.class_name}{text}", unsure=rejection.failure.unsure)
        return Fault(choice.claim, text, unsure=rejection.failure.unsure)
