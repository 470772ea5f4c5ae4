"""How many more nodes a scenario needs, so that no pod stays Pending."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice

from moorage.answers.samples import decide_alone, unscheduled
from moorage.engine import Engine
from moorage.engine.changes import AddNodes
from moorage.model.effects import Bind
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.rules import ZONE
from moorage.store import Store


def models_for(store: Store, names: Sequence[str], whole_zone: bool) -> list[str]:
    """For each lost node, one of its pool to copy. A lost zone's come from the other zones in turn."""
    lost: list[Node] = list(filter(None, map(store.node, names)))
    if not whole_zone:
        first = {(node.pool, node.labels.get(ZONE)): node.name for node in reversed(lost)}
        return [first[node.pool, node.labels.get(ZONE)] for node in lost]
    by_pool: dict[str, dict[str | None, str]] = {}
    for node in store.nodes():
        if node.ready and node.labels.get(ZONE) != lost[0].labels.get(ZONE):
            by_pool.setdefault(node.pool, {}).setdefault(node.labels.get(ZONE), node.name)
    turns = {pool: cycle(zones.values()) for pool, zones in by_pool.items()}
    return [next(turns[node.pool]) for node in lost if node.pool in turns]


def might_help(engine: Engine, models: Sequence[str], pods: Iterable[Pod]) -> bool:
    """Whether each of these pods could use an empty node of some model. It spares the replay of a large outage."""
    with engine.trial(), unscheduled(engine):
        for name in dict.fromkeys(models):
            AddNodes(like=name).begin(engine)
        engine.run()
        return all(isinstance(decide_alone(engine, pod), Bind) for pod in pods)


def fewest(models: Sequence[str], pending: int, clears: Callable[[list[AddNodes]], bool]) -> tuple[str, ...]:
    """The flags that add the fewest nodes, by bisection. None at all if twice the lost nodes do not help."""
    order = list(islice(cycle(models), min(pending, 2 * len(models))))

    def adding(count: int) -> list[AddNodes]:
        return [AddNodes(like=name, count=n, text=f"{n}xlike:{name}") for name, n in Counter(order[:count]).items()]

    if not order or not clears(adding(len(order))):
        return ()
    return tuple(map(str, adding(bisect_left(range(len(order)), True, lo=1, key=lambda n: clears(adding(n))))))
