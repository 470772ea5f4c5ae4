"""The three clusters that a lab can run in."""

import contextlib
import shlex
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from proof.controlplane import GATES, MINOR, ControlPlane, Object, wait_for
from proof.kubelet import Kubelets
from proof.labs.admin import Cluster, Failure, Lab
from proof.labs.parts import as_yaml

MOORAGE = str(Path(sys.executable).with_name("moorage"))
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
    given, kubeconfig, log = home / "nodes.yaml", home / "kubeconfig", home / "moorage.log"
    given.write_text(as_yaml(nodes))
    command = [
        MOORAGE, "sandbox", str(given), "--kubeconfig", str(kubeconfig),
        "--kubernetes-version", MINOR,
        "--feature-gates", ",".join(f"{gate}={str(on).lower()}" for gate, on in GATES.items()),
    ]  # fmt: skip
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        wait_for(lambda: process.poll() is not None or kubeconfig.stat().st_size, "kubeconfig", 30)
        if process.poll() is not None:
            raise Failure(f"$ {shlex.join(command)}\n(exit status {process.returncode})\nexpected it to keep serving")
        yield kubeconfig
    except Exception as error:
        if tail := log.read_text(errors="replace").splitlines()[-30:]:
            error.add_note("\n".join(["the sandbox's last output:", *tail]))
        raise
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


@contextlib.contextmanager
def live(nodes: Sequence[Object], home: Path) -> Iterator[Path]:
    """The real control plane, with `moorage scheduler` in place of kube-scheduler."""
    with ControlPlane() as plane:
        for obj in nodes:
            plane.create(obj)
        plane.start_controllers(*CONTROLLERS)
        command = [MOORAGE, "scheduler", f"--kubeconfig={plane.kubeconfig}", "--scheduler-name=default-scheduler"]
        with subprocess.Popen([*command, "--no-leader-elect"], stdout=subprocess.DEVNULL) as scheduler, Kubelets(plane):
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
