"""A real control plane with its controllers and its scheduler, on which kubectl plays moorage's changes."""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from moorage.engine import changes
from proof.controlplane import MINOR, ControlPlane, Object, wait_for
from proof.kubelet import Kubelets

CONTROLLERS = """deployment replicaset statefulset daemonset job garbagecollector disruption resourcequota nodelifecycle
taint-eviction-controller persistentvolume-binder"""
# Owners come before what they would make again.
_COLLECTIONS = """apps/v1/Deployment apps/v1/ReplicaSet apps/v1/StatefulSet apps/v1/DaemonSet batch/v1/Job
apps/v1/ControllerRevision policy/v1/PodDisruptionBudget v1/ResourceQuota v1/Service v1/Pod v1/PersistentVolumeClaim
v1/PersistentVolume storage.k8s.io/v1/StorageClass scheduling.k8s.io/v1/PriorityClass v1/Node"""
_DRAIN_RETRY = 5  # seconds between kubectl's tries at an eviction


class _Kubelets(Kubelets):
    silent: frozenset[str] = frozenset()

    def _sync(self, pod: Object) -> None:
        if pod["spec"]["nodeName"] not in self.silent:
            super()._sync(pod)


class Stage:
    """Use as a context manager. All objects live in the namespace `default`."""

    version = MINOR

    def __enter__(self) -> Stage:
        with ExitStack() as stack:
            without = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
            self.plane = stack.enter_context(ControlPlane(without))
            # No kubelet sends heartbeats, so an outage begins with its verdict: the condition Unknown.
            flags = ["--node-monitor-grace-period=10h", "--node-monitor-period=500ms", "--node-eviction-rate=10"]
            self.plane.start_controllers(*CONTROLLERS.split(), flags=flags)
            self.plane.start_scheduler()
            self._kubelets = stack.enter_context(_Kubelets(self.plane))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def dump(self) -> list[Object]:
        found = []
        for entry in _COLLECTIONS.split():
            typed = dict(zip(("apiVersion", "kind"), entry.rsplit("/", 1), strict=True))
            items = self.plane.call("GET", self.plane.collection(typed | {"metadata": {}}))["items"]
            found += [typed | item for item in items]
        return found

    def set_up(self, objects: Sequence[Object]) -> None:
        """In place of all that was there."""
        self._kubelets.silent = frozenset()
        wait_for(self._clear, "empty cluster")
        for obj in objects:
            self.plane.create(obj)
            if obj["kind"] == "Node":
                self._report(obj["metadata"]["name"], "True")
            elif obj["kind"] == "ResourceQuota":
                wait_for(lambda obj=obj: self.plane.call("GET", self.plane.path(obj))["status"], "quota status")

    def _clear(self) -> bool:
        left = [obj for obj in self.dump() if not obj["metadata"]["name"].startswith(("system-", "kubernetes"))]
        for obj in left:
            self.plane.raw("DELETE", self.plane.path(obj), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        return not left

    def _report(self, node: str, ready: str) -> None:
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": now, "lastTransitionTime": now}
        self.plane.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"conditions": [condition]}})

    def settled(self, view: Callable[[list[Object]], Any], hope: Any, calm: float = 1, patience: float = 60) -> Any:
        """The view of the cluster once it has been `hope` for `calm` seconds, or when patience is over."""
        begun = since = time.monotonic()
        while True:
            seen, now = view(self.dump()), time.monotonic()
            since = since if seen == hope else now
            if now - since >= calm or now - begun > patience:
                return seen
            time.sleep(0.15)

    def kubectl(self, *words: str, given: Any = None) -> subprocess.Popen[bytes]:
        command = [self.plane.bin / "kubectl", f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.plane.dir}"]
        if given is not None:
            (path := self.plane.dir / "given.json").write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": given})
            )
            words = (*words, f"--filename={path}")
        return subprocess.Popen([*command, *words], stdout=subprocess.DEVNULL)

    def play(self, change: changes.Change) -> bool:
        """Whether kubectl succeeded."""
        nodes = getattr(change, "nodes", "")
        target = f"--selector={nodes}" if "=" in nodes else nodes
        match change:
            case changes.Apply():
                process = self.kubectl("apply", given=[obj.raw for obj in change.objects])
            case changes.Delete():
                process = self.kubectl("delete", change.target)
            case changes.Scale():
                process = self.kubectl("scale", change.target, f"--replicas={change.replicas}")
            case changes.Taint():
                process = self.kubectl("taint", "nodes", target, change.taint)
            case changes.Label():
                process = self.kubectl("label", "--overwrite", "nodes", target, change.label)
            case changes.Cordon():
                process = self.kubectl("cordon" if change.on else "uncordon", target)
            case changes.Drain():
                return self._drain(target, "--ignore-daemonsets", "--delete-emptydir-data", f"--force={change.force}")
            case changes.Fail():
                query = f"labelSelector={nodes}" if "=" in nodes else f"fieldSelector=metadata.name={nodes}"
                for node in self.plane.call("GET", f"/api/v1/nodes?{query}")["items"]:
                    self._kubelets.silent |= {node["metadata"]["name"]}
                    self._report(node["metadata"]["name"], "Unknown")
                return True
            case _:
                raise ValueError(f"kubectl has no {change}")
        return process.wait() == 0

    def _drain(self, *words: str) -> bool:
        """It has stalled when two of kubectl's tries have changed no pod."""
        with self.kubectl("drain", *words) as process:
            seen = None
            while seen != (seen := [obj for obj in self.dump() if obj["kind"] == "Pod"]):
                try:
                    return process.wait(2 * _DRAIN_RETRY + 1) == 0
                except subprocess.TimeoutExpired:
                    pass
            process.kill()
        return False
