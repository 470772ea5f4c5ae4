"""What the GpuPacking plugin does to the production trace, beside Kubernetes' default and its own bin packing.

python -m benchmarks.gpu_packing FOLDER    FOLDER holds the trace's two CSV files; see benchmarks.workloads
"""

import sys
from pathlib import Path

import moorage
from benchmarks.workloads import build, is_pending
from proof.controlplane import Object

GPU = "nvidia.com/gpu"
_WEIGHTS = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 5}]
_MOST_ALLOCATED = {"scoringStrategy": {"type": "MostAllocated", "resources": _WEIGHTS}}
PROFILES: dict[str, Object] = {
    "default": {},
    "MostAllocated": {"pluginConfig": [{"name": "NodeResourcesFit", "args": _MOST_ALLOCATED}]},
    "GpuPacking": {
        "plugins": {"score": {"enabled": [{"name": "GpuPacking", "weight": 10}]}},
        "pluginConfig": [{"name": "GpuPacking", "args": {"model_label": "model"}}],
    },
}


def gpus_of(pod: Object) -> int:
    return int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    objects = build("trace", trace_folder=Path(sys.argv[1]))
    wanted = {pod["metadata"]["name"]: gpus_of(pod) for pod in filter(is_pending, objects)}
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    print(f"{'':14}{'GPU pods':>10}{'of 8 GPUs':>11}{'GPUs':>7}{'other pods':>12}")
    rows = {"asked for": list(wanted.values())}
    for name, profile in PROFILES.items():
        plan = moorage.plan([head | {"profiles": [profile]}, *objects])
        rows[name] = [wanted[pod.name] for pod in plan.pods if pod.outcome == "scheduled"]
    for name, sizes in rows.items():
        print(f"{name:14}{len(sizes) - sizes.count(0):10}{sizes.count(8):11}{sum(sizes):7}{sizes.count(0):12}")
