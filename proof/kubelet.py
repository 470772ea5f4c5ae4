"""A stand-in for every kubelet of a real control plane. It runs nothing; it only reports.

A bound pod becomes Running and Ready, once: a status written later by someone else is left alone.
A bound pod that is being deleted goes at once, whatever its grace period. No pod ever ends by itself.
"""

from __future__ import annotations

import threading
import time

from proof.controlplane import ApiError, ControlPlane, Object


def running(pod: Object) -> Object:
    """The status of a pod whose containers have all just started."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

    def container(spec: Object, finished: bool) -> Object:
        done = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}
        state = done if finished else {"running": {"startedAt": now}}
        fixed = {"imageID": "", "ready": True, "restartCount": 0}
        return {"name": spec["name"], "image": spec["image"], "started": not finished, "state": state} | fixed

    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = {kind: {"type": kind, "status": "True", "lastTransitionTime": now} for kind in kinds}
    conditions |= {c["type"]: c for c in pod["status"].get("conditions", []) if c["status"] == "True"}
    init = pod["spec"].get("initContainers", [])
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": list(conditions.values()),
        "initContainerStatuses": [container(c, finished=c.get("restartPolicy") != "Always") for c in init],
        "containerStatuses": [container(c, finished=False) for c in pod["spec"]["containers"]],
    }


class Kubelets:
    """Use as a context manager inside the control plane's own."""

    def __init__(self, plane: ControlPlane, every: float = 0.1) -> None:
        self._plane, self._every = plane, every
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="kubelets", daemon=True)

    def __enter__(self) -> Kubelets:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def _loop(self) -> None:
        while not self._stopped.wait(self._every):
            for pod in self._plane.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D")["items"]:
                try:
                    self._sync(pod)
                except ApiError as error:
                    if error.code not in (404, 409):  # gone or changed since the list: the next round sees it
                        raise

    def _sync(self, pod: Object) -> None:
        meta = pod["metadata"]
        path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
        if "deletionTimestamp" in meta:
            if meta.get("deletionGracePeriodSeconds"):
                self._plane.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}})
        elif pod["status"]["phase"] == "Pending":
            unchanged = {"resourceVersion": meta["resourceVersion"]}
            self._plane.call("PATCH", f"{path}/status", {"metadata": unchanged, "status": running(pod)})
