"""An upgrade by helm or server-side apply, which leave no last-applied annotation: managedFields say what they set."""

from collections.abc import Iterable
from typing import Any

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject
from moorage.model.patch.fields import Path, from_tree, merged, stated, without
from moorage.model.patch.layout import UNKNOWN, layout_of
from moorage.model.patch.managers import with_parents

HELM_RELEASE = "meta.helm.sh/release-name"
_RELEASE = ("f:metadata", "f:annotations", f"f:{HELM_RELEASE}")
# helm owns these although no template says them: it adds them itself, or the server does.
_HELM_MARKS = {
    ("f:metadata", "f:annotations", "f:deprecated.daemonset.template.generation"),
    _RELEASE,
    ("f:metadata", "f:annotations", "f:meta.helm.sh/release-namespace"),
    ("f:metadata", "f:labels", "f:app.kubernetes.io/managed-by"),
}


def reapplied(live: RawObject, wanted: RawObject) -> RawObject | None:
    """`wanted` over `live`, less what only their deployer set and `wanted` leaves out. None if it has no such deployer.

    The result has no managedFields, which would be out of date.
    """
    owned: dict[str, set[Path]] = {}
    appliers = set()
    for entry in live["metadata"].get("managedFields") or ():
        name = entry.get("manager") or ""
        owned.setdefault(name, set()).update(from_tree(entry.get("fieldsV1")))
        if entry.get("operation") == "Apply":
            appliers.add(name)
    helms = {name for name, paths in owned.items() if name == "helm" or _RELEASE in paths}
    if not (helms or appliers):
        return None
    layout, wanted = layout_of(live) or UNKNOWN, _without_nulls(wanted)
    try:
        claimed, present = set(stated(wanted, layout)), set(stated(live, layout))
    except Refusal:  # a list repeats a key, which paths cannot tell apart
        return None
    deployer = max(owned, key=lambda name: (len(owned[name] & claimed), name in helms, name in appliers))
    if deployer not in helms | appliers:
        return None
    before = set[Path]().union(*(owned.pop(name) for name in (helms if deployer in helms else [deployer])))
    dropped = with_parents(before) - with_parents(claimed.union(_HELM_MARKS, *owned.values()))
    # A map that the deployer left empty and admission has filled is not the deployer's to remove.
    dropped -= _ancestors(present) - _ancestors(before)
    result: RawObject = merged(without(live, dropped | {("f:metadata", "f:managedFields")}, layout), wanted, layout)
    return result


def _ancestors(paths: Iterable[Path]) -> set[Path]:
    return {path[:end] for path in paths for end in range(1, len(path))}


def _without_nulls(value: Any) -> Any:
    """A template often leaves `annotations:` with nothing under it."""
    if isinstance(value, dict):
        return {name: _without_nulls(part) for name, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
