"""The DynamicResources plugin."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from msgspec import Struct

from moorage.model.devices.claims import (
    EXTENDED_ANNOTATION,
    MOST_CONSUMERS,
    Consumer,
    binding_failure,
    claim_of,
    deallocated,
    pod_claim,
    reserved,
    unmet_conditions,
)
from moorage.model.errors import Doubt
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.selectors import node_terms
from moorage.model.timestamps import seconds
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.devices import extended
from moorage.scheduler.devices.allocation import allocation_for, located
from moorage.scheduler.devices.inventory import Inventory
from moorage.scheduler.devices.judge import MOST_STEPS, Judge, Verdict, judge_for
from moorage.scheduler.devices.reasons import why_not
from moorage.scheduler.plugin import (
    Context,
    Detail,
    Feasible,
    Plugin,
    Refused,
    Reservation,
    Rule,
    SchedulerError,
    Unschedulable,
    Withheld,
    normalised,
)
from moorage.scheduler.plugins.resources import counted_classically
from moorage.scheduler.view import View

_BINDING_TIMEOUT = 600
_EVENTS = {
    Verdict.NO_ROOM: "cannot allocate all claims",
    Verdict.INVALID_POOLS: "invalid resource pools were encountered",
    Verdict.TOO_HARD: "timed out trying to allocate devices",
}
_UNAVAILABLE = "resourceclaim not available on the node"


class _Order(Struct):
    """What must be allocated on some of the nodes. Nodes differ in which extended resources DRA serves there."""

    nodes: Mask | None
    claims: list[Object]
    judge: Judge
    mappings: list[RawObject] | None = None  # if the last claim is for extended resources


class _Claims(Rule):
    def __init__(self, context: Context, pod: Pod, allocated: list[Object], orders: list[_Order]) -> None:
        self._context, self._table, self._pod = context, context.table, pod
        self._allocated, self._orders = allocated, orders
        self._out_of_reach = [(claim, ~self._reach(claim)) for claim in allocated]
        self._unavailable: dict[Object, None] = {}
        everything = allocated + [claim for order in orders for claim in order.claims]
        self.scores = any(choices[0].points for obj in everything for choices in obj.view(claim_of).wish.requests)

    def _reach(self, obj: Object) -> Mask:
        raw = obj.status["allocation"]
        since = raw.get("allocationTimestamp")
        late = since and unmet_conditions(obj) and self._context.world.now > seconds(since) + _BINDING_TIMEOUT
        if late or binding_failure(obj):
            return np.zeros(len(self._table), dtype=bool)
        terms = node_terms(raw.get("nodeSelector"))
        return self._table.alive if terms is None else self._table.matching(terms)

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        for order in self._orders:
            asked = among if order.nodes is None else among & view.pick(order.nodes)
            codes = view.pick(order.judge.situations.codes)
            verdicts = order.judge.verdicts(codes, asked) * asked
            yield Refused(_EVENTS[Verdict.NO_ROOM], verdicts == 2, False, order)
            if verdicts.max(initial=0) > 2:
                for slot in np.flatnonzero(verdicts == Verdict.FAULT)[:1].tolist():
                    raise self._error(order, int(codes[slot]), view.row(slot))
                if np.count_nonzero(verdicts == Verdict.TOO_HARD):
                    message = f"the search for its devices was given up after {MOST_STEPS:,} steps on a node"
                    self._context.doubts[Doubt(self._pod.title, message)] = None
                for verdict in (Verdict.INVALID_POOLS, Verdict.TOO_HARD):
                    yield Refused(_EVENTS[verdict], verdicts == verdict, False, order)
            among = among & (verdicts <= 1)
        for claim, far in self._out_of_reach:
            if np.count_nonzero(view.pick(far) & among):
                self._unavailable[claim] = None
            yield Refused(_UNAVAILABLE, view.pick(far), False, claim)

    def _error(self, order: _Order, code: int, row: int) -> SchedulerError:
        fault = order.judge.faults[code]
        text = fault.text if fault.claim is None else f"claim {order.claims[fault.claim].path}{fault.text}"
        if fault.device is not None:
            pool, device, _ = located(self._context, row, order.judge.search(code).menu, fault.device)
            text += f"{'/'.join(pool)}/{device.name} because a claim constraint would not be satisfied"
        if fault.unsure:
            self._context.doubts[Doubt(self._pod.title, text)] = None
        return SchedulerError(f'running "DynamicResources" filter plugin: {text}')

    def explain(self, refused: Refused, row: int) -> Detail:
        if refused.event == _UNAVAILABLE:
            claim = refused.subject
            devices = ", ".join(map(str, claim.view(claim_of).holdings))
            return Detail(binding_failure(claim) or f"the claim {claim.name} already holds {devices}", (claim.key,))
        order: _Order = refused.subject
        return why_not(self._context, order.claims, order.judge.search(int(order.judge.situations.codes[row])), row)

    def score(self, feasible: Feasible) -> Numbers:
        raw = np.full(len(self._table), float(sum(map(_points_won, self._allocated))))
        for order in self._orders:
            raw += order.judge.points.take(order.judge.situations.codes) * (1 if order.nodes is None else order.nodes)
        return normalised(raw, feasible.max(raw))

    def reserve(self, pod: Pod, row: int) -> Reservation:
        consumer, changed = [Consumer(pod.name, pod.uid)], None
        prepared = [reserved(claim, consumer) for claim in self._allocated if not claim.view(claim_of).serves(pod)]
        every = list(self._allocated)
        for order in (order for order in self._orders if order.nodes is None or order.nodes[row]):
            code = int(order.judge.situations.codes[row])
            picks, menu = order.judge.picks[code], order.judge.menu(code)
            for index, claim in enumerate(order.claims):
                own = [pick for pick in picks if pick[0].claim == index]
                every.append(reserved(claim, consumer, allocation_for(self._context, claim, row, menu, own)))
                prepared.append(every[-1])
            if order.mappings is not None:
                changed = extended.with_claim(pod, order.claims[-1], order.mappings)
        holdings = [holding for claim in every for holding in claim.view(claim_of).holdings]
        doubts = [
            Doubt(pod.title, f"it is bound only once its driver reports {', '.join(unmet)}")
            for claim in every
            if (unmet := unmet_conditions(claim))
        ]
        return Reservation(tuple(prepared), tuple(map(str, holdings)), changed, tuple(doubts))

    def release(self, pod: Pod) -> tuple[str, tuple[Object, ...]]:
        for claim in self._unavailable:
            if all(consumer.uid == pod.uid for consumer in claim.view(claim_of).consumers):
                return "deallocation of ResourceClaim completed", (deallocated(claim),)
        return "still not schedulable", ()


def _points_won(obj: Object) -> int:
    claim = obj.view(claim_of)
    met = {holding.raw.get("request") for holding in claim.holdings}
    return sum(request.points for choices in claim.wish.requests for request in choices if request.name in met)


class DynamicResources(Plugin):
    per_pod = True

    def prepare(self, pod: Pod) -> Rule | None:
        claims = list(dict.fromkeys(self._claims(pod)))
        inventory = self.context.shared(Inventory)
        resources = [name for name, count in pod.shape.demand.requests.items() if count and name in inventory.resources]
        for obj in self.context.store.owned_by("ResourceClaim", pod) if resources else ():
            if EXTENDED_ANNOTATION in obj.annotations:
                claims, resources = [*claims, obj], []
        allocated, open_claims = list[Object](), list[Object]()
        for obj in claims:
            claim = obj.view(claim_of)
            (allocated if claim.allocation else open_claims).append(obj)
            if claim.allocation and len(claim.consumers) >= MOST_CONSUMERS and not claim.serves(pod):
                raise Unschedulable("resourceclaim in use")
            for request in () if claim.allocation else (one for choices in claim.wish.requests for one in choices):
                if request.class_name not in inventory.classes:
                    raise Unschedulable(f"request {request.name}: device class {request.class_name} does not exist")
        if not (claims or resources):
            return None
        return _Claims(self.context, pod, allocated, list(self._orders(pod, open_claims, resources)))

    def _claims(self, pod: Pod) -> Iterator[Object]:
        for entry in pod.shape.claims:
            claim = pod_claim(pod, entry, self.context.ledger.get)
            if isinstance(claim, str):
                raise Withheld(claim)
            if claim is not None:
                if claim.deleted is not None:
                    raise Withheld(f'resourceclaim "{claim.name}" is being deleted')
                yield claim

    def _orders(self, pod: Pod, claims: list[Object], resources: list[str]) -> Iterator[_Order]:
        classic = [counted_classically(self.context, resource) for resource in resources]
        for choice in product(*([side for side in (True, False) if (mask != side).any()] for mask in classic)):
            nodes = (
                np.logical_and.reduce([m != side for m, side in zip(classic, choice, strict=True)]) if choice else None
            )
            wanted, mappings = claims, None
            if served := [resource for resource, by_devices in zip(resources, choice, strict=True) if by_devices]:
                requests, mappings = extended.requests_for(self.context, pod, served)
                wanted = [*claims, extended.claim_for(pod, requests)]
            if wanted:
                judge = judge_for(self.context, tuple([claim.view(claim_of).wish for claim in wanted]))
                yield _Order(nodes, wanted, judge, mappings)
