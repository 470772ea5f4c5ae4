"""Families about how claims find their volumes."""

from proof.controlplane import Object
from proof.generate.case import HOST, ZONE, ZONES, Case, new
from proof.generate.storage import (
    DISK_DRIVER,
    NO_PROVISIONER,
    STORAGE,
    bind,
    claim,
    free_volume,
    limit_nodes,
    mount,
    storage_class,
    within,
)


def volumes(c: Case) -> None:
    store = "storage.k8s.io/v1"
    late = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    c.extra.append(new(store, "StorageClass", "local", **late))
    c.extra.append(new(store, "StorageClass", "manual", provisioner=late["provisioner"]))
    c.extra.append(new(store, "StorageClass", "disk", provisioner="disk.example.com"))
    for node in c.nodes:
        name = node["metadata"]["name"]
        driver = {"name": "disk.example.com", "nodeID": name, "allocatable": {"count": c.choice([1, 2, 8])}}
        c.extra.append(new(store, "CSINode", name, spec={"drivers": [driver]}))

    def attach(pod: Object, name: str, state: str, mode: str = "ReadWriteOnce") -> None:
        pod["spec"].setdefault("volumes", []).append({"name": name, "persistentVolumeClaim": {"claimName": name}})
        if state == "missing":
            return
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        spec["storageClassName"] = {"late": "local", "immediate": "manual", "bound": "disk"}[state]
        wish = new("v1", "PersistentVolumeClaim", name, "default", spec=spec)
        if state == "bound":
            volume = new("v1", "PersistentVolume", name, status={"phase": "Bound"}, spec={
                "capacity": {"storage": "1Gi"}, "accessModes": [mode], "storageClassName": "disk",
                "csi": {"driver": "disk.example.com", "volumeHandle": name},
                "claimRef": {"namespace": "default", "name": name},
            })  # fmt: skip
            if c.chance(0.6):
                zones = {"key": ZONE, "operator": "In", "values": c.some(ZONES)}
                volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [zones]}]}}
            elif c.chance(0.5):
                volume["metadata"]["labels"] = {ZONE: c.choice(ZONES)}
            wish["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            spec["volumeName"], wish["status"] = name, {"phase": "Bound"}
            c.extra.append(volume)
        c.extra.append(wish)

    for pod in c.pods:
        if c.chance(0.6):
            attach(pod, "of-" + pod["metadata"]["name"], "bound", c.choice(["ReadWriteOnce", "ReadWriteOncePod"]))
    for index in range(c.randint(1, 2)):
        attach(c.probe, f"data{index}", c.choice(["bound"] * 12 + ["late", "immediate", "missing"]))
    if shareable := [pod for pod in c.pods if "volumes" in pod["spec"] and c.chance(0.06)]:
        c.spec["volumes"].append(shareable[0]["spec"]["volumes"][0])


def _offer(c: Case, class_name: str, count: int) -> None:
    """Free volumes of distinct sizes: among equals, Kubernetes picks at random."""
    for index, size in enumerate(c.sample(range(2, 40), count)):
        name = c.choice(c.nodes)["metadata"]["name"]
        places = [within(HOST, name)] * 5 + [within(ZONE, *c.some(ZONES)), {}]
        modes = c.choice([["ReadWriteOnce"]] * 4 + [["ReadWriteOnce", "ReadWriteMany"], ["ReadOnlyMany"]])
        volume = free_volume(f"{class_name}-{index}", class_name, f"{size}Gi", modes, **c.choice(places))
        volume["metadata"]["labels"] = {"tier": c.choice(["gold", "iron"])}
        if c.chance(0.1):
            volume["spec"]["volumeMode"] = "Block"
        if c.chance(0.1):
            volume["spec"]["claimRef"] = {"namespace": "default", "name": f"other-{index}"}
        c.extra.append(volume)


def _wish(c: Case, name: str, class_name: str, size: int) -> None:
    wish = claim(name, class_name, f"{size}Gi", c.choice(["ReadWriteOnce"] * 7 + ["ReadWriteMany"]))
    if c.chance(0.2):
        wish["spec"]["selector"] = {"matchLabels": {"tier": "gold"}}
    if c.chance(0.08):
        wish["spec"]["volumeMode"] = "Block"
    c.extra.append(wish)
    mount(c.probe, name)


def late_volumes(c: Case) -> None:
    c.extra.append(storage_class("local", NO_PROVISIONER))
    _offer(c, "local", c.randint(1, 3 * len(c.nodes)))
    for index, size in enumerate(c.sample(range(1, 25), c.choice([1, 1, 2, 3]))):
        _wish(c, f"data{index}", "local", size)
    if c.chance(0.3):
        bind(c, c.probe, "kept", **within(ZONE, *c.some(ZONES)))


def static_volumes(c: Case) -> None:
    """Volumes without a status, which makes the recorder run the real binding controller."""
    late = c.chance(0.25)
    c.extra.append(storage_class("manual", NO_PROVISIONER, late=late))
    _offer(c, "manual", c.randint(1, 8))
    offered = [obj for obj in c.extra if obj["kind"] == "PersistentVolume"]
    for volume in offered:
        del volume["status"]
    _wish(c, "data", "manual", c.randint(1, 25))
    if c.chance(0.25):
        c.choice(offered)["spec"]["claimRef"] = {"namespace": "default", "name": "data"}
    elif c.chance(0.25):
        c.extra[-1]["spec"]["volumeName"] = c.choice(offered)["metadata"]["name"]


def _topologies(c: Case) -> Object:
    def term() -> Object:
        disks = [{"key": "disk", "values": [c.choice(["ssd", "hdd"])]}] if c.chance(0.3) else []
        return {"matchLabelExpressions": [{"key": ZONE, "values": c.some(ZONES)}, *disks]}

    return {"allowedTopologies": [term()]} if c.chance(0.6) else {}


def provisioned_volumes(c: Case) -> None:
    for name in ("fast", "slow"):
        c.extra.append(storage_class(name, DISK_DRIVER, **_topologies(c)))
        _offer(c, name, c.choice([0, 0, 3]))
    for index, size in enumerate(c.sample(range(1, 25), c.randint(1, 3))):
        _wish(c, f"data{index}", c.choice(["fast", "slow"]), size)
    if c.chance(0.3):
        bind(c, c.probe, "kept", **within(ZONE, *c.some(ZONES)))
    if c.chance(0.4):
        limit_nodes(c, DISK_DRIVER)


def storage_capacity(c: Case) -> None:
    c.extra.append(new(STORAGE, "CSIDriver", DISK_DRIVER, spec={"storageCapacity": c.chance(0.9)}))
    for name in ("fast", "slow"):
        c.extra.append(storage_class(name, DISK_DRIVER, **(_topologies(c) if c.chance(0.4) else {})))
        _offer(c, name, c.choice([0, 0, 0, 2]))
        key, places = c.choice([(ZONE, ZONES), (HOST, [node["metadata"]["name"] for node in c.nodes])])
        for place in places:
            fields: Object = {"storageClassName": name, "capacity": f"{c.randint(0, 60)}Gi"}
            fields |= {"nodeTopology": {"matchLabels": {key: place}}} if c.chance(0.9) else {}
            fields |= {"maximumVolumeSize": f"{c.randint(5, 30)}Gi"} if c.chance(0.25) else {}
            c.extra.append(new(STORAGE, "CSIStorageCapacity", f"{name}-{place}", "default", **fields))
    for index, size in enumerate(c.sample(range(1, 45), c.randint(1, 3))):
        _wish(c, f"data{index}", c.choice(["fast", "slow"]), size)


def ephemeral_volumes(c: Case) -> None:
    c.extra.append(storage_class("fast", DISK_DRIVER, **_topologies(c)))
    c.extra.append(storage_class("local", NO_PROVISIONER))
    c.extra.append(storage_class("manual", NO_PROVISIONER, late=False))
    _offer(c, "local", c.randint(0, 6))
    limit_nodes(c, DISK_DRIVER)
    for pod in [*(pod for pod in c.pods if c.chance(0.5)), c.probe]:
        for index, size in enumerate(c.sample(range(1, 25), c.choice([1, 1, 2]))):
            chosen = c.choice(["fast"] * 8 + ["local"] * 4 + ["manual"]) if pod is c.probe else "fast"
            template = {"volumeClaimTemplate": {"spec": claim("", chosen, f"{size}Gi")["spec"]}}
            pod["spec"].setdefault("volumes", []).append({"name": f"scratch{index}", "ephemeral": template})
    if c.chance(0.1):
        c.extra.append(claim("probe-scratch0", "fast"))
