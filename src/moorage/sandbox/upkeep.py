"""Controllers that only a sandbox needs: for CRDs, default accounts, storage in use and nodes that are told to fail."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects, itself, needed_for
from moorage.model.decoding import parse, with_status
from moorage.model.effects import Create, Delete, Write
from moorage.model.objects import Key, Object, set_condition
from moorage.sandbox import cron, job_time
from moorage.sandbox.catalog import CRD, kind_defined_by, with_definition_defaults
from moorage.store import Change, World

FAIL = "moorage/fail"
_ESTABLISHED = (
    {"type": "NamesAccepted", "status": "True", "reason": "NoConflicts", "message": "no conflicts found"},
    {
        "type": "Established",
        "status": "True",
        "reason": "InitialNamesAccepted",
        "message": "the initial names have been accepted",
    },
)


def controllers() -> list[Controller]:
    """With those that the first node would bring: a sandbox may start without one."""
    return [*needed_for("Node"), cron.CONTROLLER, job_time.CONTROLLER, *_OWN]


def _establish(world: World, key: Key) -> Effects:
    if (crd := world.store.get(key)) is None:
        return
    stored = [version.get("name") for version in crd.spec.get("versions") or () if version.get("storage")]
    status = {"acceptedNames": with_definition_defaults(crd.raw)["spec"]["names"], "storedVersions": stored}
    raw = {"status": crd.status | status}
    for condition in _ESTABLISHED:
        set_condition(raw, condition, world.now)
    if raw["status"] != crd.status:
        yield Write(with_status(crd, raw["status"]))


def _undefined_kinds(_: World, changes: list[Change]) -> Iterable[Key]:
    return [(kind_defined_by(old), "", "") for old, new in changes if new is None]


def _remove_kind(world: World, key: Key) -> Effects:
    """With their definition gone, nobody could lift the objects' finalizers."""
    for obj in list(world.store.all(key[0])) if "." in key[0] else ():
        if obj.finalizers:
            obj = yield Write(obj.marked_deleted(world.now, 0, ()))
        yield Delete(obj, "its definition was deleted")


def _homes(_: World, changes: list[Change]) -> Iterable[Key]:
    return [("Namespace", "", old.namespace) for old, new in changes if new is None]


def _open_account(world: World, key: Key) -> Effects:
    namespace = world.store.get(key)
    if namespace and namespace.deleted is None and not world.store.find("ServiceAccount", "default", namespace.name):
        metadata = {"name": "default", "namespace": namespace.name}
        yield Create(parse({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))


def _is_told_to_fail(node: Object | None) -> bool:
    return node is not None and node.annotations.get(FAIL) == "true"


def _switched(_: World, changes: list[Change]) -> Iterable[Key]:
    return [new.key for old, new in changes if new is not None and _is_told_to_fail(old) != _is_told_to_fail(new)]


def _switch(world: World, key: Key) -> Effects:
    from moorage.controllers.nodes.lifecycle import fail, restore

    if (node := world.store.node(key[2])) is not None:
        yield from (fail if _is_told_to_fail(node) else restore)(world, node)


_OWN = (
    Controller("establishing-controller", _establish, {CRD: itself}),
    Controller("crd-finalizer", _remove_kind, {CRD: _undefined_kinds}),
    Controller("serviceaccount-controller", _open_account, {"Namespace": itself, "ServiceAccount": _homes}),
    Controller("sandbox", _switch, {"Node": _switched}),
)
