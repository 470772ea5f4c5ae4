"""The rest of the cluster: its objects, its kubelets, and the controllers of claims and volumes."""

import asyncio
from collections.abc import Callable
from random import Random

from benchmarks import parts
from proof.controlplane import Object
from proof.generate.case import DRA, HOST, REQUIRED, new
from proof.simulation.server import Server

CPUS, GPUS, DISKS = 4, 2, 2  # of each node
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_DISK = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local", "volumeMode": "Filesystem"}


class Cluster:
    def __init__(self, server: Server, random: Random) -> None:
        self.server, self.random = server, random
        self.pods, self.nodes = server.objects["Pod"], server.objects["Node"]
        server.observers.append(self._react)
        server.create(new(DRA, "DeviceClass", "gpu", spec={}))
        local = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
        server.create(new("storage.k8s.io/v1", "StorageClass", "local", **local))

    def add_node(self, name: str) -> None:
        self.server.create(parts.node(name, str(CPUS)))
        if name in self.server.objects["ResourceSlice"]:
            return
        self.server.create(parts.gpu_slice(name, GPUS))
        here = {"nodeAffinity": {"required": {"nodeSelectorTerms": [parts.having(HOST, name)]}}}
        spec = _DISK | here | {"capacity": {"storage": "1Gi"}, "local": {"path": "/mnt"}}
        for disk in range(DISKS):
            self.server.create(
                new("v1", "PersistentVolume", f"{name}.{disk}", spec=spec, status={"phase": "Available"})
            )

    def add_pod(self, name: str, cpus: int = 1, priority: int = 0, needs: str = "", **spec: object) -> None:
        """`needs` is "gpu", "disk" or "solitude". A claim has its pod's name, and outlives it."""
        if needs == "gpu":
            wish = {"name": "gpu", "exactly": {"deviceClassName": "gpu", "allocationMode": "ExactCount", "count": 1}}
            self._ensure(new(DRA, "ResourceClaim", name, "default", spec={"devices": {"requests": [wish]}}))
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        elif needs == "disk":
            size = {"resources": {"requests": {"storage": "1Gi"}}}
            self._ensure(
                new("v1", "PersistentVolumeClaim", name, "default", spec=_DISK | size, status={"phase": "Pending"})
            )
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        elif needs == "solitude":
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [parts.near(needs, HOST)]}}
        pod = parts.pod(name, needs or "plain", str(cpus), priority=priority, schedulerName="moorage", **spec)
        self.server.create(pod | {"status": {"phase": "Pending"}})

    def touch(self, obj: Object) -> None:
        """As any controller may, which makes every write that is under way conflict."""
        self.server.write(
            obj | {"metadata": obj["metadata"] | {"annotations": _annotated(obj, touched=str(self.random.random()))}}
        )

    def _ensure(self, obj: Object) -> None:
        if obj["metadata"]["name"] not in self.server.objects[obj["kind"]]:
            self.server.create(obj)

    def _react(self, _: str, old: Object | None, new: Object | None) -> None:
        obj = new or old
        name = obj["metadata"]["name"]
        if obj["kind"] == "Pod" and new and "nodeName" in new["spec"]:
            self._soon(self._run_pod, name, new["metadata"]["uid"])
        elif obj["kind"] == "ResourceClaim" or (obj["kind"] == "Pod" and not new):
            self._soon(self._release_claim, name)
        elif obj["kind"] == "PersistentVolume" and "claimRef" in obj["spec"]:
            self._soon(self._bind_volume, name)

    def _soon(self, work: Callable[..., None], *arguments: str) -> None:
        asyncio.get_running_loop().call_later(self.random.random() * 3, work, *arguments)

    def _run_pod(self, name: str, uid: str) -> None:
        if (pod := self.pods.get(name)) and pod["metadata"]["uid"] == uid:
            if "deletionTimestamp" in pod["metadata"]:
                self.server.remove(pod)
            else:
                self.server.write(pod | {"status": pod["status"] | {"phase": "Running"}})

    def _release_claim(self, name: str) -> None:
        claim, pod = self.server.objects["ResourceClaim"].get(name), self.pods.get(name)
        if claim and (consumers := claim["status"].get("reservedFor")):
            staying = [one for one in consumers if pod and one["uid"] == pod["metadata"]["uid"]]
            self.server.write(claim | {"status": claim["status"] | {"reservedFor": staying} if staying else {}})

    def _bind_volume(self, name: str) -> None:
        volume = self.server.objects["PersistentVolume"][name]
        if "claimRef" not in volume["spec"]:
            return
        claim = self.server.objects["PersistentVolumeClaim"][volume["spec"]["claimRef"]["name"]]
        if claim["spec"].get("volumeName", name) != name:
            spec = {field: value for field, value in volume["spec"].items() if field != "claimRef"}
            self.server.write(volume | {"spec": spec})
            return
        bound = {"status": {"phase": "Bound"}}
        metadata = claim["metadata"] | {"annotations": _annotated(claim, **{BIND_COMPLETED: "yes"})}
        self.server.write(volume | bound)
        self.server.write(claim | bound | {"metadata": metadata, "spec": claim["spec"] | {"volumeName": name}})


def _annotated(obj: Object, **more: str) -> Object:
    return obj["metadata"].get("annotations", {}) | more
