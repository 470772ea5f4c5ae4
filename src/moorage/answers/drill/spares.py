"""How many more nodes a scenario needs, so that no pod stays Pending."""

from bisect import bisect_left
from collections import Counter
from itertools import cycle, islice

from moorage.answers.drill.scenarios import Blow, Range
from moorage.engine.changes import AddNodes
from moorage.model.node import Node
from moorage.model.rules import ZONE


def spares_for(stage: Range, blow: Blow, pending: int) -> tuple[str, ...]:
    """The flags that add the fewest, found by bisection. None at all if twice the lost nodes do not help."""
    models = list(islice(cycle(_models(stage, blow)), min(pending, 2 * len(blow.nodes))))

    def adding(count: int) -> list[AddNodes]:
        return [AddNodes(like=name, count=n, text=f"{n}xlike:{name}") for name, n in Counter(models[:count]).items()]

    def clears(count: int) -> bool:
        return not stage.play(blow, adding(count)).pending

    if not models or not clears(len(models)):
        return ()
    return tuple(map(str, adding(bisect_left(range(len(models)), True, lo=1, key=clears))))


def _models(stage: Range, blow: Blow) -> list[str]:
    """For each lost node, one of its pool to copy. A lost zone's come from the other zones in turn."""
    store = stage.engine.store
    lost: list[Node] = list(filter(None, map(store.node, blow.nodes)))
    if blow.unit != "zone":
        first = {(node.pool, node.labels.get(ZONE)): node.name for node in reversed(lost)}
        return [first[node.pool, node.labels.get(ZONE)] for node in lost]
    by_pool: dict[str, dict[str | None, str]] = {}
    for node in store.nodes():
        if node.ready and node.labels.get(ZONE) != blow.value:
            by_pool.setdefault(node.pool, {}).setdefault(node.labels.get(ZONE), node.name)
    turns = {pool: cycle(zones.values()) for pool, zones in by_pool.items()}
    return [next(turns[node.pool]) for node in lost if node.pool in turns]
