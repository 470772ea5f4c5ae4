"""The cheapest new nodes that place every Pending pod. A solver proposes, and the engine confirms.

The solver knows requests, DaemonSets and which pods a node admits. So its price is a floor, and its order may be too
small: the scheduler does not pack perfectly. What the engine leaves Pending is bought for in turn, and the order is
then trimmed, and its shapes swapped for cheaper ones, while the engine still places as much.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from math import ceil

from msgspec import Struct

from moorage.answers.capacity.offers import Offer, deliver, inspect
from moorage.answers.capacity.refused import refused_pods
from moorage.answers.capacity.solver import Program
from moorage.answers.findings import findings_of
from moorage.answers.result import Finding, Value
from moorage.answers.samples import asks, one_to_a_node
from moorage.answers.workloads import Workloads, wanted_by
from moorage.engine import Engine
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.shape import Shape

_Order = dict[Offer, int]
_Group = tuple[Key | None, Shape]
_MOST_ROUNDS = 40
_PLACEMENTS_FOR_SWAPS = 100_000  # each trial places every waiting pod anew
_STATEFUL = Shape({})  # a StatefulSet's pods differ in their hostname and claims, and count as one group


class Lot(Value, kw_only=True):
    shape: str
    count: int
    price: float  # of one


class Purchase(Value, kw_only=True):
    lots: list[Lot]
    price: float
    floor: float | None = None  # no set of these nodes costs less. If it equals `price`, this is the cheapest.
    unplaced: list[Finding]  # what stays Pending even so
    refused: list[Finding]  # pods that admission refuses: nothing is bought for them


class _Need(Struct, eq=False):
    want: dict[str, int]
    most: dict[Offer, int]  # on one node, for the offers that can take it


def cheapest(engine: Engine, offers: list[Offer]) -> Purchase:
    buyer = _Buyer(engine, offers)
    order, floor = buyer.propose(buyer.waiting, offers)
    best = buyer.confirmed(order, offers)
    for offer in offers if len(offers) > 1 else ():
        alone, bound = buyer.propose(buyer.waiting, [offer])
        if bound < best[1] and all(offer in need.most for need in buyer.waiting):
            best = min(best, buyer.confirmed(alone, [offer]), key=lambda outcome: outcome[:2])
    left, _, order = best
    order = buyer.exchanged(dict.fromkeys(offers, 0) | order, left, floor)
    price = _price(order)
    with engine.trial():
        deliver(engine, order)
        findings = findings_of(engine)
        unplaced, refused = [one for one in findings if one.rule == "pending"], refused_pods(engine, findings)
    lots = [Lot(shape=offer.shape, count=count, price=offer.price) for offer, count in order.items() if count]
    purchase = Purchase(lots=lots, price=round(price, 6), unplaced=unplaced, refused=refused)
    if buyer.need_new_nodes and not left:
        purchase.floor = round(min(floor, price), 6)
    return purchase


class _Buyer:
    def __init__(self, engine: Engine, offers: list[Offer]) -> None:
        self._engine, self._needs, self._trials = engine, dict[_Group, _Need](), 0
        counts, samples = self._pending()
        pods = list(samples.values())
        self._free, usable = dict[Offer, Counter[str]](), dict[Offer, list[bool]]()
        for offer in offers:
            self._free[offer], usable[offer] = inspect(engine, offer, pods)
        alike: dict[object, _Need] = {}
        for index, (group, pod) in enumerate(samples.items()):
            want, alone = asks(engine, pod), one_to_a_node(pod)
            fits = {o: min(self._free[o][name] // n for name, n in want.items()) for o in offers if usable[o][index]}
            most = {offer: 1 if alone else count for offer, count in fits.items() if count > 0}
            if most:
                likeness = tuple(want.items()), tuple(most), alone and group
                self._needs[group] = alike.setdefault(likeness, _Need(want, most))
        self.waiting = self._by_need(counts)
        # With such rules, a new node may open an old one to the pod.
        relative = any(pod.shape.rules.spread or pod.shape.rules.pod_terms for pod in pods)
        self.need_new_nodes = not (relative and engine.store.nodes())

    def _pending(self) -> tuple[Counter[_Group], dict[_Group, Pod]]:
        store, workload_of = self._engine.store, Workloads(self._engine.store)
        counts, samples = Counter[_Group](), dict[_Group, Pod]()
        for pod in self._engine.scheduler.queue.pods.values():
            key = workload_of(pod)
            if key[0] != "DaemonSet" and not pod.shape.gated:
                owner = store.get(key) if key[0] == "StatefulSet" else None
                group = (key if pod.owners else None), _STATEFUL if owner else pod.shape
                if owner and group not in samples:  # it makes its later pods only once this one is ready
                    counts[group] = max((wanted_by(owner) or 0) - len(store.owned_by("Pod", owner)), 0)
                counts[group] += 1
                samples.setdefault(group, pod)
        return counts, samples

    def _by_need(self, counts: Counter[_Group]) -> Counter[_Need]:
        needs: Counter[_Need] = Counter()
        for group, count in counts.items():
            if group in self._needs:
                needs[self._needs[group]] += count
        return needs

    def propose(self, needs: Counter[_Need], offers: Sequence[Offer]) -> tuple[_Order, float]:
        program, unit = Program(), min(offer.price for offer in offers)
        nodes = {offer: program.variable(offer.price / unit, whole=True) for offer in offers}
        shares: dict[Offer, dict[_Need, int]] = {offer: {} for offer in offers}
        for need, count in needs.items():
            homes = [offer for offer in offers if offer in need.most]
            for offer in homes:
                shares[offer][need] = program.variable()
                program.at_most([(shares[offer][need], 1), (nodes[offer], -min(need.most[offer], count))], 0)
            if homes:
                program.at_most([(shares[offer][need], -1) for offer in homes], -count)
        for offer, held in shares.items():
            for name in dict.fromkeys(name for need in held for name in need.want):
                for parts in range(1, 6):
                    terms = [
                        (x, _size(need.want.get(name, 0), self._free[offer][name], parts)) for need, x in held.items()
                    ]
                    program.at_most([*terms, (nodes[offer], -1)], 0)
        values, bound = program.solve()
        return {offer: round(values[index]) for offer, index in nodes.items()}, bound * unit

    def confirmed(self, order: _Order, offers: Sequence[Offer]) -> tuple[int, float, _Order]:
        """How many pods stay Pending, the price and the order, once it is grown and trimmed."""
        best, (left, needs), idle = order, self._left_by(order), 0
        for _ in range(_MOST_ROUNDS):
            # A pod may wait for a node in one zone, which comes in its turn.
            if not needs or idle > max(len(offer.blueprints) for offer in offers):
                break
            more = self.propose(needs, offers)[0]
            order = {offer: order[offer] + more[offer] for offer in offers}
            remaining, needs = self._left_by(order)
            best, left, idle = (order, remaining, 0) if remaining < left else (best, left, idle + 1)
        for offer in sorted(offers, key=lambda offer: -offer.price):
            best = self._trimmed(best, offer, left)
        return left, _price(best), best

    def exchanged(self, order: _Order, left: int, floor: float) -> _Order:
        """Swap nodes for cheaper ones of another shape while the engine places as much, the largest swaps first."""
        last, share = self._trials + _PLACEMENTS_FOR_SWAPS // max(self.waiting.total(), 500), 2
        while self._trials < last and _price(order) > floor * (1 + 1e-4) and share < 2 * max(2, *order.values()):
            for old, new in sorted(permutations(order, 2), key=lambda pair: -pair[0].price * order[pair[0]]):
                fewer = -(-order[old] // share)
                more = ceil(fewer * old.price / new.price - 1e-9) - 1
                swapped = order | {old: order[old] - fewer, new: order[new] + min(more, 16 * fewer)}
                if more > 0 and self._trials < last and self._left_by(swapped)[0] <= left:
                    order = self._trimmed(self._trimmed(swapped, new, left), old, left)
                    break
            else:
                share *= 2
        return order

    def _trimmed(self, order: _Order, offer: Offer, left: int) -> _Order:
        def does(count: int) -> bool:
            return self._left_by(order | {offer: count})[0] <= left

        if not order[offer] or not does(order[offer] - 1):
            return order
        return order | {offer: bisect_left(range(order[offer] - 1), True, key=does)}

    def _left_by(self, order: _Order) -> tuple[int, Counter[_Need]]:
        self._trials += 1
        with self._engine.trial():
            deliver(self._engine, order)
            counts = self._pending()[0]
        return counts.total(), self._by_need(counts)


def _price(order: _Order) -> float:
    return sum(offer.price * count for offer, count in order.items())


def _size(amount: int, room: int, parts: int) -> float:
    """A pod's share of a node. With `parts`, it is rounded so that three pods of 40 % need more than 1.2 nodes.

    These are Fekete and Schepers' dual feasible functions: pods that fit a node still add up to at most 1.
    """
    whole, rest = divmod(amount * parts, room)
    return whole / (parts - 1) if rest and parts > 1 else amount / room
