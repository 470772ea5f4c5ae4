"""Which requests a policy, a binding or a webhook applies to."""

from msgspec import Struct

from moorage.admission.request import Request
from moorage.model.errors import Doubt
from moorage.model.kinds import describe
from moorage.model.objects import RawObject
from moorage.model.schema import api_versions
from moorage.model.selectors import Selector, label_selector
from moorage.store.world import NAMESPACE_LABEL


class Scope(Struct):
    rules: list[RawObject]  # without any, every resource is meant
    exclusions: list[RawObject]
    namespaces: Selector
    objects: Selector
    exact: bool  # about API versions

    def covers_resource(self, request: Request) -> bool:
        if any(self._fits(rule, request) for rule in self.exclusions):
            return False
        return not self.rules or any(self._fits(rule, request) for rule in self.rules)

    def covers_labels(self, request: Request) -> bool:
        labels = request.raw["metadata"].get("labels") or {}
        if not self.objects.matches(labels) and not (request.old and self.objects.matches(request.old.labels)):
            return False
        obj = request.obj
        if obj.kind == "Namespace":
            return self.namespaces.matches({**labels, NAMESPACE_LABEL: obj.name})
        if not obj.namespace or not self.namespaces.requirements:
            return True
        known = request.world.namespace_labels(obj.namespace)
        by_name = [one for one in self.namespaces.requirements if one.key == NAMESPACE_LABEL]
        if len(by_name) < len(self.namespaces.requirements) and Selector(tuple(by_name)).matches(known):
            doubt_namespace(request)
        return self.namespaces.matches(known)

    @property
    def names_objects(self) -> bool:
        return any(rule.get("resourceNames") for rule in self.rules + self.exclusions)

    def _fits(self, rule: RawObject, request: Request) -> bool:
        obj, kind = request.obj, describe(request.obj.kind)
        versions = {obj.api_version.rpartition("/")[2], "*"}
        if not self.exact:
            served = [version.rpartition("/")[2] for version in api_versions(obj.kind)]
            versions.update(served or rule.get("apiVersions") or ())
        resources = [resource.partition("/")[::2] for resource in rule.get("resources") or ()]
        return (
            not {request.operation, "*"}.isdisjoint(rule.get("operations") or ())
            and not {kind.group, "*"}.isdisjoint(rule.get("apiGroups") or ())
            and not versions.isdisjoint(rule.get("apiVersions") or ())
            and any(name in ("*", kind.plural) and part in ("*", request.subresource) for name, part in resources)
            and rule.get("scope") in (None, "*", "Namespaced" if obj.namespace else "Cluster")
            and (not rule.get("resourceNames") or obj.name in rule["resourceNames"])
        )


def scope_of(raw: RawObject | None, rules_field: str = "resourceRules") -> Scope:
    raw = raw or {}
    return Scope(
        raw.get(rules_field) or [],
        raw.get("excludeResourceRules") or [],
        label_selector(raw.get("namespaceSelector") or {}),
        label_selector(raw.get("objectSelector") or {}),
        raw.get("matchPolicy") == "Exact",
    )


def doubt_namespace(request: Request) -> None:
    """Say so if the namespace, whose labels are about to be read, is not in the sources."""
    name, store = request.obj.namespace, request.world.store
    # Who writes out their namespaces but not `default` has left that one alone.
    if name and not store.find("Namespace", name) and not (name == "default" and store.all("Namespace")):
        message = "an admission policy or webhook reads its labels, but it is not in the sources: none were assumed"
        request.doubt(Doubt(f"Namespace {name}", message))
