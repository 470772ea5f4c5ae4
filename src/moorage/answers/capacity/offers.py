"""A kind of node that is for sale, and what a new one would have free for each waiting pod."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from math import isfinite

from msgspec import Struct

from moorage.answers.flags import node_templates
from moorage.answers.samples import open_nodes, unscheduled
from moorage.controllers.nodes.memos import JOINING
from moorage.engine import Engine
from moorage.engine.changes import joining
from moorage.engine.changes.finding import find_nodes
from moorage.model.errors import InputError, Problem
from moorage.model.pod import Pod
from moorage.model.rules import ZONE


class Offer(Struct, eq=False):
    shape: str
    price: float
    blueprints: list[joining.Blueprint]  # one for each zone; new nodes go to them in turn


def offer_of(engine: Engine, shape: str, price: float) -> Offer:
    """From a size such as `8cpu,32Gi,3zones`, a file with a Node, or `like:NODES`."""
    if not (isfinite(price) and 0 < price < 1e9):
        raise InputError(Problem(subject=f"--buy {shape}", problem="the price is out of range", fix="give one above 0"))
    if shape.startswith("like:"):
        nodes = find_nodes(f"--buy {shape}", engine.store, shape.removeprefix("like:"))
        by_zone = {node.labels.get(ZONE): node for node in reversed(nodes)}
        return Offer(shape, price, [joining.blueprint_like(engine.store, node) for node in by_zone.values()][::-1])
    templates = node_templates(shape)(engine.store.nodes())
    return Offer(shape, price, [joining.blueprint_of_manifest(node) for node in templates])


def deliver(engine: Engine, order: dict[Offer, int]) -> list[str]:
    """The nodes join together, and all that follows is played. Returns their names."""
    if sum(order.values()) > joining.MOST_NODES:
        problem = f"the pods need more than {joining.MOST_NODES:,} new nodes"
        raise InputError(Problem(subject="--buy", problem=problem, fix="offer larger ones"))
    blueprints = [one for offer, count in order.items() for one in islice(cycle(offer.blueprints), count)]
    joining.enlist(engine)
    engine.play(joining.order(engine.world, blueprints, 0, "bought", "bought"))
    names = [memo.name for memo in engine.store.all(JOINING)]
    engine.run()
    return names


def inspect(engine: Engine, offer: Offer, pods: Sequence[Pod]) -> tuple[Counter[str], list[bool]]:
    """What a new node has left beside its DaemonSets, and whether each pod could use it."""
    waiting, usable = set(engine.scheduler.queue.pods), [False] * len(pods)
    free: Counter[str] = Counter()
    for blueprint in offer.blueprints:
        with engine.trial(), unscheduled(engine):
            name = deliver(engine, {Offer(offer.shape, offer.price, [blueprint]): 1})[0]
            if (node := engine.store.node(name)) is None:
                raise InputError(
                    Problem(subject=f"--buy {offer.shape}", problem="it is no valid Node", fix="correct it")
                )
            left, row = Counter(node.allocatable), engine.scheduler.fill().row_of[name]
            new = [pod for key, pod in engine.scheduler.queue.pods.items() if key not in waiting]
            for daemon in (*engine.store.pods_on(name), *new):
                left.subtract(daemon.demand.requests | {"pods": 1})
            free |= left
            usable = [old or bool(open_nodes(engine, pod)[row]) for old, pod in zip(usable, pods, strict=True)]
    return free, usable
