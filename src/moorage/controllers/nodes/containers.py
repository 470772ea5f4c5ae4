"""A pod's status as its containers end and start again."""

from moorage.model.decoding import revised
from moorage.model.demand import all_containers, is_sidecar
from moorage.model.objects import RawObject, set_condition
from moorage.model.pod import Pod
from moorage.model.running import STATUS_FIELDS, ended, running, terminated
from moorage.model.timestamps import timestamp


def restarts(pod: Pod, name: str, exit_code: int) -> bool:
    policy = pod.shape.spec.get("restartPolicy", "Always")
    sidecar = any(one.get("name") == name and is_sidecar(one) for one in pod.shape.spec.get("initContainers") or ())
    return sidecar or policy == "Always" or (policy == "OnFailure" and exit_code != 0)


def exited(pod: Pod, name: str, now: float, exit_code: int, reason: str, delay: float | None) -> Pod:
    """The container has ended, and is to start again after `delay` if there is one."""
    raw, state = _opened(pod, name, now)
    end = terminated({"running": {}} | (state.get("state") or {}), now, exit_code, reason)
    state.update(state=end, ready=False, started=False)
    if delay is not None:
        minutes, rest = divmod(int(delay), 60)
        wait = f"{minutes}m{rest}s" if minutes else f"{rest}s"
        message = f"back-off {wait} restarting failed container={name} pod={spelled(pod)}"
        state.update(lastState=end, state={"waiting": {"reason": "CrashLoopBackOff", "message": message}})
    ends = [(one.get("state") or {}).get("terminated") for one in raw["status"]["containerStatuses"]]
    pod = _closed(pod, raw, now)
    return ended(pod, now, max(one.get("exitCode", 0) for one in ends if one)) if all(ends) else pod


def restarted(pod: Pod, name: str, now: float) -> Pod:
    raw, state = _opened(pod, name, now)
    state.update(state={"running": {"startedAt": timestamp(now)}}, ready=True, started=True)
    state["restartCount"] = (state.get("restartCount") or 0) + 1
    return _closed(pod, raw, now)


def spelled(pod: Pod) -> str:
    return f"{pod.name}_{pod.namespace}({pod.uid})"


def with_statuses(pod: Pod, now: float) -> RawObject:
    """A private raw form with a status for each container, which a pod written by hand may lack."""
    raw = pod.copy()
    listed = {one.get("name") for part in STATUS_FIELDS for one in raw["status"].get(part) or ()}
    needed = {one.get("name") for one in all_containers(raw["spec"])}
    return raw if listed >= needed else running(pod, pod.started or now).copy()


def _opened(pod: Pod, name: str, now: float) -> tuple[RawObject, RawObject]:
    raw = with_statuses(pod, now)
    states = (one for part in STATUS_FIELDS for one in raw["status"].get(part) or ())
    return raw, next((one for one in states if one.get("name") == name), {})


def _closed(pod: Pod, raw: RawObject, now: float) -> Pod:
    unready = [one["name"] for part in STATUS_FIELDS for one in raw["status"].get(part) or () if not one.get("ready")]
    why = {"reason": "ContainersNotReady", "message": f"containers with unready status: [{' '.join(unready)}]"}
    for kind in ("Ready", "ContainersReady"):
        verdict = {"type": kind, "status": str(not unready), "lastProbeTime": None}
        set_condition(raw, verdict | why if unready else verdict, now)
    return revised(pod, raw)
