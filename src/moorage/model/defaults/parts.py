"""The defaults of each API type, wherever it is nested. Types go by their bare names, which serve every API version."""

from collections.abc import Callable
from functools import lru_cache

from moorage.model.objects import RawObject

_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_FILE_MODE = {"defaultMode": 0o644}
_TCP = {"protocol": "TCP"}
_RBD = {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}
_SCALE_IO = {"storageMode": "ThinProvisioned", "fsType": "xfs"}
_WEBHOOK = {"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": 10, "reinvocationPolicy": "Never"}
_REPLICATED = {"replicas": 1, "revisionHistoryLimit": 10}

CONSTANTS: dict[str, RawObject] = {
    "AzureDiskVolumeSource": {"cachingMode": "ReadWrite", "fsType": "ext4", "readOnly": False, "kind": "Shared"},
    "CSIDriverSpec": {
        "attachRequired": True,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        **dict.fromkeys(("podInfoOnMount", "storageCapacity", "requiresRepublish", "seLinuxMount"), False),
    },
    "ConfigMapVolumeSource": _FILE_MODE,
    "Container": _CONTAINER,
    "ContainerPort": _TCP,
    "CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "DaemonSetSpec": {"revisionHistoryLimit": 10},
    "DeploymentSpec": _REPLICATED | {"progressDeadlineSeconds": 600},
    "DeviceToleration": {"operator": "Equal"},
    "DownwardAPIVolumeSource": _FILE_MODE,
    "EndpointPort": _TCP,
    "EphemeralContainer": _CONTAINER,
    "FileKeySelector": {"optional": False},
    "GRPCAction": {"service": ""},
    "HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "HostPathVolumeSource": {"type": ""},
    "ISCSIPersistentVolumeSource": {"iscsiInterface": "default"},
    "ISCSIVolumeSource": {"iscsiInterface": "default"},
    "IngressClassParametersReference": {"scope": "Cluster"},
    "MatchResources": {"matchPolicy": "Equivalent"},
    "MutatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "MutatingWebhook": _WEBHOOK,
    "NamedRuleWithOperations": {"scope": "*"},
    "NetworkPolicyPort": _TCP,
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "PersistentVolumeClaimStatus": {"phase": "Pending"},
    "PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
    "PodFailurePolicyOnPodConditionsPattern": {"status": "True"},
    "PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    },
    "PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "ProjectedVolumeSource": _FILE_MODE,
    "RBDPersistentVolumeSource": _RBD,
    "RBDVolumeSource": _RBD,
    "ReplicaSetSpec": {"replicas": 1},
    "ReplicationControllerSpec": {"replicas": 1},
    "RoleRef": {"apiGroup": "rbac.authorization.k8s.io"},
    "RuleWithOperations": {"scope": "*"},
    "ScaleIOPersistentVolumeSource": _SCALE_IO,
    "ScaleIOVolumeSource": _SCALE_IO,
    "Secret": {"type": "Opaque"},
    "SecretVolumeSource": _FILE_MODE,
    "ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "ServicePort": _TCP,
    "ServiceReference": {"port": 443},
    "ServiceSpec": {"sessionAffinity": "None", "type": "ClusterIP"},
    "StatefulSetSpec": _REPLICATED | {"podManagementPolicy": "OrderedReady"},
    "StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "ValidatingWebhook": _WEBHOOK,
}


@lru_cache(maxsize=4096)
def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    last, _, tag = name.rpartition("/")[2].partition(":")
    # A name with capitals doesn't parse, so it has no tag at all.
    floating = (tag == "latest" or not (tag or digest)) and last and last == last.lower()
    return "Always" if floating else "IfNotPresent"


def _container(container: RawObject) -> None:
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = _pull_policy(container.get("image", ""))


def _pod_spec(spec: RawObject) -> None:
    if "securityContext" not in spec:
        spec["securityContext"] = {}
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _volume(volume: RawObject) -> None:
    if len(volume) == 1:
        volume["emptyDir"] = {}
    elif "image" in volume:
        volume["image"].setdefault("pullPolicy", _pull_policy(volume["image"].get("reference", "")))


def _rolling(**bounds: int | str) -> Callable[[RawObject], None]:
    def rule(strategy: RawObject) -> None:
        if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
            strategy["rollingUpdate"] = bounds | strategy.get("rollingUpdate", {})

    return rule


def _stateful_strategy(strategy: RawObject) -> None:
    if "type" not in strategy:
        strategy["type"] = "RollingUpdate"
        strategy.setdefault("rollingUpdate", {})
    if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"].setdefault("partition", 0)


def _stateful_spec(spec: RawObject) -> None:
    retention = spec.setdefault("persistentVolumeClaimRetentionPolicy", {})
    retention.setdefault("whenDeleted", "Retain")
    retention.setdefault("whenScaled", "Retain")
    for claim in spec.get("volumeClaimTemplates", ()):
        claim.update(apiVersion="v1", kind="PersistentVolumeClaim")


def _service_spec(spec: RawObject) -> None:
    if spec["sessionAffinity"] == "None":
        spec.pop("sessionAffinityConfig", None)
    else:
        spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {}).setdefault("timeoutSeconds", 10800)
    for port in spec.get("ports", ()):
        port["targetPort"] = port.get("targetPort") or port["port"]
    kind = spec["type"]
    if kind in ("NodePort", "LoadBalancer") or (kind == "ClusterIP" and "externalIPs" in spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if kind != "ExternalName":
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if kind == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)


def _limit_range_item(item: RawObject) -> None:
    if item["type"] == "Container":
        limits = item.get("max", {}) | item.get("default", {})
        requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
        item.update({field: value for field, value in (("default", limits), ("defaultRequest", requests)) if value})


def _device_count(request: RawObject) -> None:
    if "deviceClassName" in request and request.setdefault("allocationMode", "ExactCount") == "ExactCount":
        request.setdefault("count", 1)


def _device_request(request: RawObject) -> None:
    """v1beta1 has the fields of `exactly` in the request itself."""
    if request.get("deviceClassName"):
        _device_count(request)


def _selectors(holder: RawObject) -> None:
    holder.setdefault("namespaceSelector", {})
    holder.setdefault("objectSelector", {})


def _csi_driver(spec: RawObject) -> None:
    spec.setdefault("volumeLifecycleModes", ["Persistent"])


def _network_policy(spec: RawObject) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _subject(subject: RawObject) -> None:
    if subject.get("kind") in ("User", "Group"):
        subject.setdefault("apiGroup", "rbac.authorization.k8s.io")


RULES: dict[str, Callable[[RawObject], None]] = {
    "CSIDriverSpec": _csi_driver,
    "Container": _container,
    "DaemonSetUpdateStrategy": _rolling(maxSurge=0, maxUnavailable=1),
    "DeploymentStrategy": _rolling(maxSurge="25%", maxUnavailable="25%"),
    "DeviceRequest": _device_request,
    "DeviceSubRequest": _device_count,
    "EphemeralContainer": _container,
    "ExactDeviceRequest": _device_count,
    "LimitRangeItem": _limit_range_item,
    "MatchResources": _selectors,
    "MutatingWebhook": _selectors,
    "NetworkPolicySpec": _network_policy,
    "PodSpec": _pod_spec,
    "ServiceSpec": _service_spec,
    "StatefulSetSpec": _stateful_spec,
    "StatefulSetUpdateStrategy": _stateful_strategy,
    "Subject": _subject,
    "ValidatingWebhook": _selectors,
    "Volume": _volume,
}
