"""What a workload's next pod would be, and the nodes that it could use."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from moorage.controllers.workloads.templates import template_of
from moorage.engine import Engine
from moorage.engine.changes.joining import PASSING_TAINTS
from moorage.model.decoding import parse
from moorage.model.defaults.pods import TEMPLATE_PATHS, template_spec
from moorage.model.effects import Bind, Unplaced
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.rules import HOSTNAME, PodTerm
from moorage.model.shape import Shape
from moorage.model.taints import Taint
from moorage.scheduler.arrays import Mask
from moorage.scheduler.attempt import passing
from moorage.scheduler.plugin import SchedulerError, Unschedulable
from moorage.scheduler.view import View

WORKLOAD_KINDS = tuple(kind for kind in TEMPLATE_PATHS if kind != "PodTemplate")


def template_in(obj: Object) -> RawObject | None:
    """None if it makes no pods."""
    if isinstance(obj, Pod):
        return template_of(obj)
    if "." in obj.kind or template_spec(obj.raw) is None:
        return None
    template: RawObject = (obj.spec["jobTemplate"]["spec"] if obj.kind == "CronJob" else obj.spec)["template"]
    return template


def bare_pod(template: RawObject, namespace: str) -> Object:
    """It has no owner, and gets a new name each time that it is created."""
    given = template.get("metadata") or {}
    # With its Job's uid among its labels, the Job would adopt it.
    labels = {key: value for key, value in (given.get("labels") or {}).items() if not key.endswith("controller-uid")}
    metadata = {
        "generateName": "extra-",
        "namespace": namespace,
        "labels": labels,
        "annotations": given.get("annotations"),
    }
    return parse({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def is_lasting(taint: Taint) -> bool:
    """Set by an admin, not by a node's state or an autoscaler."""
    return not taint.key.startswith(PASSING_TAINTS)


def repels_itself(pod: Pod) -> list[PodTerm]:
    """Its required anti-affinity terms that its own replicas match."""
    return [
        term
        for term in pod.shape.rules.pod_terms
        if term.repels and term.weight is None and term.selector.matches(pod.labels)
        if not term.namespaces or pod.namespace in term.namespaces
        if term.namespace_selector is None or not term.namespace_selector.requirements
    ]


def one_to_a_node(pod: Pod) -> bool:
    return bool(pod.shape.rules.ports) or any(term.topology_key == HOSTNAME for term in repels_itself(pod))


def open_nodes(engine: Engine, pod: Pod) -> Mask:
    """The rows that no filter refuses for good, however many pods may come."""
    table = engine.scheduler.fill()
    try:
        lasting = [rule for rule in engine.scheduler.attempt(pod).filters if not rule.helped_by_pods]
        return passing(lasting, View(table), table.alive)
    except (Unschedulable, SchedulerError):
        return np.zeros(len(table), dtype=bool)


def without_claims(pod: Pod) -> Pod:
    """What it shares with its siblings, whose claims and groups are others."""
    return replace(pod, shape=Shape(pod.shape.spec | dict.fromkeys(("volumes", "resourceClaims", "schedulingGroup"))))


def decide_alone(engine: Engine, pod: Pod) -> Bind | Unplaced:
    """What the scheduler would decide, if this pod came first. Nothing is kept."""
    scheduler = engine.scheduler
    scheduler.fill()
    profile = scheduler.profiles.get(pod.shape.rules.scheduler_name) or next(iter(scheduler.profiles.values()))
    nominated = scheduler.suspend_nomination(pod)
    decision = scheduler.placer.place(profile, pod, nominated)
    if isinstance(decision, Bind):
        scheduler.placer.undo(decision.pod)
    scheduler.nominate(pod, nominated)
    return decision


@contextmanager
def unscheduled(engine: Engine) -> Iterator[None]:
    """Meanwhile the scheduler rests, so that new nodes stay empty."""
    usual, engine.scheduling = engine.scheduling, False
    try:
        yield
    finally:
        engine.scheduling = usual


def asks(engine: Engine, pod: Pod) -> dict[str, int]:
    """What it takes from a node's allocatable. An extended resource that devices may serve is left out."""
    served = any(engine.store.all("ResourceSlice")) and engine.world.features["DRAExtendedResource"]
    requests = pod.demand.requests.items()
    return {name: amount for name, amount in requests if amount and not (served and "/" in name)} | {"pods": 1}
