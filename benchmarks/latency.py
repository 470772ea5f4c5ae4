"""How long a pod waits for its node on an idle cluster: from sending it until a watch shows it bound.

python -m benchmarks.latency
"""

import functools
import json
import statistics
import subprocess
import time
from collections.abc import Callable

from benchmarks.parts import node, pod
from benchmarks.race import load, start_moorage
from proof.controlplane import ControlPlane

NODES, PODS = 1000, 100


def waits(start: Callable[[ControlPlane], subprocess.Popen[bytes]]) -> list[float]:
    """In milliseconds. The first pod waits for the scheduler to start, and does not count."""
    with ControlPlane() as plane:
        load(plane, [node(f"node-{i}") for i in range(NODES)])
        path = "/api/v1/pods?watch=1&fieldSelector=spec.nodeName!%3D"
        command = [plane.bin / "kubectl", f"--kubeconfig={plane.kubeconfig}", "get", "--raw", path]
        with start(plane) as scheduler, subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
            try:
                times = []
                for name in (f"pod-{i}" for i in range(PODS + 1)):
                    began = time.perf_counter()
                    plane.create(pod(name, "app"))
                    assert json.loads(watch.stdout.readline())["object"]["metadata"]["name"] == name
                    times.append(1000 * (time.perf_counter() - began))
                    time.sleep(0.05)
                return times[1:]
            finally:
                scheduler.terminate()
                watch.terminate()


if __name__ == "__main__":
    starts = {"kube-scheduler": ControlPlane.start_scheduler, "moorage": functools.partial(start_moorage, "basic")}
    for name, start in starts.items():
        times = waits(start)
        print(
            f"{name:15} median {statistics.median(times):.1f} ms, 95th {statistics.quantiles(times, n=20)[-1]:.1f} ms"
        )
