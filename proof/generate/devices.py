"""The family about Dynamic Resource Allocation."""

from proof.controlplane import MINOR, Object
from proof.generate.case import DRA, DRIVER, Case, new


def devices(c: Case) -> None:
    by_driver = [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]
    c.extra.append(new(DRA, "DeviceClass", "gpu", spec={"selectors": by_driver}))
    style = c.choice(["whole", "whole", "partitioned", "shared"])
    for node in c.some(c.nodes, 1, 4):
        name, model = node["metadata"]["name"], c.choice(["a100", "h100"])
        listed = []
        for index in range(c.randint(1, 4)):
            memory = {"value": c.choice(["20Gi", "40Gi", "80Gi"])}
            attributes = {"model": {"string": model}, "numa": {"int": c.randint(0, 1)}, "driver": {"version": "1.4.0"}}
            device = {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": memory}}
            if c.chance(0.2):
                device["taints"] = [{"key": "premium", "value": "true", "effect": "NoSchedule"}]
            if style == "partitioned":
                device["consumesCounters"] = [{"counterSet": "card", "counters": {"memory": memory}}]
            if style == "shared":
                device["allowMultipleAllocations"] = True
            listed.append(device)
        spec = {"driver": DRIVER, "nodeName": name, "pool": {"name": name, "generation": 1, "resourceSliceCount": 1}}
        counters = {"sharedCounters": [{"name": "card", "counters": {"memory": {"value": "80Gi"}}}]}
        if style == "partitioned" and MINOR == "1.34":
            spec |= counters
        elif style == "partitioned":
            spec["pool"]["resourceSliceCount"] = 2
            c.extra.append(new(DRA, "ResourceSlice", f"{name}-counters", spec=spec | counters))
        c.extra.append(new(DRA, "ResourceSlice", name, spec=spec | {"devices": listed}))
        if c.chance(0.4):
            hold(c, name, c.choice(listed)["name"], style == "shared")
    if c.chance(0.35):
        chosen = c.choice([{"driver": DRIVER}, {"pool": f"n{c.randint(0, 2)}"}, {"device": "gpu-0"}])
        rule = {"deviceSelector": chosen, "taint": {"key": "unhealthy", "effect": "NoSchedule"}}
        version = "v1beta2" if MINOR == "1.36" else "v1alpha3"
        c.extra.append(new(f"resource.k8s.io/{version}", "DeviceTaintRule", "unhealthy", spec=rule))
    if MINOR == "1.36" and c.chance(0.12):  # a classic extended resource, served from the class's devices
        c.extra[0]["spec"]["extendedResourceName"] = "example.com/gpu"
        c.spec["containers"][0]["resources"]["limits"] = {"example.com/gpu": c.choice("123")}
        return

    def wish() -> Object:
        found = f'device.attributes["{DRIVER}"]'
        tests = [
            f'{found}.model == "h100"', f'{found}.numa == 0 || {found}.model.startsWith("a")',
            f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0',
            f'{found}.driver.isGreaterThan(semver("1.2.0"))', f'cel.bind(d, {found}, has(d.numa) && d.numa in [1, 2])',
        ]  # fmt: skip
        request: Object = {"deviceClassName": "gpu"}
        request |= {"allocationMode": "All"} if c.chance(0.08) else {"count": c.choice([1, 1, 1, 2])}
        request["selectors"] = [{"cel": {"expression": test}} for test in c.some(tests, 0, 1)]
        request["tolerations"] = [{"key": key, "operator": "Exists"} for key in c.some(["premium", "unhealthy"], 0, 2)]
        if style == "shared" and c.chance(0.8):
            request["capacity"] = {"requests": {"memory": c.choice(["5Gi", "10Gi", "30Gi"])}}
        return request

    def request(name: str) -> Object:
        if c.chance(0.2):
            return {"name": name, "firstAvailable": [{"name": f"option{i}", **wish()} for i in range(2)]}
        return {"name": name, "exactly": wish()}

    claim: Object = {"requests": [request(f"r{i}") for i in range(c.choice([1, 1, 2]))]}
    if c.chance(0.2):
        claim["constraints"] = [{"matchAttribute": f"{DRIVER}/numa"}]
    c.extra.append(new(DRA, "ResourceClaim", "wanted", "default", spec={"devices": claim}))
    c.spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": "wanted"}]


def hold(c: Case, node: str, device: str, shared: bool) -> None:
    """Add a claim that has the device already, or 15Gi of it."""
    result: Object = {"request": "r", "driver": DRIVER, "pool": node, "device": device}
    if shared:
        result |= {"shareID": f"{c.getrandbits(32):08x}-0000-4000-8000-000000000000"}
        result |= {"consumedCapacity": {"memory": "15Gi"}}
    spec = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu"}}]}}
    status = {"allocation": {"devices": {"results": [result]}}}
    c.extra.append(new(DRA, "ResourceClaim", f"held-{node}", "default", spec=spec, status=status))
