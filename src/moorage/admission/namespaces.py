"""Nothing is created in a namespace that is missing or on its way out."""

from moorage.admission.request import Request
from moorage.model.errors import FieldError
from moorage.model.kinds import not_found
from moorage.model.snapshots import SNAPSHOT, record_of
from moorage.store import World


def _shows_namespaces(world: World) -> bool:
    record = record_of(world.store.get(SNAPSHOT))
    return record is not None and "Namespace" not in record.unreadable and bool(world.store.all("Namespace"))


def check_namespace(request: Request) -> None:
    name = request.obj.namespace
    if not name or request.old is not None:
        return
    namespace = request.world.store.find("Namespace", name)
    if namespace is None:
        if request.world.complete or _shows_namespaces(request.world):
            raise not_found("Namespace", name)
    elif namespace.deleted is not None or namespace.status.get("phase") == "Terminating":
        why = f"unable to create new content in namespace {name} because it is being terminated"
        refusal = request.forbidden(why, namespace.key)
        cause = FieldError("metadata.namespace", f"namespace {name} is being terminated", reason="NamespaceTerminating")
        refusal.causes = [cause]
        raise refusal
