"""What `kubectl get pods` makes of a pod's status."""

from moorage.model.demand import is_sidecar
from moorage.model.dotted import dig
from moorage.model.objects import RawObject
from moorage.sandbox.tables.cells import NONE, conditions, since


def summarised(raw: RawObject, now: float) -> RawObject:
    spec, status, known = raw.get("spec") or {}, raw.get("status") or {}, conditions(raw)
    true = {name for name, condition in known.items() if condition.get("status") == "True"}
    init_specs = spec.get("initContainers") or ()
    sidecars = {container["name"] for container in init_specs if is_sidecar(container)}
    gated = known.get("PodScheduled", {}).get("reason") == "SchedulingGated"
    word = "SchedulingGated" if gated else status.get("reason") or status.get("phase") or ""

    counted, ready, starting = [], 0, ""
    for place, container in enumerate(status.get("initContainerStatuses") or ()):
        counted.append(container)
        if dig(container, "state.terminated.exitCode") == 0:
            continue
        if container["name"] not in sidecars or not container.get("started"):
            trouble = _trouble(container).removeprefix("PodInitializing")
            word = starting = f"Init:{trouble or f'{place}/{len(init_specs)}'}"
            break
        ready += bool(container.get("ready"))
    if not starting or "Initialized" in true:
        containers = status.get("containerStatuses") or []
        counted = [container for container in counted if container["name"] in sidecars] + containers
        serving = sum(bool(c.get("ready")) and "running" in (c.get("state") or ()) for c in containers)
        ready += serving
        word = next(filter(None, map(_trouble, containers)), word)
        if word == "Completed" and serving:
            word = "Running" if "Ready" in true else "NotReady"
    if raw["metadata"].get("deletionTimestamp"):
        if status.get("reason") == "NodeLost":
            word = "Unknown"
        elif status.get("phase") not in ("Succeeded", "Failed"):
            word = "Terminating"

    restarts = sum(container.get("restartCount") or 0 for container in counted)
    last = restarts and max(dig(container, "lastState.terminated.finishedAt", "") for container in counted)
    gates = [gate.get("conditionType") in true for gate in spec.get("readinessGates") or ()]
    return {
        "metadata": raw["metadata"],
        "ready": f"{ready}/{len(spec.get('containers') or ()) + len(sidecars)}",
        "status": word,
        "restarts": f"{restarts} ({since(last, now)} ago)" if last else str(restarts),
        "ip": status.get("podIP") or NONE,
        "node": spec.get("nodeName") or NONE,
        "nominated": status.get("nominatedNodeName") or NONE,
        "gates": f"{sum(gates)}/{len(gates)}" if gates else NONE,
    }


def _trouble(container: RawObject) -> str:
    state = container.get("state") or {}
    if (ended := state.get("terminated")) is not None:
        cause = f"Signal:{ended['signal']}" if ended.get("signal") else f"ExitCode:{ended.get('exitCode', 0)}"
        return str(ended.get("reason") or cause)
    return str((state.get("waiting") or {}).get("reason") or "")
