"""Nothing is created in a namespace that is missing or on its way out."""

from moorage.admission.request import Request
from moorage.model.errors import FieldError
from moorage.model.kinds import not_found


def check_namespace(request: Request) -> None:
    name = request.obj.namespace
    if not name or request.old is not None:
        return
    namespace = request.world.store.find("Namespace", name)
    if namespace is None:
        if request.world.complete:
            raise not_found("Namespace", name)
    elif namespace.deleted is not None or namespace.status.get("phase") == "Terminating":
        why = f"unable to create new content in namespace {name} because it is being terminated"
        refusal = request.forbidden(why, namespace.key)
        cause = FieldError("metadata.namespace", f"namespace {name} is being terminated", reason="NamespaceTerminating")
        refusal.causes = [cause]
        raise refusal
