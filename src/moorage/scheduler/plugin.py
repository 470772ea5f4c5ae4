"""What a plugin is.

A plugin turns a pod into a `Rule`, or into None if it has nothing to say. The rule judges all nodes at once: a filter
gives masks and a score gives an array. One predicate feeds the verdict, the event's words and the explanation.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np
from msgspec import Struct

from moorage.model.errors import Doubt
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.scheduler.arrays import EXCLUDED, Mask, Numbers
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.table import NodeTable
from moorage.scheduler.view import View
from moorage.store import World

T = TypeVar("T")
MAX_SCORE = 100
_BELOW_ANY_SCORE = -(2.0**40)


class Unschedulable(Exception):
    """Raised by `prepare` if no node can help (upstream's PreFilter), or by `reserve`."""

    def __init__(self, message: str, detail: "Detail | None" = None, after_choice: bool = False) -> None:
        super().__init__(message)
        self.detail, self.after_choice = detail, after_choice
        self.plugin = ""


class Withheld(Unschedulable):
    """Raised by `prepare` if the pod does not even enter the queue (upstream's PreEnqueue), so gets no event."""


class SchedulerError(Exception):
    """The attempt failed. The text is the pod's message, as upstream words it."""


class Refused(Struct, gc=False):
    event: str  # upstream's words
    mask: Mask  # for each slot of the view
    resolvable: bool | Mask = False  # whether removing pods might help
    subject: Any = None  # what refuses: a Taint, a Spread, a PodTerm, a resource's name, a claim's key...


class Detail(Struct, frozen=True):
    """Why one node is refused, in our words. Nodes with equal text are shown as one."""

    text: str
    culprits: tuple[Key, ...] = ()  # the pods, claims or rules behind it
    subject: Any = None  # if it is more precise than the refusal's
    shortfall: float = 0  # how far it is from passing, where that can be measured


class Reservation(Struct):
    prepared: tuple[Object, ...] = ()  # to write before the bind. The ledger assumes them, and undoes that on failure.
    devices: tuple[str, ...] = ()
    pod: Pod | None = None  # if its status changes too
    doubts: tuple[Doubt, ...] = ()


class Feasible:
    """The nodes that passed every filter, over which scores are normalised."""

    def __init__(self, total: Numbers) -> None:
        self.mask: Mask = total > EXCLUDED
        self.count = int(np.count_nonzero(self.mask))
        self.is_all = self.count == len(total)
        self._penalty = None if self.is_all else np.minimum(total, _BELOW_ANY_SCORE)

    def max(self, values: Numbers) -> float:
        """`values` are whole numbers."""
        found: float = values.item((values if self._penalty is None else values + self._penalty).argmax())
        return found

    def min(self, values: Numbers) -> float:
        found: float = values.item((values if self._penalty is None else values - self._penalty).argmin())
        return found


class Rule:
    name = ""  # the plugin's; set by the profile
    only: Collection[str] | None = None  # node names that it narrows the search to (upstream's PreFilterResult)

    filters = True
    scores = False
    constant: Numbers | float | None = None  # its score, if neither pods nor the feasible set bear on it
    static = False  # no pod can change its refusals, nor any object but a Node
    local = False  # a pod can change its refusals on that pod's node only
    helped_by_pods = False  # a pod that is bound may lift a refusal
    unreserves = False  # it must hear of a bind that falls through, so is kept until the bind is confirmed
    lists_all = False  # a node's event names every refusal of this rule, not just the first

    def is_idle(self) -> bool:
        """Whether it is plain that, as the table stands, it refuses no node and scores all alike."""
        return False

    def is_skipped(self) -> bool:
        """Whether upstream's PreFilter would drop it for now, so that not even a nominated pod counts."""
        return False

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        """Slots outside `among` are already out, so their entries may be anything."""
        return ()

    def explain(self, refused: Refused, row: int) -> Detail:
        return Detail(refused.event)

    def score(self, feasible: Feasible) -> Numbers | float:
        """From 0 to 100 in whole numbers, for each row; finite also for rows that are not feasible."""
        return 0

    def reserve(self, pod: Pod, row: int) -> Reservation | None:
        """`pod` is already counted on its node."""
        return None

    def unreserve(self, pod: Pod) -> None:
        """The bind fell through. Only state outside the ledger needs this."""

    def release(self, pod: Pod) -> tuple[str, tuple[Object, ...]] | None:
        """No node fits (upstream's PostFilter): words for the message, and objects to write that may help."""
        return None


class Context:
    """What the plugins of all profiles share."""

    def __init__(self, world: World, table: NodeTable) -> None:
        self.world, self.store, self.features, self.table = world, world.store, world.features, table
        self.ledger = Ledger(world.store)
        self.doubts: dict[Doubt, None] = {}
        self._shared: dict[Hashable, Any] = {}

    def shared(self, build: Callable[["Context"], T]) -> T:
        """`build(self)`, made once."""
        if build not in self._shared:
            self._shared[build] = build(self)
        found: T = self._shared[build]
        return found


class Plugin:
    # Whether `prepare` runs at each attempt. If not, its rule serves all pods with equal rules, namespace, labels and
    # owners until a node changes.
    per_pod: ClassVar[bool] = False

    def __init__(self, context: Context, args: RawObject) -> None:
        """Raises ValueError for bad arguments, as "field: problem"."""
        self.context, self.table, self.features, self.args = context, context.table, context.features, args

    def prepare(self, pod: Pod) -> Rule | None:
        raise NotImplementedError

    def order(self, pod: Pod) -> Any:
        """For a queueSort plugin: smaller comes first."""
        raise NotImplementedError


def normalised(raw: Numbers, highest: float) -> Numbers:
    return np.floor(raw * MAX_SCORE / highest) if highest else np.zeros(len(raw))
