"""What the API server does for single kinds that have no bearing on placement, and the sandbox's own limits."""

from collections.abc import Iterator

from moorage.model.dotted import dig
from moorage.model.errors import FieldError
from moorage.model.kinds import forbidden, invalid
from moorage.model.objects import INTERNAL_GROUP, Object, RawObject
from moorage.model.selectors import label_selector
from moorage.model.validation.words import bad, barred, required
from moorage.sandbox import custom_schema
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import CRD, with_definition_defaults
from moorage.sandbox.cron import schedule_of
from moorage.sandbox.custom_rules import broken_rules
from moorage.sandbox.founding import reporting
from moorage.sandbox.services import with_addresses

MOST_REPLICAS = 200_000
_COUNTS = ("spec.replicas", "spec.parallelism", "spec.jobTemplate.spec.parallelism")


def registered(call: Call, raw: RawObject, old: Object | None) -> RawObject:
    """`raw` with what the server allots to it. Raises Refusal."""
    kind, name = call.resource.kind, raw["metadata"].get("name") or ""
    if errors := list(_errors(call, raw, old)):
        raise invalid(kind, name, errors)
    if call.resource.custom is None and any(dig(raw, path, 0) > MOST_REPLICAS for path in _COUNTS):
        raise forbidden(kind, name, f"the sandbox runs at most {MOST_REPLICAS:,} pods for one workload")
    if kind == CRD:
        return with_definition_defaults(raw)
    if kind == "Service":
        return with_addresses(call.sandbox.store, raw, old)
    return reporting(raw, call.engine.world.features, call.engine.now) if kind == "Node" and old is None else raw


def _errors(call: Call, raw: RawObject, old: Object | None) -> Iterator[FieldError]:
    if call.resource.custom is not None:
        schema = call.resource.schema
        yield from list(custom_schema.violations(raw, schema)) or broken_rules(raw, old and old.raw, schema, call)
    elif call.resource.kind == CRD:
        yield from _definition_errors(raw)
    elif call.resource.kind == "CronJob":
        try:
            schedule_of(raw.get("spec") or {})
        except ValueError as error:
            yield bad("spec.schedule", dig(raw, "spec.schedule", ""), str(error))
    elif call.resource.kind == "Job" and old is None and not dig(raw, "spec.manualSelector"):
        yield from _borrowed_identity(raw)
    if old is None:
        return
    if old.deleted is not None and (added := sorted(set(dig(raw, "metadata.finalizers", ())) - set(old.finalizers))):
        spelled = ", ".join(f'"{name}"' for name in added)
        why = (
            f"no new finalizers can be added if the object is being deleted, found new finalizers []string{{{spelled}}}"
        )
        yield barred("metadata.finalizers", why)
    if old.kind in ("ConfigMap", "Secret") and old.raw.get("immutable"):
        for field in ("immutable", "data", "binaryData"):
            if raw.get(field) != old.raw.get(field):
                yield barred(field, "field is immutable when `immutable` is set")


def _borrowed_identity(job: RawObject) -> Iterator[FieldError]:
    """A new Job's pods are selected by its name and its new uid. A copy of another Job brings that one's."""
    own = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), job["metadata"].get("name") or "")
    if (selector := dig(job, "spec.selector")) and not label_selector(selector).matches(own):
        yield bad("spec.selector", selector, "`selector` not auto-generated")
    labels = dig(job, "spec.template.metadata.labels", {})
    for key in ("controller-uid", "batch.kubernetes.io/controller-uid"):
        if key in labels:
            yield bad(f"spec.template.metadata.labels[{key}]", labels[key], "must be the uid of the new Job")


def _definition_errors(raw: RawObject) -> Iterator[FieldError]:
    for path in ("spec.group", "spec.scope", "spec.names.plural", "spec.names.kind", "spec.versions"):
        if not dig(raw, path):
            yield required(path)
    group, versions = dig(raw, "spec.group", ""), dig(raw, "spec.versions", ())
    if dig(raw, "metadata.name") != f"{dig(raw, 'spec.names.plural')}.{group}":
        yield bad("metadata.name", dig(raw, "metadata.name", ""), 'must be spec.names.plural+"."+spec.group')
    if "." not in group:
        yield bad("spec.group", group, "should be a domain with at least one dot")
    if group.endswith(INTERNAL_GROUP):
        yield bad("spec.group", group, "is reserved by the sandbox")
    if sum(bool(version.get("storage")) for version in versions) != 1:
        yield bad(
            "spec.versions",
            [v.get("name") for v in versions],
            "must have exactly one version marked as storage version",
        )
    for place, version in enumerate(versions):
        if not dig(version, "schema.openAPIV3Schema"):
            path = f"spec.versions[{place}].schema.openAPIV3Schema"
            yield required(path)
