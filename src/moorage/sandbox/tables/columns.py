"""The columns of each built-in kind."""

from typing import Any

from msgspec.structs import replace

from moorage.model.dotted import dig
from moorage.sandbox.tables import words
from moorage.sandbox.tables.cells import (
    AGE,
    NAME,
    NONE,
    Cell,
    Column,
    age,
    at,
    conditions,
    count,
    each,
    labels,
    made,
    ratio,
    selector,
    some,
    span,
)

UNSET = "<unset>"
PLAIN = [NAME, Column("Created At", at("metadata.creationTimestamp"), "date")]


def _text(name: str, source: str | Cell, default: Any = "") -> Column:
    return Column(name, at(source, default) if isinstance(source, str) else source)


def _number(name: str, source: str | Cell) -> Column:
    return replace(_text(name, source, 0), type="integer")


def _flag(name: str, path: str, default: bool = False) -> Column:
    return Column(name, at(path, default), "boolean")


def _wide(*columns: Column) -> list[Column]:
    return [replace(column, priority=1) for column in columns]


def _named(*columns: Column) -> list[Column]:
    return [NAME, *columns, AGE]


def _containers(template: str = "spec.template") -> list[Column]:
    path = f"{template}.spec.containers"
    return [_text("Containers", each(path, "name")), _text("Images", each(path, "image"))]


def _joined(path: str, first: str, second: str, default: str = "") -> Cell:
    return made(lambda part: f"{part.get(first, '')}/{part.get(second, '')}" if part else default, path)


def _involved(reference: Any) -> str:
    return f"{dig(reference, 'kind', '').lower()}/{dig(reference, 'name', '')}".rstrip("/")


_WORKLOAD = _wide(*_containers(), _text("Selector", made(selector, "spec.selector")))
_LABEL_SELECTOR = _text("Selector", made(labels, "spec.selector"))
_REPLICAS = _named(
    _number("Desired", "spec.replicas"), _number("Current", "status.replicas"), _number("Ready", "status.readyReplicas")
)
_READY = _text("Ready", ratio("status.readyReplicas", "spec.replicas"))
_ROLE_BINDING = _named(_text("Role", _joined("roleRef", "kind", "name"))) + _wide(
    *(_text(f"{kind}s", words.subjects(kind)) for kind in ("User", "Group", "ServiceAccount"))
)
_PARAMETER_KIND = _text("ParamKind", _joined("spec.paramKind", "apiVersion", "kind", UNSET))
_POLICY_BINDING = _named(
    _text("PolicyName", "spec.policyName"), _text("ParamRef", made(words.parameter_reference, "spec.paramRef"))
)
_WEBHOOKS = _named(_number("Webhooks", count("webhooks")))
_VOLUME_CLASSES = (
    _text("StorageClass", "spec.storageClassName"),
    _text("VolumeAttributesClass", "spec.volumeAttributesClassName", UNSET),
)
_VOLUME_MODE = _wide(_text("VolumeMode", "spec.volumeMode", UNSET))

COLUMNS = {
    "APIService": _named(
        _text("Service", _joined("spec.service", "namespace", "name", "Local")),
        _text("Available", made(lambda raw: dig(conditions(raw), "Available.status", "Unknown"))),
    ),
    "CertificateSigningRequest": [
        NAME,
        AGE,
        _text("SignerName", "spec.signerName", NONE),
        _text("Requestor", "spec.username"),
        _text("RequestedDuration", made(lambda length: span(length) if length else NONE, "spec.expirationSeconds")),
        _text("Condition", made(words.request_state)),
    ],
    "ClusterRoleBinding": _ROLE_BINDING,
    "ConfigMap": _named(_text("Data", count("data", "binaryData"))),
    "ControllerRevision": _named(
        _text("Controller", made(words.controller, "metadata.ownerReferences")), _text("Revision", "revision", 0)
    ),
    "CronJob": _named(
        _text("Schedule", "spec.schedule"),
        _text("Timezone", "spec.timeZone", NONE),
        Column("Suspend", made(lambda value: UNSET if value is None else str(value), "spec.suspend"), "boolean"),
        _number("Active", count("status.active")),
        _text("Last Schedule", age("status.lastScheduleTime", NONE)),
    )
    + _wide(
        *_containers("spec.jobTemplate.spec.template"),
        _text("Selector", made(selector, "spec.jobTemplate.spec.selector")),
    ),
    "CSIDriver": _named(
        _flag("AttachRequired", "spec.attachRequired", True),
        _flag("PodInfoOnMount", "spec.podInfoOnMount"),
        _flag("StorageCapacity", "spec.storageCapacity"),
        _text("TokenRequests", each("spec.tokenRequests", "audience", UNSET)),
        _flag("RequiresRepublish", "spec.requiresRepublish"),
        _text("Modes", each("spec.volumeLifecycleModes", default=NONE)),
    ),
    "CSINode": _named(_number("Drivers", count("spec.drivers"))),
    "DaemonSet": _named(
        _number("Desired", "status.desiredNumberScheduled"),
        _number("Current", "status.currentNumberScheduled"),
        _number("Ready", "status.numberReady"),
        _number("Up-to-date", "status.updatedNumberScheduled"),
        _number("Available", "status.numberAvailable"),
        _text("Node Selector", made(labels, "spec.template.spec.nodeSelector")),
    )
    + _WORKLOAD,
    "Deployment": _named(
        _READY, _text("Up-to-date", "status.updatedReplicas", 0), _text("Available", "status.availableReplicas", 0)
    )
    + _WORKLOAD,
    "DeviceClass": _named(),
    "DeviceTaintRule": _named(
        *(_text(part.title(), f"spec.taint.{part}") for part in ("key", "value", "effect")),
        _text("TimeAdded", age("spec.taint.timeAdded")),
    ),
    "Endpoints": _named(_text("Endpoints", made(words.endpoints, "subsets"))),
    "EndpointSlice": _named(
        _text("AddressType", "addressType"),
        _text("Ports", made(lambda ports: some((str(p.get("port", "*")) for p in ports or ()), UNSET), "ports")),
        _text("Endpoints", made(lambda all: some((a for e in all or () for a in e["addresses"]), UNSET), "endpoints")),
    ),
    "Event": [
        _text("Last Seen", words.event_last_seen),
        _text("Type", "type"),
        _text("Reason", "reason"),
        _text("Object", made(_involved, "involvedObject")),
        *_wide(_text("Subobject", "involvedObject.fieldPath"), _text("Source", made(words.event_source))),
        _text("Message", made(lambda message: (message or "").strip(), "message")),
        *_wide(
            _text("First Seen", words.event_first_seen),
            _text("Count", made(lambda raw: dig(raw, "series.count") or raw.get("count") or 1)),
            NAME,
        ),
    ],
    "HorizontalPodAutoscaler": _named(
        _text("Reference", _joined("spec.scaleTargetRef", "kind", "name")),
        _text("Targets", made(words.autoscaler_targets)),
        _text("MinPods", "spec.minReplicas", UNSET),
        _text("MaxPods", "spec.maxReplicas", 0),
        _text("Replicas", "status.currentReplicas", 0),
    ),
    "Ingress": _named(
        _text("Class", "spec.ingressClassName", NONE),
        _text("Hosts", made(lambda rules: some((r["host"] for r in rules or () if r.get("host")), "*"), "spec.rules")),
        _text("Address", made(lambda raw: ",".join(words.balancer_addresses(raw)))),
        _text("Ports", made(lambda tls: "80, 443" if tls else "80", "spec.tls")),
    ),
    "IngressClass": _named(
        _text("Controller", "spec.controller"), _text("Parameters", _joined("spec.parameters", "kind", "name", NONE))
    ),
    "Job": _named(
        _text("Status", made(words.job_status)),
        _text("Completions", made(words.job_completions)),
        _text("Duration", words.job_duration),
    )
    + _WORKLOAD,
    "Lease": _named(_text("Holder", "spec.holderIdentity")),
    "MutatingAdmissionPolicy": _named(_number("Mutations", count("spec.mutations")), _PARAMETER_KIND),
    "MutatingAdmissionPolicyBinding": _POLICY_BINDING,
    "MutatingWebhookConfiguration": _WEBHOOKS,
    "Namespace": _named(_text("Status", "status.phase")),
    "NetworkPolicy": _named(_text("Pod-Selector", made(selector, "spec.podSelector"))),
    "Node": [
        *_named(_text("Status", made(words.node_status)), _text("Roles", made(words.node_roles, "metadata.labels"))),
        _text("Version", "status.nodeInfo.kubeletVersion"),
        *_wide(
            _text("Internal-IP", words.node_address("InternalIP")),
            _text("External-IP", words.node_address("ExternalIP")),
            _text("OS-Image", made(lambda text: text or "<unknown>", "status.nodeInfo.osImage")),
            _text("Kernel-Version", made(lambda text: text or "<unknown>", "status.nodeInfo.kernelVersion")),
            _text(
                "Container-Runtime", made(lambda text: text or "<unknown>", "status.nodeInfo.containerRuntimeVersion")
            ),
        ),
    ],
    "PersistentVolume": _named(
        _text("Capacity", "spec.capacity.storage", "0"),
        _text("Access Modes", made(words.access_modes, "spec.accessModes")),
        _text("Reclaim Policy", "spec.persistentVolumeReclaimPolicy"),
        _text("Status", made(words.phase)),
        _text("Claim", _joined("spec.claimRef", "namespace", "name")),
        *_VOLUME_CLASSES,
        _text("Reason", "status.reason"),
    )
    + _VOLUME_MODE,
    "PersistentVolumeClaim": _named(
        _text("Status", made(words.phase)),
        _text("Volume", "spec.volumeName"),
        _text("Capacity", words.once_bound(at("status.capacity.storage", "0"))),
        _text("Access Modes", words.once_bound(made(words.access_modes, "status.accessModes"))),
        *_VOLUME_CLASSES,
    )
    + _VOLUME_MODE,
    # These read what `summarised` makes of the pod.
    "Pod": _named(_text("Ready", "ready"), _text("Status", "status"), _text("Restarts", "restarts"))
    + _wide(_text("IP", "ip"), _text("Node", "node"), _text("Nominated Node", "nominated"))
    + _wide(_text("Readiness Gates", "gates")),
    "PodDisruptionBudget": _named(
        _text("Min Available", "spec.minAvailable", "N/A"),
        _text("Max Unavailable", "spec.maxUnavailable", "N/A"),
        _number("Allowed Disruptions", "status.disruptionsAllowed"),
    ),
    "PodGroup": _named(
        _text("Policy", made(lambda gang: "Basic" if gang is None else "Gang", "spec.schedulingPolicy.gang")),
        _text("Workload", "spec.podGroupTemplateRef.workload.workloadName", NONE),
        _text("Status", made(words.group_status)),
    ),
    "PodTemplate": [NAME, *_containers("template"), _text("Pod Labels", made(labels, "template.metadata.labels"))],
    "PriorityClass": [
        *_named(_number("Value", "value"), _flag("Global-Default", "globalDefault")),
        _text("PreemptionPolicy", "preemptionPolicy"),
    ],
    "ReplicaSet": _REPLICAS + _WORKLOAD,
    "ReplicationController": _REPLICAS + _wide(*_containers(), _LABEL_SELECTOR),
    "ResourceClaim": _named(_text("State", made(words.claim_state))),
    "ResourceClaimTemplate": _named(),
    "ResourceQuota": _named(_text("Request", words.quota_use(False)), _text("Limit", words.quota_use(True))),
    "ResourceSlice": _named(
        _text("Node", "spec.nodeName"), _text("Driver", "spec.driver"), _text("Pool", "spec.pool.name")
    ),
    "RoleBinding": _ROLE_BINDING,
    "RuntimeClass": _named(_text("Handler", "handler")),
    "Scale": _named(_number("Desired", "spec.replicas"), _number("Available", "status.replicas")),
    "Secret": _named(_text("Type", "type"), _text("Data", count("data"))),
    "Service": _named(
        _text("Type", "spec.type"),
        _text("Cluster-IP", "spec.clusterIP", NONE),
        _text("External-IP", made(words.external_addresses)),
        _text("Port(s)", made(words.service_ports, "spec.ports")),
    )
    + _wide(_LABEL_SELECTOR),
    "ServiceAccount": _named(_text("Secrets", count("secrets"))),
    "StatefulSet": _named(_READY) + _wide(*_containers()),
    "StorageClass": [
        _text("Name", made(words.class_name)),
        _text("Provisioner", "provisioner"),
        _text("ReclaimPolicy", "reclaimPolicy", "Delete"),
        _text("VolumeBindingMode", "volumeBindingMode", "Immediate"),
        _text("AllowVolumeExpansion", "allowVolumeExpansion", False),
        AGE,
    ],
    "ValidatingAdmissionPolicy": _named(_number("Validations", count("spec.validations")), _PARAMETER_KIND),
    "ValidatingAdmissionPolicyBinding": _POLICY_BINDING,
    "ValidatingWebhookConfiguration": _WEBHOOKS,
    "VolumeAttachment": _named(
        _text("Attacher", "spec.attacher"),
        _text("PV", "spec.source.persistentVolumeName"),
        _text("Node", "spec.nodeName"),
        _flag("Attached", "status.attached"),
    ),
    "VolumeAttributesClass": _named(_text("DriverName", "driverName")),
    "Workload": _named(),
}
