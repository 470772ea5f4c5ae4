"""What a simulation must assume, because no manifest says it."""

from msgspec import Struct


class Assumptions(Struct, frozen=True, kw_only=True, rename="camel"):
    ready_after: float = 10.0  # seconds from a pod's binding until it is Running and Ready
    stop_after: float | None = None  # seconds that a deleted pod takes to go; None: its whole grace period
    node_ready_after: float = 120.0  # seconds from asking for a node, to scale up or to surge, until it takes pods
    autoscale: bool = False
    horizon: float = 24 * 3600.0  # the most cluster time that one change is played for
