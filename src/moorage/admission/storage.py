"""What admission does to a new volume claim."""

from moorage.admission.request import Request
from moorage.store import Store

_DEFAULT_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


def _default_class(store: Store) -> str | None:
    marked = [obj for obj in store.all("StorageClass") if "true" in map(obj.annotations.get, _DEFAULT_MARKS)]
    return min(marked, key=lambda obj: (-(obj.created or 0), obj.name)).name if marked else None


def set_default_class(request: Request) -> None:
    spec, annotations = request.raw["spec"], request.raw["metadata"].get("annotations") or {}
    unset = spec.get("storageClassName") is None and "volume.beta.kubernetes.io/storage-class" not in annotations
    if unset and (name := request.world.store.derived(_default_class, "StorageClass")):
        spec["storageClassName"] = name
