"""Deletion of one object or of a selection, and eviction."""

from typing import Any

from moorage.controllers.disruption import eviction
from moorage.engine.api import CASCADE_FINALIZERS
from moorage.engine.journal import USER
from moorage.model.dotted import dig
from moorage.model.effects import Delete, Evict
from moorage.model.errors import FieldError
from moorage.model.kinds import conflict, forbidden, invalid
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.schema import type_named
from moorage.model.schema.fitting import misfits_in
from moorage.model.validation.words import bad
from moorage.sandbox.bodies import body_of, decoded
from moorage.sandbox.call import Call
from moorage.sandbox.selection import selection_of
from moorage.sandbox.showing import served, show_list
from moorage.sandbox.wire import Reply, bad_request, reply, status

_POLICIES = ("Foreground", "Background", "Orphan")
_IMMORTAL = ("default", "kube-public", "kube-system")
_ORPHANING = ("Job", "ReplicationController")  # by default, for the sake of old clients
_RETURNED = ("PersistentVolume", "PersistentVolumeClaim", "Pod", "ResourceClaim", "Service", "ServiceAccount")
_LONGEST_GRACE = 100 * 365 * 24 * 3600


def delete(call: Call) -> Reply:
    obj, resource = _delete(call, call.stored(), _options(call)), call.resource
    if obj.deleted is not None or obj.kind in _RETURNED:
        return reply(served(obj, resource))
    details = {"name": obj.name, "group": resource.group, "kind": resource.plural, "uid": obj.uid}
    return reply(status("Success", details={name: value for name, value in details.items() if value}))


def delete_all(call: Call) -> Reply:
    options, store = _options(call), call.sandbox.store
    deleted = [_delete(call, obj, options) for obj in selection_of(call.target, call.request).among(store)]
    return show_list(call, deleted, {"resourceVersion": str(store.revision)})


def evict(call: Call) -> Reply:
    wish = body_of(call, "policy/v1", "Eviction")
    if wish["metadata"].get("name") != call.target.name:
        raise bad_request("name in URL does not match name in Eviction object")
    pod, options = call.stored(), wish.get("deleteOptions") or {}
    assert isinstance(pod, Pod)
    _check_preconditions(pod, options)
    if call.dry_run or options.get("dryRun"):
        next(eviction(call.engine.world, pod))
    else:
        call.engine.apply(Evict(pod, "evicted", _grace(options)))
    return reply(status("Success", code=201), 201)


def _options(call: Call) -> RawObject:
    request = call.request
    options = decoded(request) if request.body else {}
    for error in misfits_in(options or {}, type_named("meta.v1.DeleteOptions")):
        if error.reason != "UnknownField":
            raise bad_request(f"the DeleteOptions cannot be read: {error.path}: {error.message}")
    asked = {
        "gracePeriodSeconds": request.number("gracePeriodSeconds"),
        "propagationPolicy": request.query.get("propagationPolicy"),
        "orphanDependents": request.flag("orphanDependents") if "orphanDependents" in request.query else None,
    }
    return asked | {name: value for name, value in (options or {}).items() if value is not None}


def _delete(call: Call, obj: Object, options: RawObject) -> Object:
    if obj.kind == "Namespace" and obj.name in _IMMORTAL:
        raise forbidden(obj.kind, obj.name, "this namespace may not be deleted")
    propagation = _propagation(obj, options)
    _check_preconditions(obj, options)
    call.heed(call.engine.api.admission.admit_deletion(obj, USER))
    if call.dry_run or options.get("dryRun"):
        return obj
    deleted: Object = call.engine.apply(Delete(obj, "", _grace(options), propagation))
    return deleted


def _grace(options: RawObject) -> int | None:
    grace = options.get("gracePeriodSeconds")
    return grace and min(grace, _LONGEST_GRACE)


def _propagation(obj: Object, options: RawObject) -> Any:
    policy, orphan = options["propagationPolicy"], options["orphanDependents"]
    if policy and policy not in _POLICIES:
        message = f'Unsupported value: "{policy}": supported values: "Foreground", "Background", "Orphan", "nil"'
        raise invalid("DeleteOptions.meta.k8s.io", "", [FieldError("propagationPolicy", message)])
    if policy and orphan is not None:
        cause = bad("propagationPolicy", policy, "orphanDependents and deletionPropagation cannot be both set")
        raise invalid("DeleteOptions.meta.k8s.io", "", [cause])
    if not policy and orphan is None:
        policy = next((name for name, mark in CASCADE_FINALIZERS.items() if mark in obj.finalizers), None)
    return policy or ("Orphan" if (obj.kind in _ORPHANING if orphan is None else orphan) else "Background")


def _check_preconditions(obj: Object, options: RawObject) -> None:
    for field, word, actual, cause in (
        ("uid", "UID", obj.uid, "deleted and then recreated"),
        ("resourceVersion", "ResourceVersion", str(obj.version), "modified"),
    ):
        if (wanted := dig(options, f"preconditions.{field}", actual)) != actual:
            why = f"the {word} in the precondition ({wanted}) does not match the {word} in record ({actual})"
            raise conflict(obj.kind, obj.name, f"{why}. The object might have been {cause}")
