"""Families about what a pod asks of a node."""

from proof.controlplane import Object
from proof.generate.case import Case, new


def resources(c: Case) -> None:
    for node in c.nodes:
        if c.chance(0.4):
            node["status"]["allocatable"]["nvidia.com/gpu"] = c.choice(["1", "4"])
        if c.chance(0.15):
            node["status"]["allocatable"]["pods"] = "2"
    for pod in [*c.pods, c.probe]:
        spec, main = pod["spec"], pod["spec"]["containers"][0]
        big = {"cpu": c.choice(["1", "1500m", "3", "9"]), "memory": c.choice(["1Gi", "3Gi", "9G"])}
        main["resources"] = c.choice([
            {}, {"limits": big}, {"requests": big}, {"requests": {"cpu": big["cpu"]}}, {"requests": {"cpu": "0"}},
            {"requests": c.requests(), "limits": big}, {"limits": {"nvidia.com/gpu": c.choice("12")}},
            {"requests": c.requests() | {"ephemeral-storage": c.choice(["10Gi", "45Gi"])}},
        ])  # fmt: skip
        if c.chance(0.3):
            spec["containers"].append(c.container("second"))
        if c.chance(0.35):
            spec["initContainers"] = [c.container(f"init{i}") for i in range(c.randint(1, 3))]
            for init in spec["initContainers"]:
                init |= c.choice([{"restartPolicy": "Always"}, {"resources": {"requests": big}}, {}])
        if pod is not c.probe and c.chance(0.08):
            pod["status"] = {"phase": c.choice(["Succeeded", "Failed"])}
    if c.chance(0.2):
        overhead = {"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        c.extra.append(new("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead=overhead))
        c.spec["runtimeClassName"] = "kata"
    if c.chance(0.12):
        c.spec["resources"] = {"requests": {"cpu": c.choice(["3", "12"]), "memory": "12Gi"}}


def huge_pages(c: Case) -> None:
    sizes = {"hugepages-2Mi": ["0", "512Mi", "2Gi"], "hugepages-1Gi": ["1Gi", "4Gi"]}
    for node in c.nodes:
        node["status"]["allocatable"] |= {name: c.choice(sizes[name]) for name in c.some(list(sizes), 0)}
    for pod in [*c.pods, c.probe]:
        spec = pod["spec"]
        if c.chance(0.3):
            spec["initContainers"] = [c.container("init") | c.choice([{}, {"restartPolicy": "Always"}])]
        for container in spec["containers"] + spec.get("initContainers", []):
            if pod is c.probe or c.chance(0.5):
                wishes = {"hugepages-2Mi": c.choice(["100Mi", "512Mi", "1Gi"]), "hugepages-1Gi": "1Gi"}
                container["resources"]["limits"] = {name: wishes[name] for name in c.some(list(wishes))}


def pod_resources(c: Case) -> None:
    for pod in [*c.pods, c.probe]:
        spec = pod["spec"]
        spec["containers"] += [c.container("second")] if c.chance(0.4) else []
        if c.chance(0.25):
            spec["initContainers"] = [c.container("init") | c.choice([{}, {"restartPolicy": "Always"}])]
        for container in spec["containers"]:
            if c.chance(0.4):
                container["resources"] = c.choice([{}, {}, {"limits": c.requests()}, {"requests": {"cpu": "100m"}}])
        if pod is c.probe or c.chance(0.4):
            whole = {"cpu": c.choice(["1500m", "2", "6"]), "memory": c.choice(["2Gi", "5G"])}
            part = {name: whole[name] for name in c.some(list(whole))}
            forms = [{"requests": part}, {"limits": part}, {"requests": part, "limits": whole}]
            spec["resources"] = c.choice(forms)
    if c.chance(0.2):
        overhead = {"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        c.extra.append(new("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead=overhead))
        c.spec["runtimeClassName"] = "kata"


def resized(c: Case) -> None:
    """Running pods whose status shows other requests than their spec."""

    def size() -> Object:
        return {"cpu": c.choice(["100m", "1", "2500m"]), "memory": c.choice(["100Mi", "1Gi", "3Gi"])}

    for pod in c.pods:
        spec, status = pod["spec"], pod.setdefault("status", {})
        if c.chance(0.3):
            spec["initContainers"] = [c.container("init") | c.choice([{}, {"restartPolicy": "Always"}])]
        for field, reported in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
            for container in spec.get(field, []):
                container["resources"] = {"requests": size()}
                state = {"name": container["name"], "image": container["image"], "imageID": "", "ready": True}
                state |= {"resources": {"requests": size()}} if c.chance(0.85) else {}
                state |= {"allocatedResources": size()} if c.chance(0.6) else {}
                status[reported] = [state | {"restartCount": 0}]
        if c.chance(0.4):
            pending = {"type": "PodResizePending", "status": "True", "reason": c.choice(["Infeasible", "Deferred"])}
            status["conditions"] = [{"type": "Ready", "status": "True"}, pending]
    c.spec["containers"][0]["resources"] = {"requests": size()}
