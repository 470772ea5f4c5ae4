"""Field managers: who last set each field, and server-side apply, which refuses to change another's."""

from collections.abc import Callable, Iterable
from itertools import groupby

from msgspec import Struct

from moorage.model.errors import FieldError, Refusal
from moorage.model.objects import RawObject
from moorage.model.patch.fields import Path, differences, from_tree, merged, spelled, stated, to_tree, without
from moorage.model.patch.layout import Layout, blank_like
from moorage.model.patch.three_way import last_applied, recording_itself
from moorage.model.timestamps import timestamp

_SERVER_SET = "name namespace creationTimestamp selfLink uid generation managedFields resourceVersion"
_UNOWNED = {(), ("f:apiVersion",), ("f:kind",), ("f:metadata",)} | {
    ("f:metadata", f"f:{n}") for n in _SERVER_SET.split()
}


class Manager(Struct, frozen=True, order=True):
    name: str
    operation: str  # Apply or Update
    subresource: str = ""


class _Share(Struct):
    paths: set[Path]
    api_version: str
    time: str


class Writer(Struct, frozen=True):
    """One request's view of ownership."""

    name: str
    layout: Layout
    now: float
    subresource: str = ""
    may_set: Callable[[Path], bool] = lambda _: True  # a write to an object cannot own its status, nor the reverse

    def updated(self, old: RawObject | None, new: RawObject) -> RawObject:
        """`new`, with this writer as the manager of whatever it changed."""
        given = None if self.subresource else new["metadata"].get("managedFields")
        shares = _shares(given or (old["metadata"].get("managedFields") if old else None))
        if old is not None and not shares:  # tracking starts at creation, or at the first apply
            return _recorded(new, {})
        changed, removed = self._compare(old or blank_like(new), new)
        for share in shares.values():
            share.paths -= changed | removed
        if changed:
            me = Manager(self.name, "Update", self.subresource)
            shares[me] = self._share(changed | (shares[me].paths if me in shares else set()), new)
        return _recorded(new, shares)

    def applied(self, old: RawObject | None, configuration: RawObject, force: bool) -> RawObject:
        live, me = old or {"metadata": {}}, Manager(self.name, "Apply", self.subresource)
        shares = _shares(live["metadata"].get("managedFields"))
        if old is not None and not shares:
            shares[Manager("before-first-apply", "Update")] = self._share(self._compare(blank_like(old), old)[0], old)
        previous = shares.pop(me, None)
        mine = self._ownable(stated(configuration, self.layout))
        owned = with_parents(mine.union(*(share.paths for share in shares.values())))
        dropped = with_parents(previous.paths if previous else ()) - owned - _UNOWNED
        result: RawObject = without(merged(live, configuration, self.layout), dropped, self.layout)
        changed, removed = self._compare(live, result)
        client_side = last_applied(live) if self.name == "kubectl" else None
        if not force:
            _refuse_conflicts(shares, changed - self._unchanged_since(client_side, live))
        for share in shares.values():
            share.paths -= changed | removed
        shares[me] = self._share(mine, result)
        if previous and not changed and not removed:
            shares[me].time = previous.time
        if client_side is not None:
            record = recording_itself(configuration)["metadata"]["annotations"]
            result["metadata"] = result["metadata"] | {
                "annotations": result["metadata"].get("annotations", {}) | record
            }
        return _recorded(result, shares)

    def _unchanged_since(self, client_side: RawObject | None, live: RawObject) -> set[Path]:
        """kubectl may take over what its client-side apply set, if nobody has changed it since."""
        if client_side is None:
            return set()
        return set(stated(client_side, self.layout)) - {path for path, _ in differences(client_side, live, self.layout)}

    def _compare(self, old: RawObject, new: RawObject) -> tuple[set[Path], set[Path]]:
        found = list(differences(old, new, self.layout))
        return self._ownable(p for p, gone in found if not gone), self._ownable(p for p, gone in found if gone)

    def _ownable(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path in paths if path not in _UNOWNED and self.may_set(path)}

    def _share(self, paths: set[Path], raw: RawObject) -> _Share:
        return _Share(paths, raw["apiVersion"], timestamp(self.now))


def with_parents(paths: Iterable[Path]) -> set[Path]:
    """A field is in use while anything under it is. A list's item is so only while it is owned itself."""
    return {
        path[:end] for path in paths for end in range(1, len(path) + 1) if end == len(path) or path[end - 1][:1] == "f"
    }


def _refuse_conflicts(shares: dict[Manager, _Share], changed: set[Path]) -> None:
    conflicts = [(_title(m, shares[m]), spelled(p)) for m in sorted(shares) for p in sorted(shares[m].paths & changed)]
    if not conflicts:
        return
    if len(conflicts) == 1:
        message = "1 conflict: conflict with {}: {}".format(*conflicts[0])
    else:
        blocks = (
            "\n- ".join([f"conflicts with {title}:", *(path for _, path in group)])
            for title, group in groupby(conflicts, lambda conflict: conflict[0])
        )
        message = f"{len(conflicts)} conflicts: " + "\n".join(blocks)
    causes = [FieldError(path, f"conflict with {title}", reason="FieldManagerConflict") for title, path in conflicts]
    raise Refusal(409, "Conflict", f"Apply failed with {message}", causes)


def _title(manager: Manager, share: _Share) -> str:
    subresource = f' with subresource "{manager.subresource}"' if manager.subresource else ""
    return f'"{manager.name}"{subresource}' + (f" using {share.api_version}" if manager.operation == "Update" else "")


def _shares(entries: list[RawObject] | None) -> dict[Manager, _Share]:
    return {
        Manager(entry.get("manager") or "", entry["operation"], entry.get("subresource") or ""): _Share(
            set(from_tree(entry.get("fieldsV1"))), entry.get("apiVersion") or "", entry.get("time") or ""
        )
        for entry in entries or ()
        if entry.get("operation")
    }


def _recorded(raw: RawObject, shares: dict[Manager, _Share]) -> RawObject:
    entries = [
        {"manager": manager.name, "operation": manager.operation, "apiVersion": share.api_version}
        | {name: text for name, text in (("time", share.time), ("subresource", manager.subresource)) if text}
        | {"fieldsType": "FieldsV1", "fieldsV1": to_tree(share.paths)}
        for manager, share in sorted(shares.items(), key=lambda pair: (pair[0].operation, pair[1].time, pair[0]))
        if share.paths
    ]
    metadata = {name: value for name, value in raw["metadata"].items() if name != "managedFields"}
    return raw | {"metadata": metadata | {"managedFields": entries} if entries else metadata}
