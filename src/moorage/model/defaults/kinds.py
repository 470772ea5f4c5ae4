"""The defaults that need a whole object. Each function edits a private object in its stored form."""

from base64 import b64encode
from collections.abc import Callable

from moorage.model.defaults.pods import complete_pod_spec
from moorage.model.objects import RawObject
from moorage.model.versions import Features


def _pod(raw: RawObject, _: Features) -> None:
    complete_pod_spec(raw["spec"])


def _job(raw: RawObject, _: Features) -> None:
    spec, metadata = raw["spec"], raw["metadata"]
    if "parallelism" not in spec:
        spec["parallelism"] = 1
        spec.setdefault("completions", 1)
    spec.setdefault("backoffLimit", 2**31 - 1 if "backoffLimitPerIndex" in spec else 6)
    spec.setdefault("completionMode", "NonIndexed")
    spec.setdefault("suspend", False)
    spec.setdefault("podReplacementPolicy", "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed")
    template = spec["template"]["metadata"]
    if not spec.setdefault("manualSelector", False) and "selector" not in spec and "uid" in metadata:
        own = {"controller-uid": metadata["uid"], "job-name": metadata.get("name", "")}
        own |= {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
        template["labels"] = own | template.get("labels", {})
        spec["selector"] = {"matchLabels": {"batch.kubernetes.io/controller-uid": metadata["uid"]}}
    if "labels" not in metadata and "labels" in template:
        metadata["labels"] = dict(template["labels"])


def _replication_controller(raw: RawObject, _: Features) -> None:
    if labels := raw["spec"].get("template", {}).get("metadata", {}).get("labels"):
        raw["spec"].setdefault("selector", dict(labels))
        raw["metadata"].setdefault("labels", dict(labels))


def _stateful_set(raw: RawObject, features: Features) -> None:
    strategy = raw["spec"]["updateStrategy"]
    if "rollingUpdate" in strategy:
        if features["MaxUnavailableStatefulSet"]:
            strategy["rollingUpdate"].setdefault("maxUnavailable", 1)
        else:
            strategy["rollingUpdate"].pop("maxUnavailable", None)


def _namespace(raw: RawObject, _: Features) -> None:
    metadata = raw["metadata"]
    if "name" in metadata:
        metadata.setdefault("labels", {})["kubernetes.io/metadata.name"] = metadata["name"]
    finalizers = raw["spec"].get("finalizers", [])
    if "kubernetes" not in finalizers and "deletionTimestamp" not in metadata:
        raw["spec"]["finalizers"] = [*finalizers, "kubernetes"]


def _node(raw: RawObject, _: Features) -> None:
    status = raw.get("status")
    if status and status.get("capacity") and status.get("allocatable") is None:
        raw["status"] = status | {"allocatable": status["capacity"]}


def _claim(raw: RawObject, _: Features) -> None:
    spec = raw["spec"]
    if "dataSource" in spec:
        spec.setdefault("dataSourceRef", dict(spec["dataSource"]))
    elif "dataSourceRef" in spec and not spec["dataSourceRef"].get("namespace"):
        spec["dataSource"] = dict(spec["dataSourceRef"])


def _secret(raw: RawObject, _: Features) -> None:
    plain, data = raw.get("stringData"), raw.get("data", {})
    if isinstance(plain, dict) and isinstance(data, dict):
        del raw["stringData"]
        raw["data"] = data | {key: b64encode(str(text).encode()).decode() for key, text in plain.items()}


def _autoscaler(raw: RawObject, _: Features) -> None:
    if raw["apiVersion"] == "autoscaling/v2":
        target = {"type": "Utilization", "averageUtilization": 80}
        raw["spec"].setdefault("metrics", [{"type": "Resource", "resource": {"name": "cpu", "target": target}}])


COMPLETIONS: dict[str, Callable[[RawObject, Features], None]] = {
    "HorizontalPodAutoscaler": _autoscaler,
    "Job": _job,
    "Namespace": _namespace,
    "Node": _node,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "ReplicationController": _replication_controller,
    "Secret": _secret,
    "StatefulSet": _stateful_set,
}
