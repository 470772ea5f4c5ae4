"""What a Deployment asks for. It is read once, and outlasts every status that is written."""

from msgspec import Struct

from moorage.controllers.workloads.actions import field, scaled
from moorage.controllers.workloads.outline import DESIRED, REVISION
from moorage.controllers.workloads.selecting import own_selector
from moorage.model.objects import LAST_APPLIED, Object, RawObject
from moorage.model.selectors import Selector

HISTORY = "deployment.kubernetes.io/revision-history"
MOST = "deployment.kubernetes.io/max-replicas"
_NOT_HANDED_DOWN = {REVISION, HISTORY, DESIRED, MOST, LAST_APPLIED}
_NEVER = 2**31 - 1


class Intent(Struct, gc=False):
    generation: int
    selector: Selector
    template: RawObject
    replicas: int
    paused: bool
    recreates: bool
    most: int  # pods that a rollout may have
    fewest: int  # pods that it must keep available
    min_ready: int
    deadline: int | None
    history_limit: int
    handed_down: dict[str, str]  # the annotations that its new ReplicaSet takes

    @property
    def sizes(self) -> dict[str, str]:
        """The annotations by which a ReplicaSet remembers what it was scaled for."""
        return {DESIRED: str(self.replicas), MOST: str(self.most)}


def intent_of(deployment: Object) -> Intent:
    spec, selector = deployment.spec, own_selector(deployment)
    replicas, deadline = field(spec, "replicas", 1), field(spec, "progressDeadlineSeconds", 600)
    strategy = spec.get("strategy") or {}
    recreates, surge, unavailable = strategy.get("type") == "Recreate", 0, 0
    if not recreates:
        limits = strategy.get("rollingUpdate") or {}
        surge = scaled(field(limits, "maxSurge", "25%"), replicas, up=True)
        unavailable = scaled(field(limits, "maxUnavailable", "25%"), replicas, up=False) or int(not surge)
    return Intent(
        generation=deployment.generation,
        selector=selector,
        template=spec["template"],
        replicas=replicas,
        paused=bool(spec.get("paused")),
        recreates=recreates,
        most=replicas + surge,
        fewest=max(replicas - unavailable, 0),
        min_ready=spec.get("minReadySeconds") or 0,
        deadline=None if deadline == _NEVER else deadline,
        history_limit=field(spec, "revisionHistoryLimit", 10),
        handed_down={name: text for name, text in deployment.annotations.items() if name not in _NOT_HANDED_DOWN},
    )
