"""Time the questions that go beyond a plan, each as a whole `moorage` (from PATH) process.

python -m benchmarks.answers [NAME...] [--nodes 5000]

The cluster is `owned-fleet`, whose pods come back when they are lost. `plan` is the cost of loading and placing it,
which every other figure includes. With --at-most SECONDS the exit status says whether each stayed within that.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import build

COMMANDS = {
    "plan": "plan",
    "drill": "drill",
    "drill-drain": "drill --how drain",
    "capacity": "capacity --of 4cpu,16Gi",
    "lint": "lint",
    "taints": "taints",
    "upgrade": "upgrade",
}


def seconds_for(name: str, cluster: Path, nodes: int) -> float:
    start = time.perf_counter()
    run = subprocess.run(["moorage", *COMMANDS[name].split(), cluster, "-o", "json"], stdout=subprocess.PIPE)
    seconds = time.perf_counter() - start
    if run.returncode not in (0, 1):
        sys.exit(f"{name} ended with status {run.returncode}")
    if name.startswith("drill"):
        scenarios = json.loads(run.stdout)["scenarios"]
        if len(scenarios) != nodes + 3 or sum(scenario["moved"] for scenario in scenarios) < nodes:
            sys.exit(f"{name} did not move the pods of every node and zone")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMMANDS))
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--at-most", type=float, default=float("inf"), metavar="SECONDS")
    options = parser.parse_args()
    if unknown := set(options.names) - set(COMMANDS):
        parser.error(f"there is no {', '.join(unknown)}")
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        cluster = Path(folder) / "cluster.json"
        cluster.write_text(
            json.dumps({"apiVersion": "v1", "kind": "List", "items": build("owned-fleet", options.nodes)})
        )
        for name in options.names or COMMANDS:
            seconds = seconds_for(name, cluster, options.nodes)
            slowest = max(slowest, seconds)
            print(f"{name:12} {options.nodes:,} nodes  {seconds:6.2f} s", flush=True)
    sys.exit(slowest > options.at_most)


if __name__ == "__main__":
    main()
