"""A container's log. Nothing runs, so it tells the simulated container's life."""

from collections.abc import Generator

from moorage.model.dotted import dig
from moorage.model.objects import Object, RawObject
from moorage.model.running import STATUS_FIELDS
from moorage.sandbox.call import Call
from moorage.sandbox.wire import Reply, Stream, bad_request

_TEXT = "text/plain"


def log(call: Call) -> Reply:
    pod, request = call.stored(), call.request
    name = _container_name(pod, request.query.get("container", ""))
    if not pod.spec.get("nodeName"):
        return Reply(b"", 204, _TEXT)
    container = _status(pod, name)
    state, last = container.get("state") or {"waiting": {}}, container.get("lastState") or {}
    if request.flag("previous") and "terminated" not in last:
        raise bad_request(f'previous terminated container "{name}" in pod "{pod.name}" not found')
    if request.flag("previous") or ("waiting" in state and "terminated" in last):
        state = last
    if "waiting" in state:
        reason = dig(state, "waiting.reason", "ContainerCreating")
        raise bad_request(f'container "{name}" in pod "{pod.name}" is waiting to start: {reason}')
    lines, tail = _lines(call, container, state), request.number("tailLines")
    text = b"".join(lines if tail is None else lines[max(0, len(lines) - tail) :])[: request.number("limitBytes")]
    if request.flag("follow") and "running" in state:
        return Reply(Stream(_follow(call, pod.uid, container, text)), content_type=_TEXT)
    return Reply(text, content_type=_TEXT)


def _container_name(pod: Object, wanted: str) -> str:
    main = [container["name"] for container in pod.spec.get("containers") or ()]
    every = [container["name"] for container in pod.spec.get("initContainers") or ()] + main
    if not wanted and len(main) != 1:
        raise bad_request(f"a container name must be specified for pod {pod.name}, choose one of: [{' '.join(every)}]")
    if wanted and wanted not in every:
        raise bad_request(f"container {wanted} is not valid for pod {pod.name}")
    return wanted or main[0]


def _status(pod: Object, name: str) -> RawObject:
    return next((one for field in STATUS_FIELDS for one in pod.status.get(field) or () if one.get("name") == name), {})


def _lines(call: Call, container: RawObject, state: RawObject) -> list[bytes]:
    run = state.get("running") or state.get("terminated") or {}
    told = [(run.get("startedAt"), f"started {container.get('image')} (simulated: no process runs)")]
    if "terminated" in state:
        told.append((run.get("finishedAt"), f"ended with exit code {run.get('exitCode', 0)} ({run.get('reason')})"))
    stamped = call.request.flag("timestamps")
    return [f"{f'{time} ' if stamped and time else ''}[moorage] {text}\n".encode() for time, text in told]


def _follow(call: Call, uid: str, container: RawObject, text: bytes) -> Generator[bytes, None, None]:
    yield text
    while (pod := call.target.find(call.sandbox.store)) and pod.uid == uid:
        now = _status(pod, container["name"])
        if now.get("state") != container["state"]:
            state = now.get("state" if dig(now, "state.terminated") else "lastState") or {}
            yield b"".join(_lines(call, container, state)[1:])
            return
        yield b""
