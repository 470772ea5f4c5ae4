"""The resources that the sandbox serves: those built into its Kubernetes version, and those that CRDs add."""

import re
from collections.abc import Iterator

from msgspec import Struct

from moorage.model import kinds, schema
from moorage.model.objects import Object, RawObject
from moorage.model.versions import Features
from moorage.store import Store, World

CRD = "CustomResourceDefinition"
METRICS = "metrics.k8s.io/v1beta1"
_ALL_VERBS = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")
_CATEGORIES = {
    "all": "CronJob DaemonSet Deployment HorizontalPodAutoscaler Job Pod ReplicaSet ReplicationController Service "
    "StatefulSet",
    "api-extensions": f"APIService {CRD} MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
}
_SUBRESOURCES = {
    "CertificateSigningRequest": "approval",
    "Deployment": "scale",
    "Namespace": "finalize",
    "Node": "proxy",
    "Pod": "attach binding ephemeralcontainers eviction exec log portforward proxy resize",
    "ReplicaSet": "scale",
    "ReplicationController": "scale",
    "Service": "proxy",
    "ServiceAccount": "token",
    "StatefulSet": "scale",
}
_GATED = {
    "DeviceTaintRule": ("DRADeviceTaints", "DRADeviceTaintRules"),
    "MutatingAdmissionPolicy": ("MutatingAdmissionPolicy",),
    "MutatingAdmissionPolicyBinding": ("MutatingAdmissionPolicy",),
    "PodGroup": ("GenericWorkload",),
    "Workload": ("GenericWorkload",),
}
# Questions, which are answered and never stored. A leading ! marks the cluster-scoped.
_QUESTIONS = {
    "v1": "Binding",
    "authentication.k8s.io/v1": "!SelfSubjectReview",
    "authorization.k8s.io/v1": "!SelfSubjectAccessReview !SelfSubjectRulesReview",
}


class Resource(Struct, frozen=True, eq=False):
    name: str  # the bare kind
    api_version: str
    plural: str
    namespaced: bool
    kind: str  # under which the store files it
    verbs: tuple[str, ...] = _ALL_VERBS
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    subresources: tuple[str, ...] = ()
    singular: str = ""
    custom: RawObject | None = None  # its entry among a CRD's versions

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def title(self) -> str:
        """As error messages name it: `deployments.apps`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def schema(self) -> RawObject:
        """A custom resource's openAPIV3Schema."""
        return ((self.custom or {}).get("schema") or {}).get("openAPIV3Schema") or {}


_CLOCK_VERSION = {
    "additionalPrinterColumns": [{"name": name, "jsonPath": f".status.{name}"} for name in ("now", "speed")],
    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
}
CLOCK = Resource(
    "Clock",
    "sandbox.moorage/v1",
    "clocks",
    False,
    "Clock.sandbox.moorage",
    ("get", "list", "patch"),
    custom=_CLOCK_VERSION,
)
Resources = dict[str, dict[str, Resource]]  # by apiVersion, the preferred one of a group first; then by plural


class Catalog:
    def __init__(self, world: World) -> None:
        self._store = world.store
        self._built_in = list(_built_in(world.features))

    @property
    def resources(self) -> Resources:
        return self._store.derived(self._collect, CRD)

    def _collect(self, store: Store) -> Resources:
        custom = [resource for crd in store.all(CRD) for resource in _custom(crd)]
        groups = {group: place for place, group in enumerate(dict.fromkeys(r.group for r in self._built_in + custom))}
        found: Resources = {}
        for resource in sorted(self._built_in + custom, key=lambda r: (groups[r.group], _rank(r.version), r.plural)):
            found.setdefault(resource.api_version, {}).setdefault(resource.plural, resource)
        return found


def _rank(version: str) -> tuple[int, int, int, str]:
    """Stable before beta before alpha, and newer before older."""
    found = re.fullmatch(r"v(\d{1,9})(?:(beta|alpha)(\d{1,9}))?", version)
    if not found:
        return 3, 0, 0, version
    return (None, "beta", "alpha").index(found[2]), -int(found[1]), -int(found[3] or 0), ""


def _built_in(features: Features) -> Iterator[Resource]:
    minor = features.minor
    # kubectl takes an ambiguous name for the first group that has it, and `apps` must win over look-alikes.
    for kind in sorted(kinds.KINDS.values(), key=lambda kind: (kind.group not in ("", "apps"), kind.group)):
        gates = _GATED.get(kind.name, ())
        if not all(features[gate] for gate in gates if features.knows(gate)):
            continue
        categories = tuple(name for name, members in _CATEGORIES.items() if kind.name in members.split())
        verbs = tuple(verb for verb in _ALL_VERBS if (kind.name, verb) != ("Namespace", "deletecollection"))
        for api_version in schema.api_versions(kind.name):
            known = schema.type_of(api_version, kind.name)
            stable = not _rank(api_version.rpartition("/")[2])[0]
            if known and known.since <= minor <= known.until and (stable or gates):
                status = known.fields.get("status")
                parts = _SUBRESOURCES.get(kind.name, "").split() + ["status"] * bool(status and status.since <= minor)
                names = (kind.name, api_version, kind.plural, kind.namespaced, kind.name)
                yield Resource(*names, verbs, kind.short_names, categories, tuple(sorted(parts)))
    for api_version, line in _QUESTIONS.items():
        for word in line.split():
            name = word.lstrip("!")
            yield Resource(name, api_version, f"{name.lower()}s", name == word, name, ("create",))
    for kind in (kinds.KINDS["NodeMetrics"], kinds.KINDS["PodMetrics"]):
        yield Resource(kind.name, METRICS, kind.plural, kind.namespaced, kind.name, ("get", "list"))
    yield CLOCK


def with_definition_defaults(crd: RawObject) -> RawObject:
    spec = crd.get("spec") or {}
    kind = (spec.get("names") or {}).get("kind") or ""
    names = {"singular": kind.lower(), "listKind": f"{kind}List"} | (spec.get("names") or {})
    return crd | {"spec": {"conversion": {"strategy": "None"}} | spec | {"names": names}}


def kind_defined_by(crd: Object) -> str:
    return kinds.qualified(f"{crd.spec.get('group')}/", (crd.spec.get("names") or {}).get("kind") or "")


def _custom(crd: Object) -> Iterator[Resource]:
    spec, names = crd.spec, crd.spec.get("names") or {}
    for version in spec.get("versions") or ():
        if version.get("served") and names.get("kind") and names.get("plural"):
            yield Resource(
                names["kind"],
                f"{spec.get('group')}/{version.get('name')}",
                names["plural"],
                spec.get("scope") == "Namespaced",
                kind_defined_by(crd),
                short_names=tuple(names.get("shortNames") or ()),
                categories=tuple(names.get("categories") or ()),
                subresources=tuple(sorted(version.get("subresources") or ())),
                singular=names.get("singular") or "",
                custom=version,
            )


class Target(Struct, frozen=True):
    """What a request's path names."""

    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def find(self, store: Store) -> Object | None:
        return store.find(self.resource.kind, self.name, self.namespace)

    def stored(self, store: Store) -> Object:
        obj = self.find(store)
        if obj is None:
            raise kinds.not_found(self.resource.kind, self.name)
        return obj
