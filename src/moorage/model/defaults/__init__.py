"""API defaults, as the API server stores them. Nothing here changes its argument, and a second pass changes nothing."""

from collections.abc import Mapping

from moorage.model.objects import RawObject, clone
from moorage.model.versions import Features


def default_pod_spec(spec: RawObject, labels: Mapping[str, str], features: Features) -> RawObject:
    spec = clone(spec)
    for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        resources = container.setdefault("resources", {})
        if resources.get("limits"):
            resources["requests"] = resources["limits"] | (resources.get("requests") or {})
    return {"restartPolicy": "Always", "schedulerName": "default-scheduler"} | spec


def default_object(raw: RawObject, features: Features) -> RawObject:
    raw = clone(raw)
    if raw["kind"] in ("Deployment", "ReplicaSet", "StatefulSet"):
        raw["spec"].setdefault("replicas", 1)
    return raw
