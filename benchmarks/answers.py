"""Time each question, as a whole `moorage` (from PATH) process and as a Python call, with the process's peak memory.

python -m benchmarks.answers [NAME...] [--nodes 50 500 5000]

The cluster is `owned-fleet`, whose pods come back when they are lost, and one pod that fits nowhere. `plan` is the cost
of loading and placing it, which every other figure includes. `dump` is the plan of `benchmarks.dump`, and `gang` and
`gang-preempts` place one gang with a member for every five nodes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import dump
from benchmarks.parts import Object, new, node, pod
from benchmarks.workloads import build

GATES = {"WorkloadAwarePreemption": True}
# The command, and the same in Python.
QUESTIONS = {
    "plan": ("plan", "plan(path)"),
    "why": ("why pod/stuck", "why(path, 'pod/stuck')"),
    "html": (f"plan --html {os.devnull}", "plan(path).to_html()"),
    "drill": ("drill", "drill(path, jobs=os.cpu_count())"),
    "capacity": ("capacity --of 4cpu,16Gi", "capacity(path, '4cpu,16Gi')"),
    "lint": ("lint", "lint(path)"),
    "taints": ("taints", "taints(path)"),
    "upgrade": ("upgrade --kubernetes-version 1.34", "upgrade(path, kubernetes_version='1.34')"),
    "dump": ("plan", "plan(path)"),
    "gang": ("plan", "plan(path)"),
    "gang-preempts": ("plan --feature-gates WorkloadAwarePreemption=true", f"plan(path, feature_gates={GATES})"),
}
_TIMED = "import moorage.answers.plan, os, sys, time; path = sys.argv[1]; t = time.perf_counter(); kept = moorage.{}; "


def cluster(name: str, nodes: int) -> Iterable[Object]:
    if name == "dump":
        yield from dump.objects(nodes)
    elif name.startswith("gang"):
        size, cpu = nodes // 5, "900m" if name == "gang-preempts" else "100m"
        yield new("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)
        yield from (node(f"node-{i}") for i in range(nodes))
        yield from (pod(f"old-{i}", "old", cpu, nodeName=f"node-{i // 4}") for i in range(nodes * 4 * (cpu == "900m")))
        spec = {"schedulingPolicy": {"gang": {"minCount": size}}, "priorityClassName": "high"}
        yield new("scheduling.k8s.io/v1alpha2", "PodGroup", "gang", "default", spec=spec)
        joining = {"priorityClassName": "high", "schedulingGroup": {"podGroupName": "gang"}}
        yield from (pod(f"new-{i}", "new", "3", **joining) for i in range(size))
    else:
        yield from build("owned-fleet", nodes)
        yield pod("stuck", "stuck", "80")


def aside(work: Callable[..., None], *arguments: object) -> None:
    """In another process, because a child starts with its parent's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


def write(name: str, nodes: int, path: Path) -> None:
    with path.open("w") as file:
        file.write('{"apiVersion": "v1", "kind": "List", "items": [\n')
        file.writelines("," * bool(n) + json.dumps(obj) + "\n" for n, obj in enumerate(cluster(name, nodes)))
        file.write("]}\n")


def check(name: str, nodes: int, output: Path) -> None:
    """A fast answer counts only if it did the work."""
    result = json.loads(output.read_bytes())
    if name == "drill":
        done = len(result["scenarios"]) == nodes + 3 and sum(one["moved"] for one in result["scenarios"]) >= nodes
    elif name == "why":
        done = result["explanations"][0]["fixes"]
    else:
        done = "pods" not in result or sum(one["outcome"] == "scheduled" for one in result["pods"]) >= nodes // 7
    if not done:
        sys.exit(f"{name} did not do its work")


def measure(name: str, path: Path, nodes: int) -> str:
    command, call = QUESTIONS[name]
    with path.with_suffix(".out").open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(["moorage", *command.split(), path, "-o", "json"], stdout=output)
        megabytes = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        seconds = time.perf_counter() - start
    aside(check, name, nodes, path.with_suffix(".out"))
    script = _TIMED.format(call) + "print(time.perf_counter() - t, flush=True); os._exit(0)"
    in_python = float(subprocess.run([sys.executable, "-c", script, path], stdout=subprocess.PIPE, check=True).stdout)
    size = path.stat().st_size / 2**20
    return f"{seconds:6.2f} s  {megabytes:6.0f} MB   in Python {in_python:6.2f} s   file {size:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(QUESTIONS))
    parser.add_argument("--nodes", type=int, nargs="+", default=[50, 500, 5000])
    options = parser.parse_args()
    if unknown := set(options.names) - set(QUESTIONS):
        parser.error(f"there is no {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names or QUESTIONS:
            for nodes in options.nodes:
                path = Path(folder) / f"{name if name.startswith(('dump', 'gang')) else 'fleet'}-{nodes}.json"
                if not path.exists():
                    aside(write, name, nodes, path)
                print(f"{name:14} {nodes:6} nodes  {measure(name, path, nodes)}", flush=True)


if __name__ == "__main__":
    main()
