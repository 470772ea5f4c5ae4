"""The three clusters that a lab can run in."""

import contextlib
import subprocess
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from proof.controlplane import GATES_FLAG, MINOR, ControlPlane, Object, free_port
from proof.kubelet import Kubelets
from proof.labs.admin import Cluster, Failure, Lab
from proof.labs.parts import as_yaml
from proof.sandbox import MOORAGE, sandbox

CONTROLLERS = (
    "deployment-controller", "replicaset-controller", "daemonset-controller", "statefulset-controller",
    "job-controller", "garbage-collector-controller", "namespace-controller", "resourcequota-controller",
    "disruption-controller", "taint-eviction-controller", "device-taint-eviction-controller",
    "resourceclaim-controller",
)  # fmt: skip


@contextlib.contextmanager
def real(nodes: Sequence[Object], home: Path) -> Iterator[Path]:
    with ControlPlane() as plane:
        for obj in nodes:
            plane.create(obj)
        plane.start_scheduler()
        plane.start_controllers(*CONTROLLERS)
        with Kubelets(plane):
            yield plane.kubeconfig


@contextlib.contextmanager
def moorage(nodes: Sequence[Object], home: Path) -> Iterator[Path]:
    given, kubeconfig = home / "nodes.yaml", home / "kubeconfig"
    given.write_text(as_yaml(nodes))
    with sandbox(kubeconfig, str(given), f"--kubernetes-version={MINOR}", GATES_FLAG):
        yield kubeconfig


@contextlib.contextmanager
def live(nodes: Sequence[Object], home: Path) -> Iterator[Path]:
    """The real control plane, with `moorage scheduler` in place of kube-scheduler."""
    with ControlPlane() as plane:
        for obj in nodes:
            plane.create(obj)
        plane.start_controllers(*CONTROLLERS)
        command = [MOORAGE, "scheduler", f"--kubeconfig={plane.kubeconfig}", "--scheduler-name=default-scheduler"]
        with (
            subprocess.Popen(
                [*command, "--no-leader-elect", f"--health-address=127.0.0.1:{free_port()}"], stderr=subprocess.DEVNULL
            ) as scheduler,
            Kubelets(plane),
        ):
            try:
                yield plane.kubeconfig
            finally:
                scheduler.kill()


CLUSTERS = {"real": real, "moorage": moorage, "live": live}


def perform(one: Lab, against: str) -> str | None:
    """Run a lab in a fresh cluster; returns what went wrong, if anything did."""
    try:
        with tempfile.TemporaryDirectory(prefix="lab-") as home, CLUSTERS[against](one.nodes, Path(home)) as kubeconfig:
            one.work(Cluster(kubeconfig, Path(home)))
    except Failure as failure:
        frames = [f for f in traceback.extract_tb(failure.__traceback__) if f.filename == one.work.__code__.co_filename]
        where = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        return "\n".join([*where, str(failure), *getattr(failure, "__notes__", [])])
    except Exception:
        return traceback.format_exc()
    return None
