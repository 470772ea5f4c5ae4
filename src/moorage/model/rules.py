"""A pod's placement rules, apart from its requests and claims, so that pods which differ only in those share them."""

from functools import lru_cache

from msgspec import Struct, json

from moorage.model.demand import is_sidecar
from moorage.model.objects import RawObject
from moorage.model.selectors import NodeTerm, Selector, equal_to, label_selector, node_term, node_terms
from moorage.model.taints import Toleration, tolerations_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
DEFAULT_SCHEDULER = "default-scheduler"
ANY_ADDRESS = "0.0.0.0"


class NodeAffinity(Struct, frozen=True, gc=False, cache_hash=True):
    required: tuple[NodeTerm, ...] | None = None
    preferred: tuple[tuple[int, NodeTerm], ...] = ()


class PodTerm(Struct, frozen=True, gc=False, cache_hash=True):
    """A pod affinity or anti-affinity term. With neither namespace field, it means its own pod's namespace."""

    selector: Selector
    topology_key: str
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None
    repels: bool
    weight: int | None  # None where it is required


class Spread(Struct, frozen=True, gc=False):
    selector: Selector
    topology_key: str
    max_skew: int
    required: bool
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False
    label_keys: tuple[str, ...] = ()


class HostPort(Struct, frozen=True, gc=False):
    address: str
    protocol: str
    number: int

    def collides(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return same_address and (self.protocol, self.number) == (other.protocol, other.number)

    def __str__(self) -> str:
        return f"{'' if self.address == ANY_ADDRESS else self.address + ':'}{self.number}/{self.protocol}"


class Rules(Struct, eq=False, gc=False):
    scheduler_name: str
    node_selector: Selector
    node_affinity: NodeAffinity
    tolerations: tuple[Toleration, ...]
    pod_terms: tuple[PodTerm, ...]
    spread: tuple[Spread, ...]
    ports: tuple[HostPort, ...]
    images: tuple[str, ...]
    volume_images: tuple[str, ...]
    node_features: tuple[str, ...]


def node_affinity_of(raw: RawObject | None) -> NodeAffinity:
    raw = raw or {}
    preferred = tuple((p.get("weight") or 0, node_term(p.get("preference"))) for p in raw.get(PREFERRED) or ())
    return NodeAffinity(node_terms(raw.get(REQUIRED)), preferred)


def spread_of(raw: RawObject) -> Spread:
    return Spread(
        label_selector(raw.get("labelSelector")),
        raw.get("topologyKey") or "",
        raw.get("maxSkew") or 1,
        raw.get("whenUnsatisfiable") != "ScheduleAnyway",
        raw.get("minDomains") or 1,
        raw.get("nodeAffinityPolicy") != "Ignore",
        raw.get("nodeTaintsPolicy") == "Honor",
        tuple(raw.get("matchLabelKeys") or ()),
    )


def _pod_term(raw: RawObject, repels: bool, weight: int | None) -> PodTerm:
    scope = None if raw.get("namespaceSelector") is None else label_selector(raw["namespaceSelector"])
    namespaces = tuple(raw.get("namespaces") or ())
    return PodTerm(
        label_selector(raw.get("labelSelector")), raw.get("topologyKey", ""), namespaces, scope, repels, weight
    )


def _pod_terms(affinity: RawObject) -> tuple[PodTerm, ...]:
    terms = []
    for field, repels in (("podAffinity", False), ("podAntiAffinity", True)):
        rules = affinity.get(field) or {}
        terms += [_pod_term(term, repels, None) for term in rules.get(REQUIRED) or ()]
        terms += [
            _pod_term(p.get("podAffinityTerm") or {}, repels, p.get("weight", 0)) for p in rules.get(PREFERRED) or ()
        ]
    return tuple(terms)


def rules_of(spec: RawObject) -> Rules:
    get = spec.get
    images, ports, features = [], [], set()
    for part in ("initContainers", "containers"):
        for container in get(part) or ():
            images.append(container.get("image") or "")
            if "ports" in container and (part == "containers" or is_sidecar(container)):
                ports += [port for port in container["ports"] or () if port.get("hostPort")]
            for rule in container.get("restartPolicyRules") or ():
                if rule.get("action") == "RestartAllContainers":
                    features.add("RestartAllContainersOnContainerExits")
    if get("hostNetwork") and get("hostUsers") is False:
        features.add("UserNamespacesHostNetworkSupport")
    volume_images = [v["image"].get("reference", "") for v in get("volumes") or () if v.get("image")]
    fields = get("schedulerName"), get("nodeSelector"), get("affinity"), get("tolerations")
    return _interned(
        json.encode((*fields, get("topologySpreadConstraints"), ports, images, volume_images, sorted(features)))
    )


@lru_cache(maxsize=16384)
def _interned(data: bytes) -> Rules:
    scheduler, selector, affinity, tolerations, spread, ports, images, volume_images, features = json.decode(data)
    return Rules(
        scheduler or DEFAULT_SCHEDULER,
        equal_to(selector),
        node_affinity_of((affinity or {}).get("nodeAffinity")),
        tolerations_of(tolerations),
        _pod_terms(affinity) if affinity else (),
        tuple(map(spread_of, spread or ())),
        tuple(HostPort(p.get("hostIP") or ANY_ADDRESS, p.get("protocol") or "TCP", p["hostPort"]) for p in ports),
        tuple(images),
        tuple(volume_images),
        tuple(features),
    )
