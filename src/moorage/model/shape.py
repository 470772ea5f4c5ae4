"""A pod spec without its node. All pods with one spec share one shape, so whatever follows from it is done once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from moorage.model.demand import Demand, demand_of, qos_class
from moorage.model.objects import RawObject
from moorage.model.rules import Rules, rules_of

T = TypeVar("T")


class Shape:
    """The typed fields are filled on first use: a spec that admission has yet to see needs none of them."""

    __slots__ = ("_views", "claims", "demand", "gated", "group", "preempts", "priority", "rules", "spec", "volumes")

    spec: RawObject  # whole if the pod is new; only the fields that bear on placement if an API server stored it
    rules: Rules
    demand: Demand
    priority: int
    preempts: bool
    gated: bool
    group: str  # the name of its PodGroup
    volumes: list[RawObject]  # claims and in-line disks; no config, secrets or scratch space
    claims: list[RawObject]  # spec.resourceClaims

    def __init__(self, spec: RawObject) -> None:
        self.spec = spec
        self._views: dict[Hashable, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in Shape.__slots__ or name in ("spec", "_views"):
            raise AttributeError(name)
        get = self.spec.get
        self.rules = rules_of(self.spec)
        self.demand = demand_of(self.spec)
        self.priority = get("priority") or 0
        self.preempts = get("preemptionPolicy") != "Never"
        self.gated = bool(get("schedulingGates"))
        self.group = (get("schedulingGroup") or {}).get("podGroupName") or ""
        self.volumes = [v for v in get("volumes") or () if not DISKS.isdisjoint(v)]
        self.claims = get("resourceClaims") or []
        return getattr(self, name)

    def view(self, parse: Callable[[RawObject], T]) -> T:
        """`parse(self.spec)`, computed once."""
        if parse not in self._views:
            self._views[parse] = parse(self.spec)
        found: T = self._views[parse]
        return found

    @property
    def qos_class(self) -> str:
        return self.view(qos_class)

    @property
    def grace(self) -> int:
        seconds: int | None = self.spec.get("terminationGracePeriodSeconds")
        return 30 if seconds is None else seconds


DISKS = frozenset(
    (
        "persistentVolumeClaim",
        "ephemeral",
        "awsElasticBlockStore",
        "azureDisk",
        "azureFile",
        "cinder",
        "gcePersistentDisk",
        "iscsi",
        "portworxVolume",
        "rbd",
        "vsphereVolume",
    )
)
