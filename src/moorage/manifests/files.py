"""One file's objects, still as JSON, and the lines on which their fields stand."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from json import JSONDecodeError, JSONDecoder, detect_encoding
from typing import Any, TypeAlias

from msgspec import DecodeError, Raw, Struct, ValidationError, json

from moorage.manifests.limits import DEEPEST, Unreadable

Item: TypeAlias = tuple[bytes | Raw, str, str]  # with the apiVersion and kind that a typed list gives it

_START = re.compile(rb"\s*[\[{]\s*[\"{\]}]")
_TEMPLATE = re.compile(
    r"^[^#\n]*?(\{\{-?\s*(\.[A-Z]|\$|if |include |range |with |template |toYaml |define |end\b))", re.M
)
_TABLE = re.compile(r"\s*(NAMESPACE +)?NAME {2,}[A-Z]")
_DESCRIPTION = re.compile(r"\s*Name: {3,}\S")
_SLIPS = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break space with a plain one",
    "```": "remove the Markdown fence",
    "// ": "remove the comment, which JSON does not allow",
}
_SPACE = re.compile(r"\s*")
_LONGEST_FRAGMENT = 20_000  # lines
_BLOCK = 2**15


class _List(Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    items: list[Raw] | None = None


_outermost = json.Decoder(_List | list[Raw]).decode


def _item_kind(api_version: str | None, kind: str | None) -> tuple[str, str]:
    return api_version or "", (kind or "").removesuffix("List")


class File:
    def __init__(self, name: str, data: bytes) -> None:
        """Raises Unreadable."""
        self.name = name
        try:
            encoding = detect_encoding(data)
            self._data = data if encoding == "utf-8" else data.decode(encoding).encode()
        except UnicodeError:
            raise _not_text() from None
        self._starts: list[tuple[int, int] | bytes | Raw | None] = []  # a line and column, or text to look for
        self._block_lines = [0]  # the line on which each block of bytes starts

    def items(self, progress: Callable[[int], None] | None = None) -> list[Item]:
        """Raises Unreadable."""
        try:
            if _START.match(self._data) and (found := self._json_items()) is not None:
                return found
            return [item for value, marks in self.values(progress) for item in self._unpack(value, marks)]
        except RecursionError:
            raise Unreadable.too_deep() from None

    def _json_items(self) -> list[Item] | None:
        try:
            top = _outermost(self._data)
        except (DecodeError, ValidationError, UnicodeError):
            return None
        top = _List(items=top) if isinstance(top, list) else top
        if top.items is None and (top.kind or "").endswith("List") and b'"spec"' not in self._data:
            return []
        if top.items is None:
            self._starts = [self._data]
            return [(self._data, "", "")]
        self._starts += top.items
        api_version, kind = _item_kind(top.api_version, top.kind)
        return [(item, api_version, kind) for item in top.items]

    def values(self, progress: Callable[[int], None] | None = None) -> Iterator[tuple[Any, dict[int, tuple[int, int]]]]:
        try:
            text = self._data.decode()
        except UnicodeError:
            raise _not_text() from None
        if _TABLE.match(text) or _DESCRIPTION.match(text):
            fix = "save it with kubectl get ... -o json"
            raise Unreadable("this is kubectl's output for people, which leaves out most fields", 1, fix)
        broken = None
        if _START.match(self._data):
            try:
                yield from list(_concatenated(text))
                return
            except JSONDecodeError as error:
                broken = Unreadable(
                    f"this is not valid JSON: {error.msg}", error.lineno, "correct it, or save it again"
                )
            except ValueError:
                broken = Unreadable("it holds a number that is too long")
        from moorage.manifests import yaml_text

        try:
            yield from yaml_text.values(text, progress)
        except Unreadable as error:
            if found := _TEMPLATE.search(text):
                line, fix = text.count("\n", 0, found.start(1)) + 1, "render it: helm template CHART | moorage plan -"
                raise Unreadable("this is a helm template that has not been rendered", line, fix) from None
            line_text = "".join(text.splitlines()[(error.line or 1) - 1 :][:1]) + text[:3]
            error.fix = error.fix or next(
                (fix for sign, fix in _SLIPS.items() if sign in line_text), "correct the syntax"
            )
            raise broken or error from None

    def _unpack(
        self, value: Any, marks: dict[int, tuple[int, int]], given: tuple[str, str] = ("", "")
    ) -> Iterator[Item]:
        if isinstance(value, dict) and _is_list(value):
            given = _item_kind(str(value.get("apiVersion") or ""), str(value.get("kind") or ""))
            value = value.get("items") or []
        if isinstance(value, list):
            for item in value:
                yield from self._unpack(item, marks, given)
        elif value is not None:
            self._starts.append(marks.get(id(value)))
            yield _encoded(value), *given

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._data.splitlines()

    @cached_property
    def _earliest(self) -> list[int]:
        """No JSON item starts before the sum of the lengths of those before it."""
        return [0, *accumulate(len(start or ()) for start in self._starts)]

    def _line_at(self, offset: int) -> int:
        count, known, block = self._data.count, self._block_lines, offset // _BLOCK
        while len(known) <= block:
            known.append(known[-1] + count(b"\n", (len(known) - 1) * _BLOCK, len(known) * _BLOCK))
        return known[block] + count(b"\n", block * _BLOCK, offset)

    def line(self, index: int, path: str) -> int | None:
        from moorage.manifests.yaml_text import line_of

        start = self._starts[index]
        if start is None:
            return None
        if isinstance(start, tuple):
            line, column = start
            text = b"\n".join(self._lines[line : line + _LONGEST_FRAGMENT]).decode()
            text = " " * column + text[column:]
        else:
            line = self._line_at(self._data.find(start, self._earliest[index]))
            text = bytes(start).decode(errors="replace").replace("\t", " ")
        return line + 1 + (line_of(text, path) if path else 0)


def _is_list(value: dict[str, Any]) -> bool:
    return isinstance(value.get("items"), list) or (str(value.get("kind")).endswith("List") and "spec" not in value)


def _concatenated(text: str) -> Iterator[tuple[Any, dict[int, tuple[int, int]]]]:
    """kubectl prints several objects one after the other."""
    decode, position, line = JSONDecoder(parse_float=_number, parse_constant=str).raw_decode, 0, 0
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        value, position = decode(text, start)
        yield value, {id(value): (line, start - text.rfind("\n", 0, start) - 1)}
        line += text.count("\n", start, position)


def _number(text: str) -> float | int:
    return int(number) if (number := float(text)).is_integer() and abs(number) < 2**63 else number


def with_whole_numbers(data: bytes) -> bytes:
    """kubectl sends 1.0 as 1."""
    return json.encode(json.Decoder(float_hook=_number).decode(data))


def _encoded(value: Any) -> bytes:
    try:
        return json.encode(value)
    except UnicodeError:
        raise _not_text() from None


def _not_text() -> Unreadable:
    return Unreadable("it is not text in UTF-8 or UTF-16", fix="save it as UTF-8, and unpack it if it is compressed")


def is_too_deep(data: bytes) -> bool:
    if data.count(b"{") + data.count(b"[") <= DEEPEST:
        return False
    level, depth = [json.decode(data)], 0
    while level and depth <= DEEPEST:
        holders = [one.values() if type(one) is dict else one for one in level if type(one) in (dict, list)]
        level, depth = [part for holder in holders for part in holder], depth + 1
    return bool(level)
