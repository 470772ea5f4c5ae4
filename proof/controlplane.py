"""A real Kubernetes control plane on loopback: etcd, kube-apiserver and, on demand, the rest.

    python -m proof.controlplane --install    install the binaries from conda-forge, with micromamba
    python -m proof.controlplane              start a cluster, print its kubeconfig's path and wait for Ctrl-C

The binaries go into the user's cache; 1.34.3 is the newest on conda-forge. To use others, set KUBE_BIN to their folder
and KUBE_VERSION to their version. KUBE_GATES names further gates to turn on.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Object = dict[str, Any]

VERSION = os.environ.get("KUBE_VERSION", "1.34.3")
MINOR = VERSION.rpartition(".")[0]
# What each version needs turned on for device taints, their rules, shared devices and mutating policies.
_GATES, APIS = {
    "1.34": (
        "DRADeviceTaints DRAPartitionableDevices DRAConsumableCapacity MutatingAdmissionPolicy",
        "resource.k8s.io/v1alpha3 admissionregistration.k8s.io/v1beta1",
    ),
    "1.35": (
        "DRADeviceTaints DRADeviceTaintRules DRAPartitionableDevices DRAConsumableCapacity MutatingAdmissionPolicy",
        "resource.k8s.io/v1alpha3 admissionregistration.k8s.io/v1beta1",
    ),
    "1.36": ("DRADeviceTaintRules", "resource.k8s.io/v1beta2 scheduling.k8s.io/v1alpha2"),
}[MINOR]
GATES = dict.fromkeys(f"{_GATES} {os.environ.get('KUBE_GATES', '')}".split(), True)
GATES_FLAG = "--feature-gates=" + ",".join(f"{k}={str(v).lower()}" for k, v in GATES.items())


PREFIX = Path.home() / ".cache" / f"kubernetes-{VERSION}"
BIN = Path(os.environ.get("KUBE_BIN", PREFIX / "bin"))
NOT_INSTALLED = f"no Kubernetes binaries in {BIN}: run `python -m proof.controlplane --install`"


def installed() -> bool:
    return (BIN / "kube-apiserver").exists()


def install() -> None:
    if not installed():
        packages = [f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "kubernetes-helm", "etcd"]
        subprocess.run(["micromamba", "create", "-yq", "-p", str(PREFIX), "-c", "conda-forge", *packages], check=True)


def binaries() -> Path:
    """The folder that holds etcd, the control plane, kubectl and helm."""
    if not installed():
        raise SystemExit(NOT_INSTALLED)
    return BIN


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], Any], what: str, seconds: float = 90, every: float = 0.05) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(every)
    raise TimeoutError(f"no {what} within {seconds} s")


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class ControlPlane:
    """Use as a context manager; every process it started ends with it."""

    def __init__(self, without_admission: Sequence[str] = ("ServiceAccount", "TaintNodesByCondition")) -> None:
        self.bin = binaries()
        self.dir = Path(tempfile.mkdtemp(prefix="controlplane-"))
        self.kubeconfig = self.dir / "kubeconfig"
        self.port, self.etcd_port = free_port(), free_port()
        self._without_admission = without_admission
        self._token = secrets.token_hex(16)
        self._ca = self.dir / "certs" / "apiserver.crt"
        self._processes: list[subprocess.Popen[bytes]] = []
        self._local = threading.local()
        self._resources: dict[tuple[str, str], Object] = {}

    def __enter__(self) -> ControlPlane:
        try:
            self._start_etcd()
            self.apiserver = self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes[:]):
            self.stop(process)
        shutil.rmtree(self.dir, ignore_errors=True)

    def spawn(self, program: str, *flags: str) -> subprocess.Popen[bytes]:
        with self.log(program).open("wb") as log:
            process = subprocess.Popen([self.bin / program, *flags], stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        process.kill()
        process.wait()
        self._processes.remove(process)

    def log(self, program: str) -> Path:
        return self.dir / f"{program}.log"

    def _start_etcd(self) -> None:
        client, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self.etcd = self.spawn(
            "etcd", f"--data-dir={self.dir}/etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
            f"--listen-client-urls={client}", f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip

    def start_apiserver(self) -> subprocess.Popen[bytes]:
        key = self.dir / "sa.key"
        if not key.exists():
            subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (self.dir / "tokens").write_text(f"{self._token},admin,admin,system:masters\n")
        process = self.spawn(
            "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{self.etcd_port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", f"--cert-dir={self.dir}/certs",
            f"--token-auth-file={self.dir}/tokens", "--authorization-mode=RBAC",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged", GATES_FLAG,
            "--runtime-config=" + ",".join(f"{api}=true" for api in APIS.split()),
            "--disable-admission-plugins=" + ",".join(self._without_admission),
        )  # fmt: skip
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self._ca)}
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "reference",
            "clusters": [{"name": "reference", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "reference", "context": {"cluster": "reference", "user": "admin"}}],
        }))  # fmt: skip
        ready = ("/readyz", "/api/v1/namespaces/default")
        wait_for(lambda: all(self.raw("GET", path)[0] == 200 for path in ready), "API server")
        return process

    def start_scheduler(self, *flags: str, qps: int = 5000, **config: Any) -> subprocess.Popen[bytes]:
        """Start kube-scheduler; `config` holds further KubeSchedulerConfiguration fields."""
        path = self.dir / "scheduler.json"
        path.write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": qps, "burst": max(qps, 100)},
            **config,
        }))  # fmt: skip
        fixed = [f"--config={path}", "--bind-address=127.0.0.1", "--secure-port=0", GATES_FLAG]
        return self.spawn("kube-scheduler", *fixed, *flags)

    def start_controllers(self, *names: str, flags: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        return self.spawn(
            "kube-controller-manager", f"--kubeconfig={self.kubeconfig}", "--leader-elect=false",
            "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=5000", GATES_FLAG,
            "--controllers=" + ",".join(names), *flags,
        )  # fmt: skip

    def raw(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        if not hasattr(self._local, "connection"):
            context = ssl.create_default_context(cafile=self._ca)
            self._local.connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media}
        try:
            self._local.connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            reply = self._local.connection.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException):
            del self._local.connection
            raise

    def call(self, method: str, path: str, body: Any = None) -> Object:
        code, data = self.raw(method, path, body)
        if code >= 400:
            raise ApiError(code, json.loads(data)["message"] if data.startswith(b"{") else data.decode())
        return json.loads(data)

    def collection(self, obj: Object) -> str:
        version, kind = obj["apiVersion"], obj["kind"]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, kind) not in self._resources:
            for resource in self.call("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[version, resource["kind"]] = resource
        resource = self._resources[version, kind]
        scope = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def path(self, obj: Object) -> str:
        return f"{self.collection(obj)}/{obj['metadata']['name']}"

    def create(self, obj: Object) -> Object:
        """Create the object, then write its status, which creation drops for all kinds but Node."""
        created = self.call("POST", self.collection(obj) + "?fieldValidation=Strict", obj)
        if "status" in obj and obj["kind"] != "Node":
            return self.call("PATCH", self.path(obj) + "/status", {"status": obj["status"]})
        return created


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--install", action="store_true")
    if parser.parse_args().install:
        install()
        print(binaries())
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ControlPlane() as plane, contextlib.suppress(KeyboardInterrupt):
        print(plane.kubeconfig, flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
