"""How much of each node is asked for, as `kubectl describe node` counts it."""

from moorage.answers.result import Value
from moorage.engine import Engine
from moorage.model.rules import ZONE


class NodeUse(Value, kw_only=True):
    """Amounts are millicores of CPU, and bytes or whole units of the rest."""

    name: str
    allocatable: dict[str, int]
    requested: dict[str, int]
    zone: str = ""
    pool: str = ""
    taints: tuple[str, ...] = ()
    state: str = ""  # NotReady or SchedulingDisabled


def node_use(engine: Engine) -> list[NodeUse]:
    table, uses = engine.scheduler.fill(), []
    names = [resource for resource in table.resources if not resource.startswith(" ")]
    rows = list(zip(*(map(int, table.used(resource).tolist()) for resource in names), strict=True))
    for node in engine.store.nodes():
        amounts = rows[table.row_of[node.name]]
        requested = {name: amount for name, amount in zip(names, amounts, strict=True) if amount}
        use = NodeUse(name=node.name, allocatable=node.allocatable, requested=requested, zone=node.labels.get(ZONE, ""))
        use.pool = node.pool
        if node.taints:
            use.taints = tuple(map(str, node.taints))
        if node.unschedulable or not node.ready:
            use.state = "SchedulingDisabled" if node.ready else "NotReady"
        uses.append(use)
    return uses
