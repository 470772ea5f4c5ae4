"""Workloads that each strain one part of the engine."""

from collections.abc import Iterator
from random import Random

from benchmarks.parts import having, managing, near, node, pod, skew
from proof.controlplane import MINOR, Object
from proof.generate.case import DRA, DRIVER, HOST, PREFERRED, REQUIRED, ZONE, new
from proof.generate.storage import (
    DISK_DRIVER,
    NO_PROVISIONER,
    STORAGE,
    bound_pair,
    claim,
    free_volume,
    mount,
    storage_class,
    within,
)


def _nodes(size: int) -> Iterator[Object]:
    return (node(f"node-{i}") for i in range(size))


def namespaces(size: int, rng: Random) -> Iterator[Object]:
    """Two namespaces for every five nodes. A pod avoids its application's pods in all namespaces of its team."""
    yield from _nodes(size)
    count = max(size * 2 // 5, 1)
    teams = [f"team-{rng.randrange(count // 10 + 1)}" for _ in range(count)]
    for index, team in enumerate(teams):
        namespace = new("v1", "Namespace", f"space-{index}")
        namespace["metadata"]["labels"] = {"team": team}
        yield namespace
    for i in range(size * 2):
        app, index = f"app-{rng.randrange(3)}", rng.randrange(count)
        term = near(app, HOST) | {"namespaceSelector": {"matchLabels": {"team": teams[index]}}}
        rule = {REQUIRED: [term]} if app == "app-0" else {PREFERRED: [{"weight": 10, "podAffinityTerm": term}]}
        made = pod(f"new-{i}", app, affinity={"podAntiAffinity": rule})
        made["metadata"]["namespace"] = f"space-{index}"
        yield made


def selectors(size: int, rng: Random) -> Iterator[Object]:
    """No two pods share a selector."""
    yield from _nodes(size)
    for i in range(size * 2):
        avoided = {"podAntiAffinity": {REQUIRED: [near(f"app-{rng.randrange(i + 1)}", HOST)]}}
        spread = [skew(f"app-{i}", ZONE, "DoNotSchedule")]
        yield pod(f"new-{i}", f"app-{i}", affinity=avoided, topologySpreadConstraints=spread)


def pending(size: int, rng: Random) -> Iterator[Object]:
    """Every pod stays Pending, for one of several reasons, and each needs its message."""
    for made in _nodes(size):
        if rng.random() < 0.2:
            made["spec"]["taints"] = [{"key": "reserved", "effect": "NoSchedule"}]
        yield made
    yield from (pod(f"old-{i}", "old", "3500m", nodeName=f"node-{i}") for i in range(size))
    for i in range(size * 2):
        place = {"nodeSelector": {ZONE: f"zone-{rng.randrange(4)}"}} if rng.random() < 0.5 else {}
        yield pod(f"new-{i}", "new", f"{rng.randint(600, 5000)}m", f"{rng.randint(1, 40)}Gi", **place)


def guarded_preemption(size: int, rng: Random) -> Iterator[Object]:
    """Preemptors that avoid each other and one application, among victims with budgets."""
    yield new("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)
    yield from _nodes(size)
    apps = [f"app-{rng.randrange(size // 25 + 1)}" for _ in range(size * 4)]
    for app in sorted(set(apps)):
        count, spare = apps.count(app), rng.randrange(3)
        spec = {"minAvailable": count - spare, "selector": {"matchLabels": {"app": app}}}
        status = {"currentHealthy": count, "desiredHealthy": count - spare, "disruptionsAllowed": spare}
        status |= {"expectedPods": count, "observedGeneration": 1}
        yield new("policy/v1", "PodDisruptionBudget", app, "default", spec=spec, status=status)
    yield from (pod(f"old-{i}", app, "900m", nodeName=f"node-{i // 4}") for i, app in enumerate(apps))
    apart = {"podAntiAffinity": {REQUIRED: [near("new", HOST), near("app-0", HOST)]}}
    yield from (pod(f"new-{i}", "new", "2", priorityClassName="high", affinity=apart) for i in range(size // 5))


def dedicated_pools(size: int, rng: Random) -> Iterator[Object]:
    """Each team has a tainted pool of five nodes, and each of its pods prefers one of them."""
    for i in range(size):
        made = node(f"node-{i}", team=f"team-{i // 5}")
        made["spec"]["taints"] = [{"key": "team", "value": f"team-{i // 5}", "effect": "NoSchedule"}]
        yield made
    for i in range(size * 2):
        home = rng.randrange(size)
        team, wish = f"team-{home // 5}", {"weight": 50, "preference": having(HOST, f"node-{home}")}
        rules = {"tolerations": [{"key": "team", "value": team}], "affinity": {"nodeAffinity": {PREFERRED: [wish]}}}
        yield pod(f"new-{i}", team, nodeSelector={"team": team}, **rules)


def unlike_preemptors(size: int, rng: Random) -> Iterator[Object]:
    """No two preemptors are of one size, and each has a volume to be made."""
    yield new("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)
    yield storage_class("fast", DISK_DRIVER)
    yield from _attachable(size)
    yield from (pod(f"old-{i}", "old", "900m", nodeName=f"node-{i // 4}") for i in range(size * 4))
    for i in range(size // 5):
        made = pod(f"new-{i}", "new", f"{rng.randint(500, 3500)}m", priorityClassName="high")
        mount(made, f"data-{i}")
        yield from (claim(f"data-{i}", "fast", "50Gi"), made)


def daemons(size: int, _: Random) -> Iterator[Object]:
    """Two pods for each node, each tied to it as a DaemonSet's pod is."""
    yield from _nodes(size)
    for i in range(size * 2):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [f"node-{i % size}"]}]}
        pin = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        yield pod(f"new-{i}", f"daemon-{i // size}", affinity=pin, tolerations=[{"operator": "Exists"}])


def _mounting(index: int) -> Object:
    made = pod(f"new-{index}", "new")
    mount(made, f"data-{index}")
    return made


def _attachable(size: int) -> Iterator[Object]:
    for made in _nodes(size):
        name = made["metadata"]["name"]
        yield made
        driver = {"name": DISK_DRIVER, "nodeID": name, "allocatable": {"count": 25}}
        yield new(STORAGE, "CSINode", name, spec={"drivers": [driver]})


def local_volumes(size: int, _: Random) -> Iterator[Object]:
    """Two local disks on each node, and a claim for each that binds when its pod is placed."""
    yield storage_class("local", NO_PROVISIONER)
    yield from _nodes(size)
    for i in range(size * 2):
        source, place = {"local": {"path": f"/mnt/disk-{i % 2}"}}, within(HOST, f"node-{i // 2}")
        yield free_volume(f"disk-{i}", "local", "100Gi", ["ReadWriteOnce"], source, **place)
        yield claim(f"data-{i}", "local", "50Gi")
    yield from map(_mounting, range(size * 2))


def zonal_volumes(size: int, rng: Random) -> Iterator[Object]:
    """Each pod has a bound volume in some zone, and each node a limit on attachments."""
    yield from _attachable(size)
    for i in range(size * 2):
        yield from bound_pair(f"data-{i}", **within(ZONE, f"zone-{rng.randrange(3)}"))
    yield from map(_mounting, range(size * 2))


def provisioned_volumes(size: int, _: Random) -> Iterator[Object]:
    """Each pod's volume is made once the pod is placed."""
    yield storage_class("fast", DISK_DRIVER)
    yield from _attachable(size)
    yield from (claim(f"data-{i}", "fast", "50Gi") for i in range(size * 2))
    yield from map(_mounting, range(size * 2))


def _gpu_nodes(size: int, devices: list[Object], counters: list[Object]) -> Iterator[Object]:
    yield new(DRA, "DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]})
    parts = [{"devices": devices}, *([{"sharedCounters": counters}] if counters else [])]
    if MINOR == "1.34":  # Counters got slices of their own in 1.35.
        parts = [parts[0] | parts[-1]]
    for name in (f"node-{i}" for i in range(size // 10)):
        made = node(name, "64", "512Gi")
        made["status"]["nodeInfo"] = {"kubeletVersion": f"v{MINOR}.0"}
        yield made
        pool = {"name": name, "generation": 1, "resourceSliceCount": len(parts)}
        for index, part in enumerate(parts):
            yield new(
                DRA, "ResourceSlice", f"{name}-{index}", spec={"driver": DRIVER, "nodeName": name, "pool": pool} | part
            )


def _wanting(index: int, request: Object) -> Iterator[Object]:
    name, wish = f"new-{index}", {"name": "gpu", "exactly": {"deviceClassName": "gpu"} | request}
    yield new(DRA, "ResourceClaim", name, "default", spec={"devices": {"requests": [wish]}})
    yield pod(name, "new", resourceClaims=[{"name": "gpu", "resourceClaimName": name}])


def partitioned_gpus(size: int, rng: Random) -> Iterator[Object]:
    """Four cards on each node, each to be had whole, in halves or in quarters."""
    cuts = {"whole": ["80Gi"], "half": ["40Gi"] * 2, "quarter": ["20Gi"] * 4}
    counters = [{"name": f"card-{card}", "counters": {"memory": {"value": "80Gi"}}} for card in range(4)]
    devices = [
        {
            "name": f"{card['name']}-{cut}-{index}",
            "attributes": {"cut": {"string": cut}},
            "consumesCounters": [{"counterSet": card["name"], "counters": {"memory": {"value": memory}}}],
        }
        for card in counters
        for cut, pieces in cuts.items()
        for index, memory in enumerate(pieces)
    ]
    yield from _gpu_nodes(size, devices, counters)
    for i in range(size // 2):
        test = f'device.attributes["{DRIVER}"].cut == "{rng.choices(list(cuts), [1, 3, 6])[0]}"'
        yield from _wanting(i, {"selectors": [{"cel": {"expression": test}}]})


def shared_gpus(size: int, rng: Random) -> Iterator[Object]:
    shared = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "80Gi"}}}
    yield from _gpu_nodes(size, [{"name": f"gpu-{i}"} | shared for i in range(4)], [])
    for i in range(size):
        yield from _wanting(i, {"capacity": {"requests": {"memory": rng.choice(["5Gi", "10Gi", "20Gi", "40Gi"])}}})


def policies(size: int, rng: Random) -> Iterator[Object]:
    """A hundred validating policies, each of which judges every pod of many applications."""
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    for i in range(100):
        test = rng.choice([
            f'object.spec.containers.all(c, !c.image.startsWith("banned-{i}.example.com/"))',
            f'object.metadata.labels.app != "banned-{i}"',
            f'object.spec.containers.all(c, quantity(c.resources.requests.cpu).isLessThan(quantity("{i + 2}")))',
            f'!object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue("") == "banned-{i}")',
        ])  # fmt: skip
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": test}]}
        binding = {"policyName": f"rule-{i}", "validationActions": ["Deny"]}
        yield new(version, "ValidatingAdmissionPolicy", f"rule-{i}", spec=spec)
        yield new(version, "ValidatingAdmissionPolicyBinding", f"rule-{i}", spec=binding)
    yield from _nodes(size)
    yield from (pod(f"new-{i}", f"app-{i // 20}") for i in range(size * 2))


def deployments(size: int, rng: Random) -> Iterator[Object]:
    """Two Deployments for each node, none of whose pods exist yet."""
    yield from _nodes(size)
    for i in range(size * 2):
        yield managing("Deployment", pod("", f"app-{i}", rng.choice(["50m", "100m", "250m"])), rng.choice([1, 1, 2, 3]))
