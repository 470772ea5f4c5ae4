"""The status that a kubelet reports for a pod: once its containers have started, and once they have ended."""

from zlib import crc32

from moorage.model.demand import is_sidecar
from moorage.model.objects import RawObject, set_condition
from moorage.model.pod import Pod
from moorage.model.timestamps import timestamp

_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
STATUS_FIELDS = ("initContainerStatuses", "containerStatuses")
KILLED = 137  # the exit code after SIGKILL


def running(pod: Pod, now: float) -> Pod:
    started = now if pod.started is None else pod.started
    twin = pod.edited((_report, started, now))
    twin.phase, twin.started, twin.ready_since = "Running", started, now
    return twin


def with_readiness(pod: Pod, ready: bool, now: float) -> Pod:
    """Only the Ready condition moves, as when the pod's node is lost or comes back."""
    condition = {"type": "Ready", "status": str(ready), "lastProbeTime": None}
    return pod.edited((set_condition, condition, now), ready_since=now if ready else None)


def ended(pod: Pod, now: float, exit_code: int, reason: str = "", message: str = "") -> Pod:
    """Finished for good. Containers that still ran end with `exit_code`."""
    phase = "Failed" if exit_code else "Succeeded"
    return pod.edited((_end, phase, now, exit_code, reason, message), phase=phase, ready_since=None)


def terminated(state: RawObject, now: float, exit_code: int, reason: str = "") -> RawObject:
    """The state that follows a container's running `state`."""
    times = {"startedAt": state["running"].get("startedAt"), "finishedAt": timestamp(now)}
    return {"terminated": {"exitCode": exit_code, "reason": reason or ("Error" if exit_code else "Completed"), **times}}


def _report(raw: RawObject, started: float, now: float) -> None:
    def container(spec: RawObject, done: bool) -> RawObject:
        state = {"running": {"startedAt": timestamp(now)}}
        fresh = {
            "name": spec["name"],
            "image": spec.get("image", ""),
            "imageID": "",
            "lastState": {},
            "restartCount": 0,
        }
        live = {"ready": True, "started": not done, "state": terminated(state, now, 0) if done else state}
        given: RawObject = known.get(spec["name"], {})
        return fresh | given | live if "waiting" in (given.get("state") or ()) else fresh | live | given

    for kind in _CONDITIONS:
        set_condition(raw, {"type": kind, "status": "True", "lastProbeTime": None}, now)
    spec, status = raw["spec"], raw["status"]
    known = {state.get("name"): state for field in STATUS_FIELDS for state in status.get(field) or ()}
    status.update(phase="Running", startTime=timestamp(started))
    host = status.setdefault("hostIP", _address("172.18", spec.get("nodeName") or ""))
    own = status.setdefault(
        "podIP", host if spec.get("hostNetwork") else _address("10.244", raw["metadata"].get("uid", ""))
    )
    status.update({"hostIPs": [{"ip": host}], "podIPs": [{"ip": own}]} | status)
    status["containerStatuses"] = [container(c, done=False) for c in spec.get("containers") or ()]
    if spec.get("initContainers"):
        status["initContainerStatuses"] = [container(c, not is_sidecar(c)) for c in spec["initContainers"]]


def _address(network: str, owner: str) -> str:
    """For show only: nothing listens there, and two may be equal."""
    number = crc32(owner.encode())
    return f"{network}.{number >> 8 & 255}.{number % 253 + 2}"


def _end(raw: RawObject, phase: str, now: float, exit_code: int, reason: str, message: str) -> None:
    why = "PodFailed" if exit_code else "PodCompleted"
    for kind in ("Ready", "ContainersReady"):
        set_condition(raw, {"type": kind, "status": "False", "reason": why, "lastProbeTime": None}, now)
    status = raw["status"]
    status.update({"phase": phase, "reason": reason, "message": message} if reason else {"phase": phase})
    for field in STATUS_FIELDS:
        for container in status.get(field) or ():
            if "running" in (state := container.get("state") or {}):
                container.update(state=terminated(state, now, exit_code), ready=False, started=False)
