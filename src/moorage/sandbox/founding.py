"""A sandbox from sources: they get what every cluster has, and kind's nodes if they bring none."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from moorage import manifests
from moorage.controllers.nodes.lifecycle import HEALTHY, condition
from moorage.engine import Engine, Rejected, load
from moorage.engine.loading import choose_features
from moorage.model.assumptions import Assumptions
from moorage.model.decoding import memo, parse, revised
from moorage.model.dotted import dig, with_value
from moorage.model.errors import InputError, Refusal
from moorage.model.kinds import SYSTEM_PRIORITIES
from moorage.model.objects import INTERNAL_GROUP, Object, RawObject, clone, set_condition
from moorage.model.timestamps import timestamp
from moorage.model.versions import PATCH_LEVELS, Features
from moorage.sandbox import kind, state
from moorage.sandbox.catalog import CRD, kind_defined_by
from moorage.sandbox.job_time import JOB_TIME
from moorage.sandbox.services import with_addresses

_AT_ONCE = Assumptions(ready_after=0, stop_after=0)
_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")

_SERVICE = {"clusterIP": "10.96.0.1", "ports": [{"name": "https", "port": 443, "targetPort": 6443}]}
_log = logging.getLogger(__name__)


def found(
    objects: Sequence[Object] = (),
    kubernetes_version: str | None = None,
    feature_gates: Mapping[str, bool] | None = None,
    scheduler: bool = True,
    jobs_take: float | None = None,
    **times: float | None,
) -> Engine:
    """`times` are fields of `Assumptions`. By default pods start and stop at once."""
    version, gates = kubernetes_version, feature_gates
    saved, now, assumptions = state.record_in(objects), time.time(), _AT_ONCE
    configs = [kind.config_of(obj) for obj in objects if obj.kind == kind.KIND_CLUSTER]
    objects = [obj for obj in objects if obj.kind != kind.KIND_CLUSTER and obj.key != state.STATE]
    if saved is not None:
        version, gates = version or saved.kubernetes_version, {**saved.gates, **(gates or {})}
        now, assumptions = saved.now, saved.assumptions
    elif not configs and all(obj.kind != "Node" for obj in objects):
        configs = [kind.DEFAULT]
    for config in configs:
        version, gates = version or config.version, {**config.feature_gates, **(gates or {})}
        objects += kind.nodes_of(config)
    if configs and all(obj.kind != "StorageClass" for obj in objects):
        objects.append(kind.storage_class())
    features = choose_features(objects, version, gates)[0]
    if problems := manifests.invalidities([obj for obj in objects if not (obj.uid and obj.created)], features):
        raise InputError(problems)
    objects = list(_completed(objects, features, now))
    if saved is None:
        given = {obj.key for obj in objects}
        objects[:0] = [obj for obj in map(parse, _furniture(objects)) if obj.key not in given]
    # With one seed, a sandbox would give out the uids that a dump of an earlier one holds.
    seed = secrets.randbits(48)
    assumptions = replace(assumptions, **{name: seconds for name, seconds in times.items() if seconds is not None})
    engine = load(objects, version, gates, assumptions=assumptions, now=now, complete=True, seed=seed)
    engine.scheduling = scheduler
    if jobs_take is not None:
        engine.store.put(memo(JOB_TIME, seconds=jobs_take))
    _allot_addresses(engine)
    for step in engine.steps:
        if isinstance(step.action, Rejected):
            _log.warning("%s was not created: %s", step.action.obj.title, step.action.refusal)
    return engine


def reporting(node: RawObject, features: Features, now: float) -> RawObject:
    """A node that shows no conditions gets those of a healthy kubelet."""
    if dig(node, "status.conditions"):
        return node
    node = node | {"status": clone(node.get("status") or {})}
    for healthy in HEALTHY.items():
        set_condition(node, condition(*healthy) | {"lastHeartbeatTime": timestamp(now)}, now)
    if dig(node, "status.nodeInfo.kubeletVersion"):
        return node
    blank = "bootID containerRuntimeVersion kernelVersion kubeProxyVersion machineID osImage systemUUID"
    info = dict.fromkeys(blank.split(), "") | {"architecture": "amd64", "operatingSystem": "linux"}
    return with_value(node, "status.nodeInfo", info | {"kubeletVersion": f"v{PATCH_LEVELS[features.version]}"})


def _completed(objects: Sequence[Object], features: Features, now: float) -> Iterator[Object]:
    namespaced = {kind_defined_by(obj) for obj in objects if obj.kind == CRD and obj.spec.get("scope") == "Namespaced"}
    for obj in objects:
        if obj.kind == "Node" and not obj.uid:
            yield revised(obj, reporting(obj.raw, features, now))
        elif obj.kind == "Namespace" and not obj.status:
            yield revised(obj, with_value(obj.raw, "status.phase", "Active"))
        elif obj.kind in namespaced and not obj.namespace:
            yield revised(obj, with_value(obj.raw, "metadata.namespace", "default"))
        else:
            yield obj


def _furniture(objects: Sequence[Object]) -> Iterator[RawObject]:
    homes = {obj.namespace for obj in objects if obj.namespace and not obj.kind.endswith(INTERNAL_GROUP)}
    for name in sorted(homes.union(_NAMESPACES)):
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "status": {"phase": "Active"}}
    for name, value in SYSTEM_PRIORITIES.items():
        yield {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
        }
    metadata = {"name": "kubernetes", "labels": {"component": "apiserver", "provider": "kubernetes"}}
    yield {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": _SERVICE}


def _allot_addresses(engine: Engine) -> None:
    for service in list(engine.store.all("Service")):
        if not service.spec.get("clusterIPs"):
            try:
                engine.store.put(revised(service, with_addresses(engine.store, service.raw, service)))
            except Refusal as refusal:
                _log.warning("%s", refusal)
