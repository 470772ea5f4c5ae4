"""An object as a set of field paths: what server-side apply merges, compares and removes.

A path is a tuple of steps, spelled as in managedFields: `f:name` for a field, `k:{"name":"web"}` for the item of a
keyed list, and `v:"value"` for a member of a set. Scalars, atomic maps and all other lists are leaves.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Set
from typing import Any, TypeAlias

from msgspec import json

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject
from moorage.model.patch.layout import UNKNOWN, Layout, layout_of

Path: TypeAlias = tuple[str, ...]
ABSENT: Any = object()


def _parts(value: Any, layout: Layout) -> dict[str, Any] | None:
    """What a value holds, by step; None if it is a leaf."""
    if isinstance(value, dict):
        return None if layout.atomic else {f"f:{name}": part for name, part in value.items()}
    if isinstance(value, list) and (layout.keys or layout.is_set):
        return {_step(item, layout): item for item in value}
    return None


def _step(item: Any, layout: Layout) -> str:
    if layout.is_set:
        return f"v:{json.encode(item, order='sorted').decode()}"
    given = {**layout.key_defaults, **item} if isinstance(item, dict) else {}
    return f"k:{json.encode({key: given[key] for key in layout.keys if key in given}, order='sorted').decode()}"


def _within(layout: Layout, step: str) -> Layout:
    return layout.child(step[2:]) if step[0] == "f" else layout.item


def stated(value: Any, layout: Layout, path: Path = ()) -> Iterator[Path]:
    """The paths that an applied configuration claims."""
    parts = _parts(value, layout)
    if parts is None or value == {}:
        yield path
    elif isinstance(value, list):
        _check_keys(value, layout, path)
    for step, part in (parts or {}).items():
        if step[0] != "f" or (path and layout.declared(step[2:]) is None):
            yield (*path, step)
        yield from stated(part, _within(layout, step), (*path, step))


def _check_keys(items: list[Any], layout: Layout, path: Path) -> None:
    seen = set()
    for place, item in enumerate(items):
        step = _step(item, layout)
        if step == "k:{}":
            keys = " ".join(f'"{key}"' for key in layout.keys)
            problem = f"element {place}: associative list with keys has an element that omits all key fields [{keys}]"
            raise Refusal(500, "", f"{spelled(path)}: {problem} (and doesn't have default values for any key fields)")
        if step in seen:
            raise Refusal(500, "", f"{spelled(path)}: duplicate entries for key {spelled((step,))}")
        seen.add(step)


def differences(old: Any, new: Any, layout: Layout, path: Path = ()) -> Iterator[tuple[Path, bool]]:
    """Each path that differs, and whether it is gone."""
    if old is new or old == new:
        return
    before, after = _parts(old, layout), _parts(new, layout)
    if after is None or (before is None and old is not None):
        yield path, new is ABSENT
    before, after = before or {}, after or {}
    for step in before | after:
        yield from differences(before.get(step, ABSENT), after.get(step, ABSENT), _within(layout, step), (*path, step))


def merged(live: Any, wanted: Any, layout: Layout) -> Any:
    old, new = _parts(live, layout), _parts(wanted, layout)
    if wanted is None and old:
        return live
    if old is None or new is None or type(live) is not type(wanted):
        return wanted
    if isinstance(wanted, dict):
        return live | {name: merged(live.get(name), part, layout.child(name)) for name, part in wanted.items()}
    # The configuration's order holds. Each other item stays ahead of the shared ones that it was ahead of,
    # and all that are left come before the first shared one that has changed places.
    places = {step: place for place, step in enumerate(old)}
    others, shared = deque(step for step in old if step not in new), deque(step for step in new if step in old)
    items, reached = [], 0
    for step, item in new.items():
        reached = places[shared[0]] if shared and places[shared[0]] >= reached else len(old)
        while others and places[others[0]] < reached:
            items.append(old[others.popleft()])
        items.append(merged(old[shared.popleft()], item, layout.item) if step in old else item)
    return items + [old[step] for step in others]


def without(value: Any, paths: Set[Path], layout: Layout, path: Path = (), keys: tuple[str, ...] = ()) -> Any:
    parts = _parts(value, layout)
    if parts is None or not paths:
        return value
    kept = {
        step: without(part, paths, _within(layout, step), (*path, step), layout.keys)
        for step, part in parts.items()
        if (*path, step) not in paths or step[2:] in keys
    }
    return {step[2:]: part for step, part in kept.items()} if isinstance(value, dict) else list(kept.values())


def apply_merge(raw: RawObject, configuration: RawObject) -> RawObject:
    """Merge as server-side apply does, with no thought of managers."""
    result: RawObject = merged(raw, configuration, layout_of(raw) or UNKNOWN)
    return result


def atomics_in(raw: RawObject, configuration: RawObject) -> list[str]:
    """The lists and maps of `raw` that the configuration could only replace whole."""

    def found(value: Any, layout: Layout, path: Path) -> Iterator[str]:
        parts = _parts(value, layout)
        if parts is None and isinstance(value, dict | list):
            yield spelled(path)
        for step, part in (parts or {}).items():
            yield from found(part, _within(layout, step), (*path, step))

    return list(found(configuration, layout_of(raw) or UNKNOWN, ()))


def spelled(path: Path) -> str:
    """`.spec.containers[name="web"].image`"""

    def word(step: str) -> str:
        if step[0] == "k":
            return f"[{','.join(f'{k}={json.encode(v).decode()}' for k, v in json.decode(step[2:]).items())}]"
        return f".{step[2:]}" if step[0] == "f" else f"[={step[2:]}]"

    return "".join(map(word, path))


def to_tree(paths: Iterable[Path]) -> RawObject:
    """As fieldsV1."""
    tree: RawObject = {}
    for path in sorted(paths, reverse=True):  # a parent comes after its children
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node["."] = {}
    return tree


def from_tree(tree: Any, path: Path = ()) -> Iterator[Path]:
    if not isinstance(tree, dict):
        return
    if path and (not tree or "." in tree):
        yield path
    for step, branch in tree.items():
        if step != ".":
            yield from from_tree(branch, (*path, step))
