"""Strategic merge patch: a merge patch in which some lists merge by a key, steered by `$` directives."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject
from moorage.model.patch.layout import UNKNOWN, Layout, layout_of

DIRECTIVE, RETAIN, ORDER, DELETE_FROM = "$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"


def strategic_patch(raw: RawObject, patch: Any) -> RawObject:
    if not isinstance(patch, dict):
        raise _malformed("invalid JSON document")
    return _merge_maps(raw, patch, layout_of(raw) or UNKNOWN)


def _malformed(message: str) -> Refusal:
    return Refusal(400, "BadRequest", message)


def _merge_maps(original: RawObject, patch: RawObject, layout: Layout) -> RawObject:
    if DIRECTIVE in patch:
        if patch[DIRECTIVE] == "delete":
            return {}
        if patch[DIRECTIVE] != "replace":
            raise _malformed(f"unknown patch type: {patch[DIRECTIVE]} in map: {_spelled(patch)}")
        return {name: value for name, value in patch.items() if name != DIRECTIVE}
    retained = _listed(patch, RETAIN) if RETAIN in patch else original
    merged = {name: value for name, value in original.items() if name in retained}
    for name, value in patch.items():
        if name == RETAIN or name.startswith((ORDER, DELETE_FROM)):
            continue
        if value is None or (name not in merged and isinstance(value, dict) and value.get(DIRECTIVE) == "delete"):
            merged.pop(name, None)
        else:
            merged[name] = _merge(merged.get(name), value, layout.child(name))
    for directive in patch:
        name = directive.partition("/")[2]
        if directive.startswith(DELETE_FROM) and isinstance(merged.get(name), list):
            unwanted = {identity(item, "") for item in _listed(patch, directive)}
            merged[name] = [item for item in merged[name] if identity(item, "") not in unwanted]
        elif directive.startswith(ORDER) and isinstance(merged.get(name), list):
            before = original[name] if isinstance(original.get(name), list) else []
            merged[name] = _ordered(merged[name], _listed(patch, directive), before, layout.child(name).merge_key)
    return merged


def _listed(patch: RawObject, directive: str) -> list[Any]:
    items = patch[directive]
    if not isinstance(items, list):
        raise _malformed(f"invalid patch format of {directive[1:].partition('/')[0]}")
    return items


def _merge(original: Any, patch: Any, layout: Layout) -> Any:
    if isinstance(patch, dict):
        merges = isinstance(original, dict) and layout.strategy != "replace"
        return _merge_maps(original if merges else {}, patch, layout)
    if isinstance(patch, list) and "merge" in layout.strategy:
        return _merge_lists(original if isinstance(original, list) else [], patch, layout)
    return patch


def _merge_lists(original: list[Any], patch: list[Any], layout: Layout) -> list[Any]:
    key = layout.merge_key
    if not key:
        return _ordered(list({identity(item, ""): item for item in original + patch}.values()), patch, original, key)
    given, deleted = [], set()
    for item in patch:
        directive = item.get(DIRECTIVE) if isinstance(item, dict) else None
        if directive is None:
            given.append(item)
        elif directive == "delete":
            deleted.add(identity(item, key))
        elif directive == "replace":
            return [item for item in patch if not (isinstance(item, dict) and DIRECTIVE in item)]
        else:
            raise _malformed(f"unknown patch type: {directive} in map: {_spelled(item)}")
    if not original and not any(name.startswith("$") for item in given if isinstance(item, dict) for name in item):
        return given
    original = [item for item in original if identity(item, key) not in deleted]
    merged = list(original)
    places = _places(merged, key)
    for item in given:
        place = places.setdefault(identity(item, key), len(merged))
        if place == len(merged):
            merged.append({})
        merged[place] = _merge_maps(merged[place], item, layout.item)
    return _ordered(merged, given, original, key)


def identity(item: Any, key: str) -> Hashable:
    if key and not (isinstance(item, dict) and key in item):
        raise Refusal(500, "", f"map: {_spelled(item)} does not contain declared merge key: {key}")
    value = item[key] if key else item
    return repr(value) if isinstance(value, dict | list) else value


def _places(items: Iterable[Any], key: str) -> dict[Hashable, int]:
    places: dict[Hashable, int] = {}
    for place, item in enumerate(items):
        places.setdefault(identity(item, key), place)
    return places


def _ordered(items: list[Any], wished: list[Any], before: list[Any], key: str) -> list[Any]:
    """The items that the patch names, in its order. Each other one stays ahead of those that it was ahead of."""
    wish, old = _places(wished, key), _places(before, key)
    others = deque(item for item in items if identity(item, key) not in wish)
    result = []
    for item in sorted((i for i in items if identity(i, key) in wish), key=lambda i: wish[identity(i, key)]):
        while others and old.get(identity(others[0], key), len(before)) < old.get(identity(item, key), -1):
            result.append(others.popleft())
        result.append(item)
    return result + list(others)


def _spelled(value: Any) -> str:
    """As Go prints it."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{name}:{_spelled(value[name])}' for name in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(_spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
