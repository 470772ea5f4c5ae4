"""Small manifests that show only the fields which matter to a test."""

from benchmarks.parts import gpu_slice

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def node(name, cpu="4", memory="8Gi", zone=None, labels=None, taints=(), room=None, **spec):
    room = {"cpu": cpu, "memory": memory, "pods": "110"} | (room or {})
    labels = {HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {})
    spec |= {"taints": [taint(text) for text in taints]} if taints else {}
    return manifest("v1", "Node", name, labels=labels, spec=spec, status={"capacity": room, "allocatable": room})


def container(name="main", requests=None, limits=None, **fields):
    resources = {key: value for key, value in (("requests", requests), ("limits", limits)) if value}
    return {"name": name, "image": "example.com/app:1", "resources": resources} | fields


def pod_spec(cpu=None, memory=None, **spec):
    requests = {key: value for key, value in (("cpu", cpu), ("memory", memory)) if value}
    return {"containers": [container(requests=requests)]} | spec


def pod(name, cpu=None, memory=None, app=None, namespace=None, labels=None, annotations=None, **spec):
    labels = {"app": app or name} | (labels or {})
    return manifest("v1", "Pod", name, namespace, labels, annotations, spec=pod_spec(cpu, memory, **spec))


def workload(kind, name, cpu=None, memory=None, namespace=None, fields=None, **spec):
    """`fields` go into the workload's spec, and the other keywords into the pod's."""
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(cpu, memory, **spec)}
    fields = {"selector": {"matchLabels": {"app": name}}, "template": template} | (fields or {})
    return manifest("apps/v1", kind, name, namespace, spec=fields)


def deployment(name, replicas, cpu=None, memory=None, namespace=None, fields=None, **spec):
    return workload("Deployment", name, cpu, memory, namespace, {"replicas": replicas} | (fields or {}), **spec)


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def budget(app, namespace=None, **spec):
    spec = {"selector": {"matchLabels": {"app": app}}} | spec
    return manifest("policy/v1", "PodDisruptionBudget", app, namespace, spec=spec)


def near(app, key=HOST):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def apart_from(app, key=HOST):
    return {"podAntiAffinity": {REQUIRED: [near(app, key)]}}


def spread(app, key=ZONE, when="DoNotSchedule", **more):
    return near(app, key) | {"maxSkew": 1, "whenUnsatisfiable": when} | more


def quota(name="compute", namespace=None, **hard):
    return manifest("v1", "ResourceQuota", name, namespace, spec={"hard": hard})


def gpus(node_name, count, taints=()):
    return gpu_slice(node_name, count, **{"taints": list(map(taint, taints))} if taints else {})


def gpu_claimant(name, replicas, **request):
    """A Deployment whose pods each claim one of `gpus`, with its template and the class."""
    wish = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": name} | request}]}}
    return [
        manifest("resource.k8s.io/v1", "DeviceClass", name, spec={}),
        manifest("resource.k8s.io/v1", "ResourceClaimTemplate", name, spec={"spec": wish}),
        deployment(
            name, replicas, "100m", "128Mi", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": name}]
        ),
    ]
