"""Storage objects that several families build on."""

from typing import Any

from proof.controlplane import Object
from proof.generate.case import Case, new

STORAGE, DISK_DRIVER, NO_PROVISIONER = "storage.k8s.io/v1", "disk.example.com", "kubernetes.io/no-provisioner"


def storage_class(name: str, provisioner: str, late: bool = True, **fields: Any) -> Object:
    mode = "WaitForFirstConsumer" if late else "Immediate"
    return new(STORAGE, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def within(key: str, *values: str) -> Object:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def claim(name: str, class_name: str, size: str = "1Gi", mode: str = "ReadWriteOnce") -> Object:
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, "storageClassName": class_name}
    return new("v1", "PersistentVolumeClaim", name, "default", spec=spec)


def free_volume(
    name: str, class_name: str, size: str, modes: list[str], source: Object | None = None, **spec: Any
) -> Object:
    spec |= {"capacity": {"storage": size}, "accessModes": modes, "storageClassName": class_name}
    spec |= source or {"csi": {"driver": DISK_DRIVER, "volumeHandle": name}}
    return new("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})


def mount(pod: Object, name: str) -> None:
    volumes = pod["spec"].setdefault("volumes", [])
    volumes.append({"name": f"v{len(volumes)}", "persistentVolumeClaim": {"claimName": name}})


def bound_pair(name: str, mode: str = "ReadWriteOnce", **spec: Any) -> list[Object]:
    """A volume and a claim of one name, bound to each other."""
    volume = free_volume(name, "kept", "1Gi", [mode], claimRef={"namespace": "default", "name": name}, **spec)
    bound = claim(name, "kept", mode=mode)
    bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    bound["spec"]["volumeName"] = name
    volume["status"], bound["status"] = {"phase": "Bound"}, {"phase": "Bound"}
    return [volume, bound]


def bind(c: Case, pod: Object, name: str, mode: str = "ReadWriteOnce", **spec: Any) -> Object:
    """Give the pod a claim that is bound already, and return the volume."""
    c.extra += bound_pair(name, mode, **spec)
    mount(pod, name)
    return c.extra[-2]


def limit_nodes(c: Case, *drivers: str) -> list[Object]:
    """Add CSINodes, most of them with a low limit for each driver."""
    added = []
    for name in [node["metadata"]["name"] for node in c.nodes if c.chance(0.93)]:
        listed = [{"name": driver, "nodeID": name} for driver in drivers]
        for driver in listed:
            driver |= {"allocatable": {"count": c.choice([1, 2, 2, 3, 4])}} if c.chance(0.93) else {}
        added.append(new(STORAGE, "CSINode", name, spec={"drivers": listed}))
    c.extra += added
    return added
