"""Which objects a list or a watch is about: its namespace, label selector and field selector."""

import re
from collections.abc import Callable, Collection
from operator import attrgetter

from msgspec import Struct

from moorage.model.dotted import dig
from moorage.model.objects import Object
from moorage.model.selectors import Selector, parse_selector
from moorage.sandbox.catalog import Resource, Target
from moorage.sandbox.wire import Request, bad_request
from moorage.store import Store

_Reader = Callable[[Object], str]
_CLAUSE = re.compile(r"(.*?)(!=|==|=)(.*)", re.DOTALL)
# Those that a typed field answers, so that the raw form stays undecoded.
_TYPED = {
    "": {"metadata.name": "name", "metadata.namespace": "namespace"},
    "Pod": {"spec.nodeName": "node", "status.phase": "phase", "status.nominatedNodeName": "nominated"},
}
_INVOLVED = [
    f"involvedObject.{name}"
    for name in ["apiVersion", "fieldPath", "kind", "name", "namespace", "resourceVersion", "uid"]
]
_SELECTABLE = {
    "CertificateSigningRequest": ["spec.signerName"],
    "Event": [*_INVOLVED, "reason", "reportingComponent", "source", "type"],
    "Job": ["status.successful"],
    "Namespace": ["status.phase"],
    "Node": ["spec.unschedulable"],
    "Pod": ["spec.hostNetwork", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName", "status.podIP"],
    "ReplicaSet": ["status.replicas"],
    "ReplicationController": ["status.replicas"],
    "ResourceSlice": ["spec.driver", "spec.nodeName", "spec.pool.name"],
    "Secret": ["type"],
    "Service": ["spec.clusterIP", "spec.type"],
}
_PATHS = {"source": "source.component", "status.successful": "status.succeeded"}
_ZEROS = {"spec.hostNetwork": False, "spec.unschedulable": False, "status.replicas": 0, "status.successful": 0}


class _Clause(Struct, frozen=True):
    read: _Reader
    value: str
    equal: bool


class Selection(Struct, frozen=True):
    target: Target
    labels: Selector
    clauses: tuple[_Clause, ...]
    pinned: dict[str, str]  # the fields that must have one value

    def matches(self, obj: Object | None) -> bool:
        if obj is None or self.target.namespace not in ("", obj.namespace):
            return False
        return self.labels.matches(obj.labels) and all((c.read(obj) == c.value) == c.equal for c in self.clauses)

    def among(self, store: Store) -> list[Object]:
        """In the order of etcd's keys."""
        candidates = self._candidates(store)
        narrowed = self.target.namespace or self.labels.requirements or self.clauses
        return sorted(filter(self.matches, candidates) if narrowed else candidates, key=attrgetter("path"))

    def _candidates(self, store: Store) -> Collection[Object]:
        resource, namespace = self.target.resource, self.target.namespace
        if "metadata.name" in self.pinned and (namespace or not resource.namespaced):
            found = store.find(resource.kind, self.pinned["metadata.name"], namespace)
            return [found] if found else []
        if resource.kind == "Pod" and "spec.nodeName" in self.pinned:
            return store.pods_on(self.pinned["spec.nodeName"])
        return store.in_namespace(resource.kind, namespace) if namespace else store.all(resource.kind)


def selection_of(target: Target, request: Request) -> Selection:
    try:
        labels = parse_selector(request.query.get("labelSelector", ""))
    except ValueError as error:
        raise bad_request(str(error)) from None
    text = request.query.get("fieldSelector", "")
    clauses, pinned = [], {}
    for term in filter(None, re.split(r"(?<!\\),", text)):
        found = _CLAUSE.fullmatch(term)
        if not found:
            raise bad_request(f"invalid selector: '{text}'; can't understand '{term}'")
        value = re.sub(r"\\(.)", r"\1", found[3])
        clauses.append(_Clause(_reader(target.resource, found[1]), value, found[2] != "!="))
        if found[2] != "!=":
            pinned[found[1]] = value
    if target.name:
        clauses.append(_Clause(attrgetter("name"), target.name, True))
    return Selection(target, labels, tuple(clauses), pinned)


def _reader(resource: Resource, field: str) -> _Reader:
    if typed := (_TYPED[""] | _TYPED.get(resource.kind, {})).get(field):
        return attrgetter(typed)
    if resource.group == "events.k8s.io":
        field = field.replace("regarding.", "involvedObject.").replace("reportingController", "reportingComponent")
    declared = [entry.get("jsonPath", "")[1:] for entry in (resource.custom or {}).get("selectableFields") or ()]
    if field not in (declared or _SELECTABLE.get(resource.kind, [])):
        if resource.custom is None and resource.kind not in _SELECTABLE:
            raise bad_request(f'"{field}" is not a known field selector: only "metadata.name", "metadata.namespace"')
        raise bad_request(f"field label not supported: {field}")
    path, zero = _PATHS.get(field, field), _ZEROS.get(field, "")

    def read(obj: Object) -> str:
        value = dig(obj.copy() if obj.kind == "Pod" else obj.raw, path, zero)
        return str(value).lower() if isinstance(value, bool) else str(value)

    return read
