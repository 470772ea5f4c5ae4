"""Time `moorage sandbox`.

    python -m benchmarks.sandbox beside [--nodes 1000]           start, memory and scaling, beside real Kubernetes
    python -m benchmarks.sandbox verbs [--nodes 50 500 5000]     get, list, watch and apply; --real adds the real one

`beside` scales a Deployment to ten pods for each node. It favours the real control plane, which counts as ready when
its API server is, runs without rate limits or fsync, and has scaled when its pods are bound: ours must also be Ready.
Memory is the resident size, of etcd, kube-apiserver, kube-scheduler and kube-controller-manager together.
Its exit status says whether we take at most half the time to start and a quarter of the memory, and scale 10x faster.
"""

import argparse
import contextlib
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.parts import managing, node, pod
from benchmarks.race import created, load
from proof.controlplane import MINOR, ControlPlane, Object, wait_for
from proof.sandbox import Connection, sandbox

DEPLOYMENTS, PODS = "/apis/apps/v1/namespaces/default/deployments", "/api/v1/namespaces/default/pods"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
WANTED = {"ready, s": 2, "memory with one pod, MB": 4, "scaling, s": 10, "memory after scaling, MB": 4}


def megabytes(*pids: int) -> float:
    return sum(int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) for pid in pids) / 1024


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def scale(client: Connection, size: int, pids: list[int], has: Callable[[int], bool]) -> list[float]:
    def to(replicas: int) -> None:
        body = {"spec": {"replicas": replicas}}
        client.call("PATCH", f"{DEPLOYMENTS}/web/scale", body, Content_Type="application/merge-patch+json")
        wait_for(lambda: has(replicas), "pods", 1800, every=0.25)

    client.call("POST", "/api/v1/nodes", node("node-0"))
    client.call("POST", DEPLOYMENTS, managing("Deployment", pod("web", "web"), 1))
    to(1)
    small = megabytes(*pids)
    for number in range(1, size):
        client.call("POST", "/api/v1/nodes", node(f"node-{number}"))
    return [small, timed(lambda: to(10 * size)), megabytes(*pids)]


def scale_real(size: int) -> list[float]:
    start = time.perf_counter()
    with ControlPlane() as plane:
        ready = time.perf_counter() - start
        others = plane.start_scheduler(), plane.start_controllers("deployment-controller", "replicaset-controller")
        pids = [process.pid for process in (plane.etcd, plane.apiserver, *others)]
        return [ready, *scale(Connection(plane.kubeconfig), size, pids, lambda n: created(plane, "binding") >= n)]


def scale_ours(size: int) -> list[float]:
    def has(replicas: int) -> bool:
        return client.call("GET", f"{DEPLOYMENTS}/web")["status"].get("readyReplicas") == replicas

    start = time.perf_counter()
    with ours([]) as (kubeconfig, pid):
        client = Connection(kubeconfig)
        client.call("GET", "/api/v1/namespaces/default")
        ready = time.perf_counter() - start
        client.call("DELETE", "/api/v1/nodes")  # kind's three
        return [ready, *scale(client, size, [pid], has)]


def beside(size: int) -> bool:
    rows = list(zip(WANTED, scale_real(size), scale_ours(size), strict=True))
    print(f"{f'{size} nodes, {10 * size} pods':28} {'real':>9} {'moorage':>9} {'ratio':>7} {'wanted':>7}")
    for name, real, own in rows:
        print(f"{name:28} {real:9.2f} {own:9.2f} {real / own:7.1f} {WANTED[name]:7}")
    return all(real / own >= WANTED[name] for name, real, own in rows)


@contextlib.contextmanager
def ours(objects: list[Object]) -> Iterator[tuple[Path, int]]:
    with tempfile.TemporaryDirectory() as folder:
        source, kubeconfig = Path(folder, "cluster.json"), Path(folder, "kubeconfig")
        source.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        with sandbox(kubeconfig, str(source), f"--kubernetes-version={MINOR}") as process:
            yield kubeconfig, process.pid


def latencies(kubeconfig: Path) -> dict[str, float]:
    """Milliseconds. Each is a median, but for the first list, which fills the caches."""
    client, watcher, serial = Connection(kubeconfig), Connection(kubeconfig), itertools.count()

    def read(path: str, accept: str = "*/*") -> Callable[[], None]:
        def work() -> None:
            reply = client.send("GET", path, Accept=accept)
            assert reply.status == 200, reply.read()
            while reply.read(1 << 16):  # gathering 50 MB in one piece would time this client
                pass

        return work

    def apply() -> None:
        manifest = managing("Deployment", pod("web", "web"), 3)
        manifest["metadata"]["name"] = name = f"web-{next(serial)}"
        manifest["spec"]["selector"]["matchLabels"]["app"] = name  # the template's labels are the same dict
        client.call(
            "PATCH", f"{DEPLOYMENTS}/{name}?fieldManager=me", manifest, Content_Type="application/apply-patch+yaml"
        )

    def label_and_hear() -> None:
        body = {"metadata": {"labels": {"round": str(next(serial))}}}
        client.call("PATCH", f"{PODS}/old-0", body, Content_Type="application/merge-patch+json")
        assert json.loads(events.readline())["type"] == "MODIFIED"

    def median(work: Callable[[], object], runs: int) -> float:
        return 1000 * statistics.median(timed(work) for _ in range(runs))

    figures = {
        "get a pod": median(read(f"{PODS}/old-0"), 101),
        "list a node's pods": median(read(f"{PODS}?fieldSelector=spec.nodeName%3Dnode-1"), 21),
        "list all pods, first": median(read(PODS), 1),
        "list all pods, again": median(read(PODS), 3),
        "table of all pods": median(read(PODS, TABLE), 3),
        "table of all nodes": median(read("/api/v1/nodes", TABLE), 3),
    }
    version = client.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"]
    events = watcher.send("GET", f"{PODS}?watch=1&resourceVersion={version}")
    figures["patch, until a watch has it"] = median(label_and_hear, 51)
    watcher.close()
    return figures | {"apply a Deployment": median(apply, 21)}


def verbs(sizes: list[int], with_real: bool) -> None:
    columns = {}
    for size in sizes:
        objects = [node(f"node-{number}") for number in range(size)]
        objects += [pod(f"old-{number}", "old", nodeName=f"node-{number % size}") for number in range(5 * size)]
        with ours(objects) as (kubeconfig, _):
            columns[f"moorage {size}"] = latencies(kubeconfig)
        if with_real:
            with ControlPlane() as plane:
                load(plane, objects)
                columns[f"real {size}"] = latencies(plane.kubeconfig)
    print(f"{'ms; five pods for each node':30}" + "".join(f"{name:>14}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:30}" + "".join(f"{column[row]:14.1f}" for column in columns.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["beside", "verbs"])
    parser.add_argument("--nodes", type=int, nargs="+")
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    if options.mode == "verbs":
        verbs(options.nodes or [50, 500, 5000], options.real)
    else:
        sys.exit(sum(not beside(size) for size in options.nodes or [1000]))
