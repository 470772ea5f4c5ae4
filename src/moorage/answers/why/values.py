"""What `why` answers with."""

from typing import Literal

from msgspec import field

from moorage.answers.result import Result, Value
from moorage.model.objects import RawObject


class Blocker(Value, kw_only=True):
    plugin: str
    text: str
    culprits: tuple[str, ...] = ()  # the pods, claims or volumes behind it


class BlockedNodes(Value, kw_only=True):
    """Nodes that refuse for the same reasons. The words are those of the first, which is the nearest miss."""

    nodes: list[str]
    blockers: list[Blocker]
    alike: bool = True  # whether the words are true of all of them


class Edit(Value, kw_only=True):
    """A change to one object.

    `replace` is a patch that Kubernetes takes only by deleting and creating the object; `edit`, one to a manifest that
    has not been applied.
    """

    verb: Literal["patch", "replace", "edit", "delete"]
    kind: str
    name: str
    namespace: str = ""
    patch: list[RawObject] = field(default_factory=list)  # RFC 6902
    file: str = ""
    line: int | None = None


class Fix(Value, kw_only=True):
    summary: str
    result: str  # what the replay showed
    commands: list[str]
    edits: list[Edit] = field(default_factory=list)
    side_effects: list[str] = field(default_factory=list)
    adds_nodes: int = 0


class NodeScore(Value, kw_only=True):
    node: str
    total: int
    scores: dict[str, int]


class Explanation(Value, kw_only=True):
    subject: str
    outcome: str  # as in a plan, or stuck-rollout, stuck-drain...
    phase: str = ""
    pod: str = ""  # the one that stands for the others
    count: int = 1
    node: str = ""
    simulated: bool = False  # it is moorage that put it there, not the sources
    message: str = ""  # upstream's text
    recorded: str = ""  # the cluster's own scheduler's, if the sources have it
    causes: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)  # the arithmetic
    blocked: list[BlockedNodes] = field(default_factory=list)
    scores: list[NodeScore] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    searched: bool = False  # whether fixes were looked for


class Why(Result, kw_only=True):
    explanations: list[Explanation]
