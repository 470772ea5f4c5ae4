"""A device's capacities, and what a request costs of each under its request policy."""

from collections.abc import Mapping
from typing import TypeAlias

from msgspec import Struct

from moorage.model.objects import RawObject
from moorage.model.quantity import Quantity, RawQuantity, quantity

Portion: TypeAlias = tuple[tuple[str, Quantity], ...]  # an amount for each capacity name


class Capacity(Struct, frozen=True, gc=False):
    name: str
    value: Quantity
    default: Quantity | None = None
    least: Quantity | None = None
    most: Quantity | None = None
    step: Quantity | None = None
    choices: tuple[Quantity, ...] = ()

    def cost(self, asked: Quantity | None) -> Quantity | None:
        """What is charged, or None if the policy allows no amount that large."""
        if asked is None:
            return self.default or self.value
        if self.choices:
            return next((choice for choice in self.choices if choice.nanos >= asked.nanos), None)
        if self.least is None:
            return asked
        if asked.nanos < self.least.nanos:
            return self.least
        if self.step and self.step.value:
            steps = -((self.least.value - asked.value) // self.step.value)
            asked = Quantity((self.least.value + steps * self.step.value) * 10**9, "binary")
        return None if self.most and asked.nanos > self.most.nanos else asked


def _optional(raw: RawQuantity | None) -> Quantity | None:
    return None if raw is None else quantity(raw)


def capacity_of(name: str, raw: RawObject) -> Capacity:
    policy = raw.get("requestPolicy") or {}
    limits = policy.get("validRange") or {}
    return Capacity(
        name,
        quantity(raw.get("value") or 0),
        _optional(policy.get("default")),
        _optional(limits.get("min")),
        _optional(limits.get("max")),
        _optional(limits.get("step")),
        tuple(map(quantity, policy.get("validValues") or ())),
    )


def portion_of(raw: Mapping[str, RawQuantity] | None) -> Portion:
    return tuple((name, quantity(amount or 0)) for name, amount in raw.items()) if raw else ()


def charge(capacities: tuple[Capacity, ...], asked: Portion) -> Portion | str:
    """What a request costs of every capacity of a device, or why the device can never serve it."""
    wanted = dict(asked)
    costs = []
    for capacity in capacities:
        amount = wanted.pop(capacity.name, None)
        cost = capacity.cost(amount)
        if cost is None:
            return f"its request policy allows no {capacity.name} as large as {amount}"
        if cost.nanos > capacity.value.nanos:
            return f"it has {capacity.value} of {capacity.name}, and the request takes {cost}"
        costs.append((capacity.name, cost))
    return f"it has no capacity named {next(iter(wanted))}" if wanted else tuple(costs)
