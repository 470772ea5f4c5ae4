"""Time the loss of a zone and the drain of a pool beside the plain plan, on `owned-fleet`.

    python -m benchmarks.what_if [--nodes 5000] [--seed 0] [--repeats 3]

Each row is the whole `moorage plan -o json` command, at its fastest. A change is played after the plain plan, so it
is charged with the time and the placements that it adds. The last column compares its time for each pod placed.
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
from proof.generate.case import ZONE

CHANGES = {
    "plain plan": [],
    "zone loss": ["--fail", f"{ZONE}=zone-1"],
    "pool drain": ["--drain", "pool=general"],
}


def run(source: Path, flags: list[str]) -> tuple[float, int]:
    """Seconds, and pods placed."""
    command = [Path(sys.executable).with_name("moorage"), "plan", source, "-o", "json", *flags]
    begun = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    return time.perf_counter() - begun, sum(pod["outcome"] == "scheduled" for pod in json.loads(output)["pods"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "fleet.json")
        items = build("owned-fleet", options.nodes, options.seed)
        source.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        times = {name: min(run(source, flags) for _ in range(options.repeats)) for name, flags in CHANGES.items()}
    plain, placed = times.pop("plain plan")
    print(f"{'':12}{'seconds':>9}{'placed':>9}{'added s':>9}{'added':>9}{'per pod':>9}")
    print(f"{'plain plan':12}{plain:9.2f}{placed:9}")
    for name, (seconds, count) in times.items():
        ratio = (seconds - plain) / max(count - placed, 1) / (plain / placed)
        print(f"{name:12}{seconds:9.2f}{count:9}{seconds - plain:9.2f}{count - placed:9}{ratio:8.1f}x")


if __name__ == "__main__":
    main()
