"""`kubectl apply`: set what the file says, drop what it said last time and says no more, and leave the rest."""

from typing import Any

from msgspec import DecodeError, json

from moorage.model.objects import LAST_APPLIED, RawObject
from moorage.model.patch.layout import UNKNOWN, Layout, layout_of
from moorage.model.patch.plain import merge_patch
from moorage.model.patch.strategic import DELETE_FROM, DIRECTIVE, ORDER, RETAIN, identity, strategic_patch


def client_side_apply(live: RawObject | None, wanted: RawObject, previous: RawObject | None = None) -> RawObject:
    """`previous` is what was applied last time, for a `live` object that has no annotation to say so."""
    wanted = recording_itself(wanted)
    if live is None:
        return wanted
    layout = layout_of(wanted)
    patch = _with_deletions(last_applied(live) or previous or {}, wanted, layout or UNKNOWN)
    merged: RawObject = strategic_patch(live, patch) if layout else merge_patch(live, patch)
    return merged


def last_applied(raw: RawObject) -> RawObject | None:
    text = ((raw.get("metadata") or {}).get("annotations") or {}).get(LAST_APPLIED)
    try:
        return json.decode(text or "null", type=RawObject | None)
    except DecodeError:
        return None


def recording_itself(raw: RawObject) -> RawObject:
    metadata = raw.get("metadata") or {}
    annotations = {name: text for name, text in (metadata.get("annotations") or {}).items() if name != LAST_APPLIED}
    record = json.encode(raw | {"metadata": metadata | {"annotations": annotations}}, order="sorted").decode()
    return raw | {"metadata": metadata | {"annotations": annotations | {LAST_APPLIED: f"{record}\n"}}}


def _with_deletions(previous: Any, wanted: Any, layout: Layout, retain: bool = False) -> Any:
    if not isinstance(wanted, dict) or layout.strategy == "replace":
        return wanted
    previous = previous if isinstance(previous, dict) else {}
    patch: RawObject = dict.fromkeys(previous)
    if retain and wanted:
        patch[RETAIN] = list(wanted)
    for name, value in wanted.items():
        child, before = layout.child(name), previous.get(name)
        retains = "retainKeys" in child.strategy
        if not (isinstance(value, list) and "merge" in child.strategy):
            patch[name] = _with_deletions(before, value, child, retains)
            continue
        key = child.merge_key
        old = {identity(item, key): item for item in before} if isinstance(before, list) else {}
        kept = {identity(item, key) for item in value}
        dropped = [item for known, item in old.items() if known not in kept]
        patch[name] = [_with_deletions(old.get(identity(item, key)), item, child.item, retains) for item in value]
        patch[ORDER + name] = value
        if key:
            patch[name] += [{key: item[key], DIRECTIVE: "delete"} for item in dropped]
        else:
            patch[DELETE_FROM + name] = dropped
    return patch
