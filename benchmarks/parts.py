"""The objects that workloads are made of."""

from proof.controlplane import Object
from proof.generate.case import DRA, DRIVER, HOST, ZONE, new


def node(name: str, cpu: str = "4", memory: str = "32Gi", gpus: int = 0, **labels: str) -> Object:
    room = {"cpu": cpu, "memory": memory, "pods": "110"} | ({"nvidia.com/gpu": str(gpus)} if gpus else {})
    made = new("v1", "Node", name, spec={}, status={"allocatable": room, "capacity": room})
    made["metadata"]["labels"] = {HOST: name, ZONE: f"zone-{int(name.rsplit('-', 1)[1]) % 3}", **labels}
    return made


def pod(name: str, app: str, cpu: str = "100m", memory: str = "500Mi", gpus: int = 0, **spec: object) -> Object:
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    resources |= {"limits": {"nvidia.com/gpu": str(gpus)}} if gpus else {}
    container = {"name": "main", "image": f"example.com/{app}:1", "resources": resources}
    made = new("v1", "Pod", name, "default", spec={"containers": [container], **spec})
    made["metadata"]["labels"] = {"app": app}
    return made


def gpu_slice(node_name: str, count: int, **device: object) -> Object:
    pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": f"gpu-{number}", **device} for number in range(count)]
    spec = {"driver": DRIVER, "nodeName": node_name, "pool": pool, "devices": devices}
    return new(DRA, "ResourceSlice", node_name, spec=spec)


def near(app: str, key: str) -> Object:
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def skew(app: str, key: str, when: str, most: int = 1) -> Object:
    return near(app, key) | {"maxSkew": most, "whenUnsatisfiable": when}


def having(key: str, *values: str) -> Object:
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def managing(kind: str, template: Object, replicas: int) -> Object:
    """A workload controller for pods like `template`."""
    labels = template["metadata"]["labels"]
    pods = {"metadata": {"labels": labels}, "spec": {k: v for k, v in template["spec"].items() if k != "nodeName"}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pods}
    return new("apps/v1", kind, labels["app"], "default", spec=spec)


def owning(pods: list[Object]) -> Object:
    """A ReplicaSet for these like pods, which are made to name it."""
    owner = managing("ReplicaSet", pods[0], len(pods))
    name = owner["metadata"]["name"]
    uid = owner["metadata"]["uid"] = f"uid-of-{name}"
    for member in pods:
        reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": True}
        member["metadata"]["ownerReferences"] = [reference]
    return owner
