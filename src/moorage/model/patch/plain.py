"""The two patches that need no schema: JSON merge patch (RFC 7386) and JSON patch (RFC 6902)."""

from typing import Any

from msgspec import json

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject, clone

_MOST_OPERATIONS = 10_000
_MOST_COPIED = 3 * 1024 * 1024  # each `copy` can double the object


class UnfitPatch(Refusal):
    """The API server does not tell its client why; `detail` does."""

    def __init__(self, detail: str) -> None:
        super().__init__(422, "Invalid", "the server rejected our request due to an error in our request")
        self.detail = detail


def merge_patch(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


def json_patch(raw: RawObject, operations: Any) -> RawObject:
    from jsonpatch import JsonPatchException, apply_patch
    from jsonpointer import JsonPointer, JsonPointerException, resolve_pointer

    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise Refusal(400, "BadRequest", "error decoding patch: a JSON patch is a list of operations")
    if len(operations) > _MOST_OPERATIONS:
        limit = f"The allowed maximum operations in a JSON patch is {_MOST_OPERATIONS}, got {len(operations)}"
        raise Refusal(413, "RequestEntityTooLarge", f"Request entity too large: {limit}")
    patched, copied = clone(raw), 0
    try:
        for operation in clone(operations):
            parent, last = JsonPointer(operation["path"]).to_last(patched)
            # Unlike the RFC, Kubernetes takes a member that is absent for one that is null.
            if isinstance(parent, dict) and last is not None and last not in parent:
                if operation["op"] == "test" and operation.get("value") is None:
                    continue
                if operation["op"] == "replace":
                    operation["op"] = "add"
            if operation["op"] == "copy":
                copied += len(json.encode(resolve_pointer(patched, operation["from"])))
                if copied > _MOST_COPIED:
                    raise UnfitPatch(f"the copies add more than {_MOST_COPIED} bytes")
            patched = apply_patch(patched, [operation], in_place=True)
    except (JsonPatchException, JsonPointerException, LookupError, TypeError, AttributeError, ValueError) as error:
        raise UnfitPatch(str(error)) from None
    if not isinstance(patched, dict):
        raise UnfitPatch("the result is not an object")
    return patched
