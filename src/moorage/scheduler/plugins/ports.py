"""Keep a pod off nodes where its host ports are taken."""

from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct

from moorage.model.pod import Pod
from moorage.model.rules import HostPort
from moorage.scheduler.arrays import Mask
from moorage.scheduler.census import Cohort
from moorage.scheduler.plugin import Detail, Plugin, Refused, Rule
from moorage.scheduler.plugins.neighbours import by_node, counted_pods, listed, seen
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View


class _Taking(Struct, frozen=True):
    port: HostPort

    def weigh(self, cohort: Cohort) -> int:
        return any(map(self.port.collides, cohort.rules.ports))

    def anchors(self) -> Iterable[Sequence[Hashable]]:
        return [[(self.port.protocol, self.port.number)]]


class _Ports(Rule):
    local = True

    def __init__(self, table: NodeTable, ports: tuple[HostPort, ...]) -> None:
        self._table = table
        self._tallies = {port: table.census.tally(_Taking(port), by_node(table)) for port in ports}

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        event = "node(s) didn't have free ports for the requested pod ports"
        return [Refused(event, seen(view, tally) > 0, True, port) for port, tally in self._tallies.items()]

    def explain(self, refused: Refused, row: int) -> Detail:
        holders = counted_pods(self._table, self._tallies[refused.subject], row)
        return Detail(f"host port {refused.subject} is held by {listed(holders) or 'a nominated pod'}", holders)


class NodePorts(Plugin):
    def prepare(self, pod: Pod) -> Rule | None:
        ports = pod.shape.rules.ports
        return _Ports(self.table, ports) if ports else None
