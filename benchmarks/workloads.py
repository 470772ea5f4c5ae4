"""Print a large cluster with pending pods as one JSON List.

    python -m benchmarks.workloads NAME [--nodes 5000] [--seed 0] [--trace FOLDER]

Pod counts grow with --nodes. `basic` to `devices` follow the shapes of upstream's scheduler_perf suite;
`distinct`, `fleet` and `trace` are there because real clusters are not 10,000 copies of one pod.
Those in `corners` each strain one part of the engine.

`trace` is Alibaba's cluster-trace-gpu-v2023 (github.com/alibaba/clusterdata). Put its openb_node_list_all_node.csv and
openb_pod_list_gpuspec33.csv into a folder, and name that with --trace.
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import corners
from benchmarks.parts import gpu_slice, having, near, node, owning, pod, skew
from proof.controlplane import Object
from proof.generate.case import DRA, DRIVER, HOST, PREFERRED, REQUIRED, ZONE, new

Workload = Callable[[int, random.Random], Iterator[Object]]


def copies(share: float, **spec: object) -> Workload:
    """Equal nodes, a fifth of them running a pod, and `share` equal pending pods per node."""

    def workload(size: int, _: random.Random) -> Iterator[Object]:
        yield from (node(f"node-{i}") for i in range(size))
        yield from (pod(f"old-{i}", "old", nodeName=f"node-{i}") for i in range(size // 5))
        yield from (pod(f"new-{i}", "new", **spec) for i in range(int(size * share)))

    return workload


def preemption(size: int, _: random.Random) -> Iterator[Object]:
    yield new("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)
    yield from (node(f"node-{i}") for i in range(size))
    yield from (pod(f"old-{i}", "old", "900m", nodeName=f"node-{i // 4}") for i in range(size * 4))
    yield from (pod(f"new-{i}", "new", "3", priorityClassName="high") for i in range(size // 5))


def devices(size: int, _: random.Random) -> Iterator[Object]:
    test = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
    yield new(DRA, "DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": test}}]})
    for name in (f"node-{i}" for i in range(size // 10)):
        yield node(name, "64", "512Gi")
        yield gpu_slice(name, 8, capacity={"memory": {"value": "80Gi"}})
    wish = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    for name in (f"new-{i}" for i in range(size // 2)):
        yield new(DRA, "ResourceClaim", name, "default", spec=wish)
        yield pod(name, "new", resourceClaims=[{"name": "gpu", "resourceClaimName": name}])


def distinct(size: int, rng: random.Random) -> Iterator[Object]:
    """No two pods alike, as under a vertical autoscaler."""
    for i in range(size):
        cores = rng.choice([4, 8, 16, 32])
        yield node(f"node-{i}", str(cores), f"{cores * rng.choice([2, 4, 8])}Gi")
    for i in range(size * 2):
        yield pod(f"new-{i}", "new", f"{rng.randint(20, 2000)}m", f"{rng.randint(50, 4000)}Mi")


def fleet(size: int, rng: random.Random) -> Iterator[Object]:
    """Four node pools and many applications with every kind of rule; each has 3 of 5 replicas running."""
    pools: dict[str, list[str]] = {"general": [], "memory": [], "spot": [], "gpu": []}
    for i in range(size):
        pool = list(pools)[i] if i < 4 else rng.choices(list(pools), [6, 2, 1.5, 0.5])[0]
        cores = rng.choice([16, 32, 64])
        memory = f"{cores * (8 if pool == 'memory' else 4)}Gi"
        made = node(f"node-{i}", str(cores), memory, 8 if pool == "gpu" else 0, pool=pool)
        if effect := {"gpu": "NoSchedule", "spot": "PreferNoSchedule"}.get(pool):
            made["spec"]["taints"] = [{"key": pool, "value": "true", "effect": effect}]
        pools[pool].append(f"node-{i}")
        yield made
    pending: list[Object] = []
    apps = 0
    while len(pending) < size * 2:
        app, apps = f"app-{apps}", apps + 1
        pool = rng.choices(list(pools), [6, 2, 1.5, 0.3])[0]
        spec = rules(app, f"app-{rng.randrange(apps)}", pool, rng)
        cpu, memory = f"{rng.choice([50, 100, 250, 500, 1000, 2000])}m", f"{rng.choice([128, 512, 1024, 4096])}Mi"
        unit = min(int(rng.paretovariate(1.1)) + 1, 1 + len(pools[pool]) // 25)
        homes = rng.sample(pools[pool], min(3 * unit, len(pools[pool])))
        gpus = int(pool == "gpu")
        yield from (pod(f"{app}-old-{i}", app, cpu, memory, gpus, nodeName=at, **spec) for i, at in enumerate(homes))
        pending += [pod(f"{app}-new-{i}", app, cpu, memory, gpus, **spec) for i in range(2 * unit)]
    rng.shuffle(pending)
    yield from pending


def owned_fleet(size: int, rng: random.Random) -> Iterator[Object]:
    """`fleet` with a ReplicaSet for each application, which turns the default spread on for its pods."""
    objects = list(fleet(size, rng))
    apps: dict[str, list[Object]] = {}
    for obj in objects:
        if obj["kind"] == "Pod":
            apps.setdefault(obj["metadata"]["labels"]["app"], []).append(obj)
    yield from map(owning, apps.values())
    yield from objects


def rules(app: str, friend: str, pool: str, rng: random.Random) -> Object:
    spec: Object = {"affinity": {}}
    if pool != "general":
        spec["nodeSelector"] = {"pool": pool}
        spec["tolerations"] = [{"key": pool, "operator": "Exists"}]
    if rng.random() < 0.3:
        spec["topologySpreadConstraints"] = [skew(app, ZONE, "DoNotSchedule", 2), skew(app, HOST, "ScheduleAnyway")]
    if rng.random() < 0.15:
        spec["affinity"]["podAntiAffinity"] = {REQUIRED: [near(app, HOST)]}
    elif rng.random() < 0.3:
        spec["affinity"]["podAntiAffinity"] = {PREFERRED: [{"weight": 100, "podAffinityTerm": near(app, HOST)}]}
    if rng.random() < 0.05:
        spec["affinity"]["podAffinity"] = {PREFERRED: [{"weight": 50, "podAffinityTerm": near(friend, ZONE)}]}
    if rng.random() < 0.15:
        zone = having(ZONE, f"zone-{rng.randrange(3)}")
        spec["affinity"]["nodeAffinity"] = {PREFERRED: [{"weight": 20, "preference": zone}]}
    return spec


def trace(data: Path) -> Iterator[Object]:
    """A production trace, every task at once, with whole GPUs: some must stay Pending."""
    for row in csv.DictReader((data / "openb_node_list_all_node.csv").read_text().splitlines()):
        yield node(row["sn"], f"{row['cpu_milli']}m", f"{row['memory_mib']}Mi", int(row["gpu"]), model=row["model"])
    for row in csv.DictReader((data / "openb_pod_list_gpuspec33.csv").read_text().splitlines()):
        models = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [having("model", *row["gpu_spec"].split("|"))]}}}
        spec = {"affinity": models} if row["gpu_spec"] else {}
        yield pod(row["name"], "task", f"{row['cpu_milli']}m", f"{row['memory_mib']}Mi", int(row["num_gpu"]), **spec)


WORKLOADS: dict[str, Workload] = {
    "basic": copies(2),
    "node-affinity": copies(2, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [having(ZONE, "zone-1")]}}}),
    "spread": copies(1, topologySpreadConstraints=[skew("new", ZONE, "DoNotSchedule", 5)]),
    "anti-affinity": copies(0.4, affinity={"podAntiAffinity": {REQUIRED: [near("new", HOST)]}}),
    "preferred-affinity": copies(
        1, affinity={"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": near("new", HOST)}]}}
    ),
    "preemption": preemption,
    "devices": devices,
    "distinct": distinct,
    "fleet": fleet,
    "owned-fleet": owned_fleet,
    "namespaces": corners.namespaces,
    "selectors": corners.selectors,
    "pending": corners.pending,
    "guarded-preemption": corners.guarded_preemption,
    "dedicated-pools": corners.dedicated_pools,
    "unlike-preemptors": corners.unlike_preemptors,
    "daemons": corners.daemons,
    "local-volumes": corners.local_volumes,
    "zonal-volumes": corners.zonal_volumes,
    "provisioned-volumes": corners.provisioned_volumes,
    "partitioned-gpus": corners.partitioned_gpus,
    "shared-gpus": corners.shared_gpus,
    "policies": corners.policies,
    "deployments": corners.deployments,
}
NAMES = [*WORKLOADS, "trace"]


def build(name: str, nodes: int = 5000, seed: int = 0, trace_folder: Path | None = None) -> list[Object]:
    if name != "trace":
        return list(WORKLOADS[name](nodes, random.Random(seed)))
    if trace_folder is None:
        sys.exit("the trace workload needs --trace FOLDER")
    return list(trace(trace_folder))


def is_pending(obj: Object) -> bool:
    return obj["kind"] == "Pod" and "nodeName" not in obj["spec"]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trace", type=Path, metavar="FOLDER", help="where the trace workload's two CSV files are")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=NAMES)
    add_options(parser)
    options = parser.parse_args()
    items = build(options.name, options.nodes, options.seed, options.trace)
    json.dump({"apiVersion": "v1", "kind": "List", "items": items}, sys.stdout)
