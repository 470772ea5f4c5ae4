"""A pod, and the steps of its life that every pod takes."""

from functools import lru_cache
from typing import Self

from msgspec import json

from moorage.model.demand import Demand
from moorage.model.objects import Labels, Object, RawObject, clone, labels_of, set_condition
from moorage.model.shape import Shape

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
GATED_MESSAGE = "Scheduling is blocked due to non-empty scheduling gates"
_SCHEDULED = {"type": "PodScheduled", "status": "True", "lastProbeTime": None}


class Pod(Object, eq=False, gc=False):
    shape: Shape
    resized: Demand | None  # set while the status shows other requests than the spec
    node: str
    nominated: str
    phase: str
    started: float | None  # status.startTime
    ready_since: float | None  # None while it is not Ready
    restarts: int
    disruption: str  # the reason of a true DisruptionTarget condition
    claim_names: tuple[tuple[str, str], ...] = ()  # status.resourceClaimStatuses; "" where no claim was needed

    @property
    def demand(self) -> Demand:
        return self.resized or self.shape.demand

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        return self.deleted is None and self.phase not in ("Succeeded", "Failed")

    @property
    def ready(self) -> bool:
        return self.ready_since is not None

    @property
    def static(self) -> bool:
        return MIRROR_ANNOTATION in self.annotations

    def admitted(self, shape: Shape, annotations: dict[str, str] | None = None) -> Self:
        """With the spec that admission made of it, and the annotations that it added."""
        phase, merged = self.phase or "Pending", annotations and {**self.annotations, **annotations}
        pod = self.edited((_admit, shape, phase, merged))
        pod.shape, pod.phase = shape, phase
        if merged:
            pod.annotation_data = json.encode(merged)
        return pod

    def bound(self, node: str, now: float, topology: tuple[tuple[str, str], ...] = (), forget: bool = True) -> Self:
        """On a node, with the `topology` labels of it. `forget` drops the nomination."""
        pod = self.edited((_bind, node, now, topology, forget))
        pod.node, pod.nominated = node, "" if forget else self.nominated
        if topology:
            pod.labels = _with(self.labels, topology)
        return pod

    def unplaced(self, reason: str, message: str, nominated: str, now: float) -> Self:
        return self.edited((_report, reason, message, nominated, now), nominated=nominated)

    def disrupted(self, reason: str, message: str, now: float) -> Self:
        condition = {"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}
        return self.edited((set_condition, condition | {"lastProbeTime": None}, now), disruption=reason)


@lru_cache(maxsize=16384)
def _with(labels: Labels, more: tuple[tuple[str, str], ...]) -> Labels:
    return labels_of(json.encode({**labels, **dict(more)}))


def _admit(raw: RawObject, shape: Shape, phase: str, annotations: dict[str, str] | None) -> None:
    node = (raw.get("spec") or {}).get("nodeName")
    raw["spec"] = clone(shape.spec) | ({"nodeName": node} if node else {})
    status = raw["status"] = (raw.get("status") or {}) | {"phase": phase, "qosClass": shape.qos_class}
    if shape.gated and not node:
        status["conditions"] = [_SCHEDULED | {"status": "False", "reason": "SchedulingGated", "message": GATED_MESSAGE}]
    if annotations:
        raw["metadata"]["annotations"] = dict(annotations)


def _bind(raw: RawObject, node: str, now: float, topology: tuple[tuple[str, str], ...], forget: bool) -> None:
    raw["spec"]["nodeName"] = node
    set_condition(raw, _SCHEDULED, now)
    if forget:
        raw["status"].pop("nominatedNodeName", None)
    if topology:
        raw["metadata"]["labels"] = (raw["metadata"].get("labels") or {}) | dict(topology)


def _report(raw: RawObject, reason: str, message: str, nominated: str, now: float) -> None:
    set_condition(raw, _SCHEDULED | {"status": "False", "reason": reason, "message": message}, now)
    if nominated:
        raw["status"]["nominatedNodeName"] = nominated
    else:
        raw["status"].pop("nominatedNodeName", None)
