"""Lists. All pages of one list show the same moment."""

from secrets import token_hex

from moorage.model.errors import FieldError, Refusal
from moorage.model.objects import RawObject
from moorage.sandbox.call import Call
from moorage.sandbox.selection import selection_of
from moorage.sandbox.showing import show_list
from moorage.sandbox.wire import Reply, bad_request

_MOST_LISTINGS = 32
_TOO_OLD = (
    "The provided continue parameter is too old to display a consistent list result. "
    "You can start a new list without the continue parameter."
)


def asked_version(call: Call) -> int:
    """0 if any will do."""
    version, current = call.request.number("resourceVersion") or 0, call.sandbox.store.revision
    if version > current:
        cause = FieldError("", "Too large resource version", reason="ResourceVersionTooLarge")
        raise Refusal(504, "Timeout", f"Timeout: Too large resource version: {version}, current: {current}", [cause])
    return version


def list_objects(call: Call) -> Reply:
    request, store, listings = call.request, call.sandbox.store, call.sandbox.listings
    selection, version = selection_of(call.target, request), asked_version(call)
    if token := request.query.get("continue"):
        key, _, place = token.partition("-")
        if not place.isdecimal() or len(place) > 12:
            raise bad_request("continue key is not valid")
        start, listing = int(place), f"{request.path} {key}"
        if listing not in listings:
            raise Refusal(410, "Expired", _TOO_OLD)
        version, objects = listings[listing]  # it stays, as a client may ask for any page again
        listings.move_to_end(listing)
    else:
        if request.query.get("resourceVersionMatch") != "Exact":
            version = store.revision
        elif version < store.last_change(call.resource.kind):
            raise Refusal(410, "Expired", "The resourceVersion for the provided list is too old.")
        key, start, objects = token_hex(8), 0, selection.among(store)
    end = start + (max(request.number("limit") or 0, 0) or len(objects))
    metadata: RawObject = {"resourceVersion": str(version)}
    if end < len(objects):
        metadata |= {"continue": f"{key}-{end}", "remainingItemCount": len(objects) - end}
        listings[f"{request.path} {key}"] = version, objects
        if len(listings) > _MOST_LISTINGS:
            listings.popitem(last=False)
    return show_list(call, objects[start:end], metadata)
