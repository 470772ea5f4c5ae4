"""The kinds that Kubernetes has built in.

A built-in kind goes by its bare name. Any other is qualified by its group, as in `Service.serving.knative.dev`.
"""

from collections.abc import Sequence

from msgspec import Struct

from moorage.model.errors import FieldError, Refusal, aggregate

CONFIGURATION = "KubeSchedulerConfiguration"
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

# For each group: Kind[/short names], with a leading ! where it is cluster-scoped.
_BUILT_IN = {
    "": "ConfigMap/cm Endpoints/ep Event/ev LimitRange/limits !Namespace/ns !Node/no !PersistentVolume/pv "
    "PersistentVolumeClaim/pvc Pod/po PodTemplate ReplicationController/rc ResourceQuota/quota Secret Service/svc "
    "ServiceAccount/sa",
    "admissionregistration.k8s.io": "!MutatingAdmissionPolicy !MutatingAdmissionPolicyBinding "
    "!MutatingWebhookConfiguration !ValidatingAdmissionPolicy !ValidatingAdmissionPolicyBinding "
    "!ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "!CustomResourceDefinition/crd/crds",
    "apiregistration.k8s.io": "!APIService",
    "apps": "ControllerRevision DaemonSet/ds Deployment/deploy ReplicaSet/rs StatefulSet/sts",
    "autoscaling": "HorizontalPodAutoscaler/hpa",
    "batch": "CronJob/cj Job",
    "certificates.k8s.io": "!CertificateSigningRequest/csr",
    "coordination.k8s.io": "Lease",
    "discovery.k8s.io": "EndpointSlice",
    "flowcontrol.apiserver.k8s.io": "!FlowSchema !PriorityLevelConfiguration",
    "kubescheduler.config.k8s.io": "!KubeSchedulerConfiguration",
    "metrics.k8s.io": "!NodeMetrics PodMetrics",
    "networking.k8s.io": "Ingress/ing !IngressClass NetworkPolicy/netpol",
    "node.k8s.io": "!RuntimeClass",
    "policy": "PodDisruptionBudget/pdb",
    "rbac.authorization.k8s.io": "!ClusterRole !ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "!DeviceClass !DeviceTaintRule ResourceClaim ResourceClaimTemplate !ResourceSlice",
    "scheduling.k8s.io": "PodGroup !PriorityClass/pc Workload",
    "storage.k8s.io": "!CSIDriver !CSINode CSIStorageCapacity !StorageClass/sc !VolumeAttachment "
    "!VolumeAttributesClass/vac",
}
_IRREGULAR = {"Endpoints": "endpoints", "NodeMetrics": "nodes", "PodMetrics": "pods"}
SCALABLE = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")


class Kind(Struct, frozen=True):
    name: str
    group: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...] = ()

    @property
    def resource(self) -> str:
        """As error messages name it: `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


def _plural(name: str) -> str:
    lower = name.lower()
    if lower.endswith("y") and not lower.endswith(("ay", "ey")):
        return f"{lower[:-1]}ies"
    return _IRREGULAR.get(name, f"{lower}es" if lower.endswith("s") else f"{lower}s")


def _entry(group: str, text: str) -> Kind:
    name, *short_names = text.removeprefix("!").split("/")
    return Kind(name, group, _plural(name), not text.startswith("!"), tuple(short_names))


KINDS = {k.name: k for group, line in _BUILT_IN.items() for k in (_entry(group, text) for text in line.split())}


def qualified(api_version: str, kind: str) -> str:
    group = api_version.rpartition("/")[0]
    known = KINDS.get(kind)
    return kind if known and known.group == group else f"{kind}.{group}"


def describe(kind: str) -> Kind:
    """What is known of a kind; for a custom one, what custom resources usually are."""
    name, _, group = kind.partition(".")
    return KINDS.get(kind) or Kind(name, group, _plural(name), namespaced=True)


def named(text: str) -> Kind | None:
    """The built-in kind that kubectl would take `deploy`, `deployments.apps` or `Deployment` for."""
    word, _, group = text.lower().partition(".")
    fitting = (k for k in KINDS.values() if word in (k.name.lower(), k.plural, *k.short_names))
    return next((kind for kind in fitting if group in ("", kind.group)), None)


def not_found(kind: str, name: str) -> Refusal:
    return Refusal(404, "NotFound", f'{describe(kind).resource} "{name}" not found')


def forbidden(kind: str, name: str, why: str, by: tuple[str, ...] = ()) -> Refusal:
    return Refusal(403, "Forbidden", f'{describe(kind).resource} "{name}" is forbidden: {why}', by=by)


def conflict(kind: str, name: str, why: str) -> Refusal:
    return Refusal(409, "Conflict", f'Operation cannot be fulfilled on {describe(kind).resource} "{name}": {why}')


def invalid(kind: str, name: str, causes: Sequence[FieldError]) -> Refusal:
    known = describe(kind)
    subject = f"{known.name}.{known.group}" if known.group else known.name
    details = aggregate(f"{cause.path}: {cause.message}" for cause in causes)
    return Refusal(422, "Invalid", f'{subject} "{name}" is invalid: {details}', causes)
