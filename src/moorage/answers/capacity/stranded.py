"""What each pool has, and how much of what is free no typical pod can use."""

from collections import Counter
from collections.abc import Iterator
from statistics import median_low

from moorage.answers.result import Value
from moorage.engine import Engine
from moorage.model.devices import CLAIM, SLICE
from moorage.model.devices.claims import claim_name, claim_of
from moorage.model.devices.slices import PoolId, slice_of
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.store import Store

_Device = tuple[PoolId, str]
_UNLISTED = ("pods", "ephemeral-storage")


class PoolUse(Value, kw_only=True):
    """In millicores of CPU, and bytes or whole units of the rest. A DRA driver's name stands for its devices."""

    pool: str
    nodes: int
    resource: str
    allocatable: int
    requested: int
    stranded: int  # what would stay free if each node were filled with the typical pod
    typical: dict[str, int]  # the median requests of the pool's pods that ask for this resource


def pool_use(engine: Engine) -> list[PoolUse]:
    pools: dict[str, list[Node]] = {}
    for node in engine.store.nodes():
        if node.ready:
            pools.setdefault(node.pool, []).append(node)
    devices: dict[str, set[_Device]] = {}
    for published in (obj.view(slice_of) for obj in engine.store.all(SLICE)):
        if published.reach and published.reach.node:
            whole = ((published.pool, one.name) for one in published.devices if not (one.shareable or one.draws))
            devices.setdefault(published.reach.node, set()).update(whole)
    return [use for pool, nodes in sorted(pools.items()) for use in _uses(engine.store, pool, nodes, devices)]


def _uses(store: Store, pool: str, nodes: list[Node], devices: dict[str, set[_Device]]) -> Iterator[PoolUse]:
    total: Counter[str] = Counter()
    frees: list[Counter[str]] = []
    movable: list[dict[str, int]] = []
    for node in nodes:
        unheld = set(devices.get(node.name, ()))
        free = Counter(node.allocatable) + Counter(sorted(driver for (driver, _), _ in unheld))
        total.update(free)
        for pod in store.pods_on(node.name):
            if not pod.finished:
                want = pod.demand.requests | _take_devices(store, pod, unheld) | {"pods": 1}
                free.subtract(want)
                if not (pod.static or any(owner.kind == "DaemonSet" for owner in pod.owners)):
                    movable.append(want)
        frees.append(free)
    for resource in (name for name, amount in total.items() if amount and name not in _UNLISTED):
        askers = [want for want in movable if want.get(resource)]
        medians = {name: median_low([want.get(name, 0) for want in askers]) for name in total} if askers else {}
        typical = {name: amount for name, amount in medians.items() if amount}
        stranded = sum(
            max(free[resource], 0) - typical[resource] * max(min(free[name] // n for name, n in typical.items()), 0)
            for free in (frees if typical else ())
        )
        yield PoolUse(
            pool=pool,
            nodes=len(nodes),
            resource=resource,
            allocatable=total[resource],
            requested=total[resource] - sum(free[resource] for free in frees),
            stranded=stranded,
            typical=typical,
        )


def _take_devices(store: Store, pod: Pod, unheld: set[_Device]) -> dict[str, int]:
    """How many it holds, by driver. A device that pods share counts for the first of them."""
    drivers: dict[str, int] = {}
    for entry in pod.shape.claims:
        claim = store.find(CLAIM, claim_name(pod, entry) or "", pod.namespace)
        for holding in claim.view(claim_of).holdings if claim else ():
            if not holding.admin and (holding.pool, holding.device) in unheld:
                unheld.remove((holding.pool, holding.device))
                drivers[holding.pool[0]] = drivers.get(holding.pool[0], 0) + 1
    return drivers
