"""What admission does to a new volume or claim."""

from moorage.admission.request import Request
from moorage.model.volumes import CLASS, PROTECTIONS, default_class_for


def set_default_class(request: Request) -> None:
    if name := default_class_for(request.raw, request.world.store.all(CLASS)):
        request.raw["spec"]["storageClassName"] = name


def protect(request: Request) -> None:
    metadata = request.raw["metadata"]
    metadata["finalizers"] = list(
        dict.fromkeys([*(metadata.get("finalizers") or ()), PROTECTIONS[request.raw["kind"]]])
    )
