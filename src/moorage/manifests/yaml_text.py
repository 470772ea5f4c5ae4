"""YAML as kubectl reads it: version 1.1 booleans and octals, but no dates and no base 60.

No ready loader agrees with kubectl, so values are built from the events of libyaml's parser.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from moorage.manifests.limits import DEEPEST, MOST_ALIASED, Unreadable

Mark = tuple[int, int]  # line and column, from 0

_WORDS: dict[str, Any] = {
    form: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~", None))
    for word in words.split()
    for form in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NO_KEY: Any = object()
_MERGE: Any = object()
_REPORT_EVERY = 2000


@lru_cache(maxsize=65536)
def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        whole = (
            int(digits, 8) if digits.lstrip("+-")[:2].isdigit() and digits.lstrip("+-")[0] == "0" else int(digits, 0)
        )
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def _key_text(value: Any, line: int) -> str:
    if isinstance(value, dict | list):
        raise Unreadable("a key is a map or a list", line)
    return str(value).lower() if isinstance(value, bool) else "null" if value is None else str(value)


def _merge(target: dict[str, Any], value: Any, line: int) -> None:
    for one in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(one, dict):
            raise Unreadable("<< needs a map or a list of maps", line)
        target.update(one)


def _size(value: Any, depth: int, line: int) -> int:
    """Of what an alias repeats. Counting stops soon after the limit."""
    size, level = 0, [value]
    while level and size <= MOST_ALIASED:
        size, depth = size + len(level) + sum(len(one) >> 6 for one in level if type(one) is str), depth + 1
        if depth > DEEPEST:
            raise Unreadable.too_deep(line)
        holders = [one.values() if type(one) is dict else one for one in level if type(one) in (dict, list)]
        if sum(map(len, holders)) > MOST_ALIASED:
            return MOST_ALIASED + 1
        level = [part for holder in holders for part in holder]
    return size


def values(text: str, progress: Callable[[int], None] | None = None) -> Iterator[tuple[Any, dict[int, Mark]]]:
    """Each document, with where its outermost maps start, by their `id`."""
    try:
        yield from _build(yaml.CBaseLoader(text).get_event, progress)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):
            raise Unreadable.too_deep(line) from None
        raise Unreadable(f"this is not valid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise Unreadable("it holds control characters, so it is not YAML or JSON") from None


def _build(
    next_event: Callable[[], Any], progress: Callable[[int], None] | None
) -> Iterator[tuple[Any, dict[int, Mark]]]:
    stack: list[tuple[Any, Any, str | None]] = []
    anchors: dict[str, Any] = {}
    marks: dict[int, Mark] = {}
    holder: Any = None
    key: Any = _NO_KEY
    value: Any
    aliased = 0
    while (event := next_event()) is not None:
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            if event.implicit[0] or (event.tag and event.tag.endswith((":int", ":bool", ":float", ":null"))):
                value = _MERGE if value == "<<" and key is _NO_KEY and type(holder) is dict else _plain(value)
            if event.anchor and value is not _MERGE:
                anchors[event.anchor] = value
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            stack.append((holder, key, event.anchor))
            holder, key = {} if kind is MappingStartEvent else [], _NO_KEY
            if len(stack) <= 3:
                marks[id(holder)] = event.start_mark.line, event.start_mark.column
                if progress and not len(marks) % _REPORT_EVERY:
                    progress(event.start_mark.index)
            elif len(stack) > DEEPEST:
                raise Unreadable.too_deep(event.start_mark.line + 1)
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = holder
            holder, key, anchor = stack.pop()
            if anchor:
                anchors[anchor] = value
        elif kind is AliasEvent:
            line = event.start_mark.line + 1
            if event.anchor not in anchors:
                raise Unreadable(f"the alias *{event.anchor} has no anchor", line, "quote a value that starts with *")
            value = anchors[event.anchor]
            aliased += _size(value, len(stack), line)
            if aliased > MOST_ALIASED:
                raise Unreadable(f"aliases repeat more than {MOST_ALIASED:,} values", line, "use fewer aliases")
        else:
            continue
        if type(holder) is dict:
            if key is _NO_KEY:
                key = value if type(value) is str or value is _MERGE else _key_text(value, event.start_mark.line + 1)
                continue
            if key is _MERGE:
                _merge(holder, value, event.start_mark.line + 1)
            else:
                holder[key] = value
            key = _NO_KEY
        elif holder is not None:
            holder.append(value)
        else:
            if progress:
                progress(event.end_mark.index)
            yield value, marks
            marks = {}


def line_of(text: str, path: str) -> int:
    """The line, from 0, of a field of the map with which the text starts; else of its nearest parent."""
    best, levels = (0, 0), list[list[Any]]()
    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, MappingEndEvent | SequenceEndEvent):
                levels.pop()
                if not levels:
                    break
            elif isinstance(event, yaml.NodeEvent):
                here = ""
                if levels:
                    level = levels[-1]
                    parent, is_map, count, here = level
                    level[2] += 1
                    if not is_map or not count % 2:
                        step = getattr(event, "value", "") if is_map else count
                        bracketed = not is_map or _leads_to(f"{parent}[{step}]", path)
                        here = level[3] = f"{parent}[{step}]" if bracketed else f"{parent}.{step}".lstrip(".")
                        if _leads_to(here, path) and event.start_mark:
                            best = max(best, (len(here), event.start_mark.line))
                if isinstance(event, yaml.CollectionStartEvent):
                    levels.append([here, isinstance(event, MappingStartEvent), 0, ""])
    return best[1]


def _leads_to(prefix: str, path: str) -> bool:
    return path.startswith(prefix) and path[len(prefix) : len(prefix) + 1] in ("", ".", "[")
