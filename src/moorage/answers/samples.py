"""What a workload's next pod would be, and the nodes that it could use."""

import numpy as np

from moorage.controllers.workloads.templates import template_of
from moorage.engine import Engine
from moorage.engine.changes.joining import PASSING_TAINTS
from moorage.model.decoding import parse
from moorage.model.defaults.pods import template_spec
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.rules import HOSTNAME, PodTerm
from moorage.model.taints import Taint
from moorage.scheduler.arrays import Mask
from moorage.scheduler.attempt import passing
from moorage.scheduler.plugin import SchedulerError, Unschedulable
from moorage.scheduler.view import View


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
    metadata = {field: given[field] for field in ("labels", "annotations") if given.get(field)}
    metadata |= {"generateName": "extra-", "namespace": namespace}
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


def open_nodes(engine: Engine, pod: Pod, claims: bool = False) -> Mask:
    """The rows that no filter refuses for good, however many pods may come. Its own `claims` count if asked for."""
    table = engine.scheduler.fill()
    try:
        attempt = engine.scheduler.attempt(pod)
        lasting = [rule for rule in attempt.filters if not rule.helped_by_pods and (claims or rule not in attempt.own)]
        return passing(lasting, View(table), table.alive)
    except (Unschedulable, SchedulerError):
        return np.zeros(len(table), dtype=bool)


def asks(engine: Engine, pod: Pod) -> dict[str, int]:
    """What it takes from a node's allocatable. An extended resource that devices may serve is left out."""
    served = any(engine.store.all("ResourceSlice")) and engine.world.features["DRAExtendedResource"]
    requests = pod.demand.requests.items()
    return {name: amount for name, amount in requests if amount and not (served and "/" in name)} | {"pods": 1}
