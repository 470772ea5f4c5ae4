"""The status that a kubelet reports for a pod whose containers have started."""

from moorage.model.demand import is_sidecar
from moorage.model.objects import RawObject, set_condition
from moorage.model.pod import Pod
from moorage.model.timestamps import timestamp

_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def running(pod: Pod, now: float) -> Pod:
    started = now if pod.started is None else pod.started
    return pod.edited((_report, started, now), phase="Running", started=started, ready_since=now)


def _report(raw: RawObject, started: float, now: float) -> None:
    def container(spec: RawObject, done: bool) -> RawObject:
        since = {"startedAt": timestamp(now)}
        ended = {"exitCode": 0, "reason": "Completed", "finishedAt": timestamp(now), **since}
        state = {"terminated": ended} if done else {"running": since}
        fixed = {"imageID": "", "lastState": {}, "ready": True, "restartCount": 0}
        return {"name": spec["name"], "image": spec.get("image", ""), "started": not done, "state": state} | fixed

    for kind in _CONDITIONS:
        set_condition(raw, {"type": kind, "status": "True", "lastProbeTime": None}, now)
    spec, status = raw["spec"], raw["status"]
    status.update(phase="Running", startTime=timestamp(started))
    status.setdefault("containerStatuses", [container(c, done=False) for c in spec.get("containers") or ()])
    if spec.get("initContainers"):
        status.setdefault("initContainerStatuses", [container(c, not is_sidecar(c)) for c in spec["initContainers"]])
