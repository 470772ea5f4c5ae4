"""Create, update, patch and apply."""

from functools import partial
from typing import Any

from msgspec import json

from moorage.model import patch as patches
from moorage.model.decoding import Undecodable, parse
from moorage.model.defaults import default_object
from moorage.model.dotted import dig, with_value
from moorage.model.effects import Write
from moorage.model.errors import Refusal
from moorage.model.kinds import conflict, invalid
from moorage.model.objects import Object, RawObject
from moorage.model.patch.layout import custom_layout, layout_of
from moorage.model.patch.managers import Writer
from moorage.model.validation.words import bad, barred, required
from moorage.sandbox import facets
from moorage.sandbox.bodies import Misfit, body_of, decoded, fitted, unsupported_media
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import CRD, with_definition_defaults
from moorage.sandbox.conversion import converted, stored_version
from moorage.sandbox.registries import registered
from moorage.sandbox.showing import served, show_raw
from moorage.sandbox.wire import Reply, bad_request

_APPLY = "application/apply-patch+yaml"
_PATCHES: dict[str, Any] = {
    "application/json-patch+json": patches.json_patch,
    "application/merge-patch+json": patches.merge_patch,
    _APPLY: None,
    "application/strategic-merge-patch+json": patches.strategic_patch,
}
_SERVER_SET = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation", "selfLink")
_MADE_BY_UPDATE = (
    *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
    *("Endpoints", "Event", "Lease", "LimitRange", "RuntimeClass", "Service"),
)
_NEED_A_VERSION = (
    *(CRD, "Lease", "PodDisruptionBudget", "RuntimeClass"),
    *("CSIDriver", "CSINode", "CSIStorageCapacity", "VolumeAttachment"),
    *("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"),
)
_MODIFIED = "the object has been modified; please apply your changes to the latest version and try again"


def read(call: Call) -> Reply:
    return _answer(call, call.stored())


def create(call: Call) -> Reply:
    raw = _placed(call, body_of(call, *facets.kind_of(call.target)))
    if raw["metadata"].get("resourceVersion"):
        raise Refusal(500, "", "resourceVersion should not be set on objects to be created")
    return _create_tracked(call, raw)


def _create_tracked(call: Call, raw: RawObject) -> Reply:
    tracked = _writer(call).updated(None, _defaulted(call, raw))
    return _create(call, with_value(raw, "metadata.managedFields", dig(tracked, "metadata.managedFields")))


def update(call: Call) -> Reply:
    given = _placed(call, body_of(call, *facets.kind_of(call.target)))
    kind, whole = call.resource.kind, not call.target.subresource
    if kind in _MADE_BY_UPDATE and whole and not (call.target.find(call.sandbox.store) or dig(given, "metadata.uid")):
        return _create_tracked(call, given)
    old, needs_version = call.stored(), call.resource.custom is not None or kind in _NEED_A_VERSION
    if needs_version and whole and not dig(given, "metadata.resourceVersion"):
        cause = bad("metadata.resourceVersion", 0, "must be specified for an update")
        raise invalid(old.kind, old.name, [cause])
    return _replace(call, old, served(old, call.resource), given)


def patch(call: Call) -> Reply:
    media, accepted = call.request.content_type, tuple(_PATCHES)[: None if call.resource.custom is None else -1]
    if media not in accepted:
        raise unsupported_media(accepted)
    if media != _APPLY and "force" in call.request.query:
        raise invalid("PatchOptions.meta.k8s.io", "", [barred("force", "may not be specified for non-apply patch")])
    if media == _APPLY and call.target.subresource != "scale":
        return _apply(call)
    old, changes = call.stored(), decoded(call.request)
    live = served(old, call.resource)
    patched = (_PATCHES[media] or patches.merge_patch)(facets.seen(call.target, live), changes)
    try:
        given = fitted(call, patched, *facets.kind_of(call.target))
    except Misfit as misfit:
        cause = bad("patch", json.encode(changes).decode(), misfit.detail)
        raise Refusal(422, "Invalid", f' "" is invalid: patch: {cause.message}', [cause]) from None
    return _replace(call, old, live, _placed(call, given))


def _apply(call: Call) -> Reply:
    if not call.request.query.get("fieldManager"):
        cause = required("fieldManager", "is required for apply patch")
        raise invalid("PatchOptions.meta.k8s.io", "", [cause])
    kind = facets.kind_of(call.target)
    wanted = _placed(call, fitted(call, decoded(call.request), *kind, partial=True))
    if wanted["metadata"].get("managedFields"):
        raise bad_request("metadata.managedFields must be nil")
    old = call.stored() if call.target.subresource else call.target.find(call.sandbox.store)
    live = served(old, call.resource) if old else None
    result = _writer(call).applied(live, wanted, call.request.flag("force"))
    if call.resource.custom is not None:
        result = fitted(call, result, *kind)
    if old is None or live is None:
        return _create(call, result)
    _check_preconditions(old, result)
    raw = _defaulted(call, facets.written(call.target, live, result))
    return _store(call, old, with_value(raw, "metadata.managedFields", dig(result, "metadata.managedFields")))


def _placed(call: Call, raw: RawObject) -> RawObject:
    """With the namespace and the name of the request's path."""
    target, name = call.target, raw["metadata"].get("name") or ""
    if target.name and name != target.name:
        raise bad_request(f"the name of the object ({name}) does not match the name on the URL ({target.name})")
    if target.namespace and (raw["metadata"].get("namespace") or target.namespace) != target.namespace:
        raise bad_request("the namespace of the provided object does not match the namespace sent on the request")
    return with_value(raw, "metadata.namespace", target.namespace or None)


def _create(call: Call, raw: RawObject) -> Reply:
    metadata = {name: value for name, value in raw["metadata"].items() if name not in (*_SERVER_SET, "resourceVersion")}
    raw = raw | {"metadata": metadata}
    if "status" in call.resource.subresources:
        raw = with_value(raw, "status", facets.stored_status(raw) if call.resource.kind == "Node" else None)
    obj = _parsed(call, raw, None)
    return _answer(call, call.heed(call.engine.create(obj, dry_run=call.dry_run)), 201)


def _replace(call: Call, old: Object, live: RawObject, given: RawObject) -> Reply:
    _check_preconditions(old, given)
    raw = facets.written(call.target, live, given)
    if call.target.subresource not in facets.UNADMITTED:
        raw = _defaulted(call, raw)
    return _store(call, old, _writer(call).updated(live, raw))


def _check_preconditions(old: Object, given: RawObject) -> None:
    if (uid := dig(given, "metadata.uid")) and uid != old.uid:
        raise conflict(
            old.kind, old.name, f"Precondition failed: UID in precondition: {uid}, UID in object meta: {old.uid}"
        )
    if (dig(given, "metadata.resourceVersion") or "0") not in ("0", str(old.version)):
        raise conflict(old.kind, old.name, _MODIFIED)


def _store(call: Call, old: Object, raw: RawObject) -> Reply:
    # The store keeps versions beside the raw form, which must stay equal if nothing has changed.
    raw = with_value(raw, "metadata.resourceVersion", dig(old.raw, "metadata.resourceVersion"))
    new, part = _parsed(call, raw, old), call.target.subresource
    if part not in facets.UNADMITTED:
        new = call.heed(call.engine.update(new, dry_run=call.dry_run, subresource="" if part == "scale" else part))
    elif new.raw == old.raw:
        new = old
    elif not call.dry_run:
        new = call.engine.apply(Write(new))
    return _answer(call, new, version=new.version or old.version)


def _parsed(call: Call, raw: RawObject, old: Object | None) -> Object:
    raw = registered(call, raw, old)
    try:
        return parse(converted(raw, old.api_version if old else stored_version(raw["apiVersion"])))
    except Undecodable as error:
        raise Misfit(raw["apiVersion"], raw["kind"], str(error)) from None


def _defaulted(call: Call, raw: RawObject) -> RawObject:
    if call.resource.kind == CRD:
        return with_definition_defaults(raw)
    return default_object(raw, call.engine.world.features)


def _writer(call: Call) -> Writer:
    request, resource = call.request, call.resource
    name = request.query.get("fieldManager") or request.agent.partition("/")[0] or "unknown"
    layout = layout_of({"apiVersion": resource.api_version, "kind": resource.name}) or custom_layout(resource.schema)
    return Writer(name[:128], layout, call.engine.now, call.target.subresource, partial(facets.may_own, call.target))


def _answer(call: Call, obj: Object, code: int = 200, version: int | None = None) -> Reply:
    return Reply(show_raw(call, facets.seen(call.target, served(obj, call.resource, version))), code)
