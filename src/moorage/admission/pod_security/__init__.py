"""Pod Security: the level that a namespace's labels enforce on pods, or warn about."""

import re
from collections.abc import Mapping

from moorage.admission.request import Request
from moorage.model.objects import RawObject

_LABEL = "pod-security.kubernetes.io/"
_LEVELS = ("privileged", "baseline", "restricted")
WORKLOADS = ("CronJob", "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet")


def check_pod_security(request: Request) -> None:
    namespace = request.world.store.find("Namespace", request.obj.namespace)
    if namespace is None or not namespace.labels.keys() & {f"{_LABEL}enforce", f"{_LABEL}warn"}:
        return
    enforced = _standard(namespace.labels, "enforce")
    if request.obj.kind == "Pod":
        annotations = {**request.obj.annotations, **(request.raw["metadata"].get("annotations") or {})}
        spec = request.raw["spec"]
        if words := _violations(request, enforced, spec, annotations):
            raise request.forbidden(f"violates {words}", namespace.key)
    else:
        owner = request.raw["spec"]
        template = (owner["jobTemplate"]["spec"] if "jobTemplate" in owner else owner).get("template") or {}
        spec, annotations = template.get("spec") or {}, (template.get("metadata") or {}).get("annotations") or {}
    warned = _standard(namespace.labels, "warn") if f"{_LABEL}warn" in namespace.labels else enforced
    if words := _violations(request, warned, spec, annotations):
        request.warn(f"would violate {words}")


def _standard(labels: Mapping[str, str], mode: str) -> tuple[str, str]:
    level, version = labels.get(f"{_LABEL}{mode}", _LEVELS[0]), labels.get(f"{_LABEL}{mode}-version", "")
    misspelt = _LEVELS[-1] if mode == "enforce" else _LEVELS[0]
    return level if level in _LEVELS else misspelt, version if re.fullmatch(r"v1\.\d{1,9}", version) else "latest"


def _violations(request: Request, standard: tuple[str, str], spec: RawObject, annotations: Mapping[str, str]) -> str:
    level, version = standard
    if level == _LEVELS[0]:
        return ""
    from moorage.admission.pod_security.standards import violations

    # The standards are versioned like Kubernetes, and a server knows none newer than itself.
    edition = min(int(one.partition(".")[2]) for one in (request.world.features.version, version) if one != "latest")
    found = violations(spec, annotations, level == _LEVELS[-1], edition)
    return f'PodSecurity "{level}:{version}": {", ".join(found)}' if found else ""
