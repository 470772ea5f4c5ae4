"""A pod spec without its node. All pods with one spec share one shape, so whatever follows from it is done once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from moorage.model.demand import Demand, demand_of, qos_class
from moorage.model.objects import RawObject
from moorage.model.rules import Rules, rules_of

T = TypeVar("T")


class Shape:
    __slots__ = ("_views", "claims", "demand", "gated", "group", "preempts", "priority", "rules", "spec", "volumes")

    spec: RawObject  # whole if the pod is new; only the fields that bear on placement if an API server stored it
    rules: Rules
    demand: Demand
    priority: int
    preempts: bool
    gated: bool
    group: str  # the name of its PodGroup
    volumes: Sequence[RawObject]  # claims and in-line disks; no config, secrets or scratch space
    claims: Sequence[RawObject]  # spec.resourceClaims

    def __init__(self, spec: RawObject, rules: Rules | None = None) -> None:
        self.spec = spec
        self._views: dict[Hashable, Any] | None = None
        get = spec.get
        self.rules = rules or rules_of(spec)
        self.demand = demand_of(spec)
        self.priority = get("priority") or 0
        self.preempts = get("preemptionPolicy") != "Never"
        self.gated = bool(get("schedulingGates"))
        self.group = (get("schedulingGroup") and spec["schedulingGroup"].get("podGroupName")) or ""
        self.volumes = [v for v in spec["volumes"] if not DISKS.isdisjoint(v)] if get("volumes") else ()
        self.claims = get("resourceClaims") or ()

    def view(self, parse: Callable[[RawObject], T]) -> T:
        """`parse(self.spec)`, computed once."""
        if self._views is None:
            self._views = {}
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


class LazyShape(Shape):
    """Its typed fields are filled on first use: a spec that admission has yet to see needs none, and may be invalid."""

    __slots__ = ()

    def __init__(self, spec: RawObject) -> None:
        self.spec, self._views = spec, None

    def __getattr__(self, name: str) -> Any:
        if name not in Shape.__slots__ or name in ("spec", "_views"):
            raise AttributeError(name)
        views = self._views
        Shape.__init__(self, self.spec)
        self._views = views
        return getattr(self, name)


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
