"""The cells that take more than a look at one field."""

from typing import Any

from moorage.model.dotted import dig
from moorage.model.objects import RawObject
from moorage.model.timestamps import seconds
from moorage.sandbox.tables.cells import NONE, Cell, conditions, made, since, some, true_conditions

_ROLE = "node-role.kubernetes.io/"
_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}
_JOB_STATES = ("Complete", "Failed", "Terminating", "Suspended", "FailureTarget", "SuccessCriteriaMet")
_DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "ingressclass.kubernetes.io/is-default-class")


def node_status(raw: RawObject) -> str:
    ready = conditions(raw).get("Ready")
    word = "Unknown" if ready is None else "Ready" if ready.get("status") == "True" else "NotReady"
    return f"{word},SchedulingDisabled" if dig(raw, "spec.unschedulable") else word


def node_roles(labels: RawObject | None) -> str:
    roles = {key.removeprefix(_ROLE) for key in labels or () if key.startswith(_ROLE)}
    return ",".join(sorted((roles | {(labels or {}).get("kubernetes.io/role", "")}) - {""})) or NONE


def node_address(kind: str) -> Cell:
    return made(lambda found: next((a["address"] for a in found or () if a["type"] == kind), NONE), "status.addresses")


def phase(raw: RawObject) -> str:
    return "Terminating" if dig(raw, "metadata.deletionTimestamp") else str(dig(raw, "status.phase", ""))


def access_modes(modes: list[str] | None) -> str:
    return ",".join(short for mode, short in _MODES.items() if mode in (modes or ()))


def once_bound(cell: Cell) -> Cell:
    return lambda raw, now: cell(raw, now) if dig(raw, "spec.volumeName") else ""


def class_name(raw: RawObject) -> str:
    default = any(dig(raw, "metadata.annotations", {}).get(key) == "true" for key in _DEFAULT_CLASS)
    return str(raw["metadata"]["name"]) + " (default)" * default


def job_status(raw: RawObject) -> str:
    states = true_conditions(raw) | {phase(raw)}
    return next((state for state in _JOB_STATES if state in states), "Running")


def job_completions(raw: RawObject) -> str:
    wanted, parallel = dig(raw, "spec.completions"), dig(raw, "spec.parallelism", 0)
    goal = wanted if wanted is not None else f"1 of {parallel}" if parallel > 1 else 1
    return f"{dig(raw, 'status.succeeded', 0)}/{goal}"


def job_duration(raw: RawObject, now: float) -> str:
    end = dig(raw, "status.completionTime")
    return since(dig(raw, "status.startTime"), seconds(end) if end else now, "")


def balancer_addresses(raw: RawObject) -> list[str]:
    return sorted({one.get("ip") or one.get("hostname") or "" for one in dig(raw, "status.loadBalancer.ingress", ())})


def external_addresses(raw: RawObject) -> str:
    kind = dig(raw, "spec.type")
    if kind == "ExternalName":
        return str(dig(raw, "spec.externalName", ""))
    addresses = ",".join([*balancer_addresses(raw), *dig(raw, "spec.externalIPs", ())])
    return addresses or ("<pending>" if kind == "LoadBalancer" else NONE)


def service_ports(ports: list[RawObject] | None) -> str:
    def spelled(port: RawObject) -> str:
        outer = f":{port['nodePort']}" if port.get("nodePort") else ""
        return f"{port.get('port')}{outer}/{port.get('protocol', 'TCP')}"

    return ",".join(map(spelled, ports or ())) or NONE


def endpoints(subsets: list[RawObject] | None) -> str:
    return some(
        f"{address.get('ip')}:{port['port']}" if port.get("port") else str(address.get("ip"))
        for subset in subsets or ()
        for port in subset.get("ports") or [{}]
        for address in subset.get("addresses") or ()
    )


def quota_use(limits: bool) -> Cell:
    def spelled(raw: RawObject) -> str:
        hard, used = dig(raw, "status.hard", {}), dig(raw, "status.used", {})
        names = sorted(name for name in hard if name.startswith("limits.") == limits)
        return ", ".join(f"{name}: {used.get(name, 0)}/{hard[name]}" for name in names)

    return made(spelled)


def claim_state(raw: RawObject) -> str:
    allocated = dig(raw, "status.allocation") is not None
    states = {
        "deleted": dig(raw, "metadata.deletionTimestamp"),
        "allocated": allocated,
        "reserved": allocated and dig(raw, "status.reservedFor"),
    }
    return ",".join(state for state, holds in states.items() if holds) or "pending"


def group_status(raw: RawObject) -> str:
    known = conditions(raw)
    if "DisruptionTarget" in known:
        return str(known["DisruptionTarget"].get("reason", ""))
    if "PodGroupScheduled" not in known:
        return "Pending"
    return "Scheduled" if "PodGroupScheduled" in true_conditions(raw) else "Unschedulable"


def autoscaler_targets(raw: RawObject) -> str:
    def amount(values: RawObject) -> Any:
        if "averageUtilization" in values:
            return f"{values['averageUtilization']}%"
        return values.get("averageValue") or values.get("value") or "<unknown>"

    current, words = dig(raw, "status.currentMetrics", []), []
    for place, metric in enumerate(dig(raw, "spec.metrics", ())):
        part = metric.get("type", "")[:1].lower() + metric.get("type", "")[1:]
        target = dig(metric, f"{part}.target", {})
        seen = dig(current[place], f"{part}.current", {}) if place < len(current) else {}
        name = f"{dig(metric, f'{part}.name')}: " if part in ("resource", "containerResource") else ""
        average = " (avg)" if part in ("object", "external") and "averageValue" in target else ""
        words.append(f"{name}{amount({key: seen[key] for key in target if key in seen})}/{amount(target)}{average}")
    return (", ".join(words[:2]) or NONE) + (f" + {len(words) - 2} more..." if len(words) > 2 else "")


def controller(owners: list[RawObject] | None) -> str:
    for owner in owners or ():
        if owner.get("controller"):
            kind = f"{owner['kind'].lower()}.{owner['apiVersion'].rpartition('/')[0]}".rstrip(".")
            return f"{kind}/{owner['name']}"
    return NONE


def subjects(kind: str) -> Cell:
    def name(subject: RawObject) -> str:
        return f"{subject.get('namespace', '')}/{subject['name']}" if kind == "ServiceAccount" else subject["name"]

    return made(
        lambda found: ", ".join(name(subject) for subject in found or () if subject["kind"] == kind), "subjects"
    )


def parameter_reference(reference: RawObject | None) -> str:
    if reference is None:
        return "<unset>"
    return f"{reference.get('namespace') or '*'}/{reference['name']}" if reference.get("name") else "<selector>"


def request_state(raw: RawObject) -> str:
    known = conditions(raw)
    word = "Denied" if "Denied" in known else "Approved" if "Approved" in known else "Pending"
    return word + ",Failed" * ("Failed" in known) + ",Issued" * bool(dig(raw, "status.certificate"))


def event_first_seen(raw: RawObject, now: float) -> str:
    return since(raw.get("firstTimestamp") or raw.get("eventTime"), now)


def event_last_seen(raw: RawObject, now: float) -> str:
    return since(dig(raw, "series.lastObservedTime") or raw.get("lastTimestamp"), now, event_first_seen(raw, now))


def event_source(raw: RawObject) -> str:
    component = dig(raw, "source.component") or raw.get("reportingComponent") or ""
    host = dig(raw, "source.host") or raw.get("reportingInstance")
    return f"{component}, {host}" if host else component
