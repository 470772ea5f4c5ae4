"""Print a realistic dump: 30 pods of about 6 KB for each node, with managed fields, owners, and a few still Pending.

python -m benchmarks.dump NODES [--yaml]
"""

import json
import sys
import uuid
from collections.abc import Iterator
from random import Random

import yaml

from benchmarks.parts import HOST, ZONE, Object

PODS_FOR_EACH_NODE, REPLICAS = 30, 20
TIME = "2026-06-01T10:00:00Z"
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def _fields(value: object) -> Object:
    if isinstance(value, list):
        named = (item for item in value if isinstance(item, dict))
        return {f'k:{{"name":"{item.get("name", item.get("type"))}"}}': {".": {}} | _fields(item) for item in named}
    return {f"f:{key}": _fields(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _stored(
    rng: Random, version: str, kind: str, metadata: Object, owner: Object | None = None, **body: Object
) -> Object:
    metadata |= {"uid": str(uuid.UUID(int=rng.getrandbits(128))), "creationTimestamp": TIME, "generation": 1}
    metadata["resourceVersion"] = str(rng.getrandbits(30))
    if owner:
        names = {field: owner["metadata"][field] for field in ("name", "uid")}
        metadata["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True} | names]
    entry = {"operation": "Update", "apiVersion": version, "time": TIME, "fieldsType": "FieldsV1"}
    metadata["managedFields"] = [entry | {"manager": part, "fieldsV1": _fields({part: body[part]})} for part in body]
    return {"apiVersion": version, "kind": kind, "metadata": metadata} | body


def _container(app: str, rng: Random) -> Object:
    sizes = {"cpu": f"{rng.choice([50, 100, 250, 500])}m", "memory": f"{rng.choice([128, 256, 512, 1536])}Mi"}
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    return {
        "name": "main",
        "image": f"registry.example.com/{app}:1.0.{rng.randrange(99)}",
        "env": [{"name": f"SETTING_{number}", "value": f"{rng.getrandbits(128):x}"} for number in range(10)],
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "resources": {"requests": sizes, "limits": {"memory": sizes["memory"]}},
        "livenessProbe": probe,
        "readinessProbe": probe,
    }


def _pod(rng: Random, replica_set: Object, number: int, node: str) -> Object:
    template, owner = replica_set["spec"]["template"], replica_set["metadata"]
    token, container = f"kube-api-access-{rng.getrandbits(20):05x}", template["spec"]["containers"][0]
    mount = {"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": True}
    sources = [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}, {"configMap": {"name": "ca"}}]
    patient = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    spec = template["spec"] | {
        "containers": [container | {"volumeMounts": [mount]}],
        "volumes": [{"name": token, "projected": {"defaultMode": 420, "sources": sources}}],
        "tolerations": [patient | {"key": f"node.kubernetes.io/{key}"} for key in ("not-ready", "unreachable")],
        "priority": 0,
        "restartPolicy": "Always",
    }
    status: Object = {"phase": "Pending", "qosClass": "Burstable"}
    if node:
        spec["nodeName"] = node
        state = {"name": "main", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": TIME}}}
        state |= {
            "containerID": f"containerd://{rng.getrandbits(256):x}",
            "imageID": f"sha256:{rng.getrandbits(256):x}",
        }
        state |= {"resources": container["resources"], "allocatedResources": container["resources"]["requests"]}
        conditions = [{"type": kind, "status": "True", "lastTransitionTime": TIME} for kind in _CONDITIONS]
        status |= {"phase": "Running", "startTime": TIME, "conditions": conditions, "containerStatuses": [state]}
    metadata = {"name": f"{owner['name']}-{number}", "namespace": owner["namespace"]} | template["metadata"]
    return _stored(rng, "v1", "Pod", metadata, replica_set, spec=spec, status=status)


def objects(nodes: int) -> Iterator[Object]:
    rng, room = Random(0), {"cpu": "32", "memory": "128Gi", "pods": "110"}
    images = [{"names": [f"registry.example.com/base-{n}:1"], "sizeBytes": 10**8} for n in range(30)]
    for number in range(nodes):
        labels = {HOST: f"node-{number}", ZONE: f"zone-{number % 3}", "pool": f"pool-{number % 5}"}
        status = {
            "allocatable": room,
            "capacity": room,
            "images": images,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        yield _stored(rng, "v1", "Node", {"name": f"node-{number}", "labels": labels}, spec={}, status=status)
    for number in range(nodes * PODS_FOR_EACH_NODE // REPLICAS):
        app, namespace, waiting = f"app-{number}", f"team-{number // 20}", int(number % 10 == 0)
        pod_spec, ready = {"containers": [_container(app, rng)]}, REPLICAS - waiting
        owner = None
        for kind, name, mark in (("Deployment", app, {}), ("ReplicaSet", f"{app}-5d8f", {"pod-template-hash": "5d8f"})):
            labels = {"app": app} | mark
            template = {"metadata": {"labels": labels}, "spec": pod_spec}
            spec = {"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template}
            status = {"observedGeneration": 1, "replicas": REPLICAS, "readyReplicas": ready, "availableReplicas": ready}
            status["fullyLabeledReplicas" if mark else "updatedReplicas"] = REPLICAS
            notes = {"revision": "1"} | ({"desired-replicas": "20", "max-replicas": "25"} if mark else {})
            metadata = {"name": name, "namespace": namespace, "labels": labels}
            metadata["annotations"] = {f"deployment.kubernetes.io/{key}": value for key, value in notes.items()}
            owner = _stored(rng, "apps/v1", kind, metadata, owner, spec=spec, status=status)
            yield owner
        assert owner is not None
        yield from (_pod(rng, owner, n, "" if n < waiting else f"node-{rng.randrange(nodes)}") for n in range(REPLICAS))


if __name__ == "__main__":
    if "--yaml" in sys.argv:
        items = (json.loads(json.dumps(obj)) for obj in objects(int(sys.argv[1])))
        yaml.dump_all(items, sys.stdout, yaml.CSafeDumper)
    else:
        print('{"apiVersion":"v1","kind":"List","items":[')
        for index, obj in enumerate(objects(int(sys.argv[1]))):
            print("," * bool(index) + json.dumps(obj))
        print("]}")
