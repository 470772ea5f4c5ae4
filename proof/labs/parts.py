"""The manifests and messages that labs are made of."""

import json
import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

from proof.controlplane import VERSION, Object

Document = Object | str  # a manifest for standard input; text goes as written

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
TAINTED = "node(s) had untolerated taint(s)"
UNSELECTED = "node(s) didn't match Pod's node affinity/selector"
CROWDED = "node(s) didn't match pod anti-affinity rules"
NO_VICTIMS = "No preemption victims found for incoming pod"
NO_HELP = "Preemption is not helpful for scheduling"
ON_WORKER = {HOSTNAME: "kind-worker"}


def manifest(version: str, kind: str, name: str, **fields: Any) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def node(name: str, cpu: str = "4", memory: str = "8Gi", labels: Object | None = None, **spec: Any) -> Object:
    """A Ready node. It has no address, so nothing ever tries to reach a kubelet on it."""
    capacity = {"cpu": cpu, "memory": memory, "ephemeral-storage": "100Gi", "pods": "110"}
    status = {
        "capacity": capacity,
        "allocatable": dict(capacity),
        "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        "nodeInfo": {"kubeletVersion": f"v{VERSION}", "operatingSystem": "linux", "architecture": "amd64"},
    }
    metadata = {"name": name, "labels": {HOSTNAME: name, "kubernetes.io/os": "linux"} | (labels or {})}
    return manifest("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def container(name: str = "main", image: str = "nginx:1.27", **resources: Object) -> Object:
    return {"name": name, "image": image} | ({"resources": resources} if resources else {})


def template(app: str, requests: Object | None = None, **spec: Any) -> Object:
    """A pod template labelled app=APP whose one container, unless `spec` brings others, is `main`."""
    main = container(requests=requests) if requests else container()
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [main]} | spec}


def pod(name: str, requests: Object | None = None, **spec: Any) -> Object:
    body = template(name, requests, **spec)
    return manifest("v1", "Pod", name, metadata={"name": name} | body["metadata"], spec=body["spec"])


def workload(kind: str, pods: Object, **spec: Any) -> Object:
    """A Deployment, ReplicaSet, StatefulSet or DaemonSet named after its template's app."""
    app = pods["metadata"]["labels"]["app"]
    return manifest("apps/v1", kind, app, spec={"selector": {"matchLabels": {"app": app}}, "template": pods} | spec)


def deployment(name: str, replicas: int, requests: Object | None = None, **spec: Any) -> Object:
    return workload("Deployment", template(name, requests, **spec), replicas=replicas)


def on_nodes(key: str, operator: str, *values: str) -> Object:
    """An affinity that requires nodes by one label."""
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def neighbours(kind: str, app: str, topology: str = HOSTNAME) -> Object:
    """An affinity whose `kind`, podAffinity or podAntiAffinity, is required towards an app's pods."""
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def quoted(value: Any) -> str:
    """A value as one JSON argument of a command line."""
    return shlex.quote(json.dumps(value))


def as_yaml(documents: Sequence[Document]) -> str:
    plain = (textwrap.dedent(d) if isinstance(d, str) else yaml.safe_dump(json.loads(json.dumps(d))) for d in documents)
    return "\n---\n".join(plain)


KIND_NODES = (
    node("kind-control-plane", labels={CONTROL_PLANE: ""}, taints=[{"key": CONTROL_PLANE, "effect": "NoSchedule"}]),
    node("kind-worker"),
    node("kind-worker2"),
)


THREE_NODES = [node(f"node{n}", cpu="2", memory="4Gi") for n in (1, 2, 3)]


def no_node(reasons: str, preemption: str = f"3 {NO_HELP}", nodes: int = 3) -> str:
    """The scheduler's message for a pod that fits nowhere."""
    none = f"0/{nodes} nodes are available"
    return f"{none}: {reasons}. no new claims to deallocate, preemption: {none}: {preemption}."


def toleration(key: str, effect: str = "NoSchedule", **more: object) -> Object:
    return {"key": key, "operator": "Equal" if "value" in more else "Exists", "effect": effect} | more
