"""Places in a raw object, named by a dotted path."""

from typing import Any

from moorage.model.objects import RawObject


def dig(raw: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path."""
    for name in path.split("."):
        raw = raw.get(name) if isinstance(raw, dict) else None
    return default if raw is None else raw


def with_value(raw: Any, path: str, value: Any) -> RawObject:
    """A copy with `value` at a dotted path, or nothing there if it is None."""
    name, _, rest = path.partition(".")
    copy = dict(raw) if isinstance(raw, dict) else {}
    copy[name] = with_value(copy.get(name), rest, value) if rest else value
    if copy[name] is None:
        del copy[name]
    return copy
