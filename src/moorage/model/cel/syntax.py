"""Read an expression's text: which fields it can see, and how to say it to a runtime that is not Kubernetes' own."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate
from typing import TypeAlias

Path: TypeAlias = tuple[str, ...]  # a variable, then the fields below it
EACH = "\\each"  # in a path, every element of a list; `_step` finds no field with such a name

_TOKEN = re.compile(
    r"""//[^\n]*"""
    r"""|(?:[bB]?[rR]|[rR][bB])(?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')"""
    r"""|[bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|`[^`]*`|\d+\.\d\w*(?:(?<=[eE])[+-]\d+)?|\w+|&&|\|\||[=!<>]=|\S",
    re.DOTALL,
)
_PLAIN_STRING = re.compile(r""""[^"\\]*"|'[^'\\]*'""")
_CONSTRUCTED = ("Object", "JSONPatch")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# The runtime lets no overload be added to its own functions, and none of ours return an optional.
_RENAMED = {"indexOf": "firstPosition", "lastIndexOf": "lastPosition", "replace": "boundedReplace"}
_OPTIONAL_FROM_LIST = ("validate", "named")
_SEAM = r"'\uFDD0\uFDD1'"  # Unicode keeps these out of text, for such uses


def tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("//")]


def _roots(words: list[str], names: Collection[str]) -> Iterator[int]:
    """Where these variables stand, as opposed to fields of the same name."""
    for index, word in enumerate(words):
        if word in names and words[max(index - 1, 0) : index] != ["."] and words[index - 2 : index] != [".", "?"]:
            yield index


def _step(words: list[str], index: int) -> tuple[str, int] | None:
    """The field that `.name`, `.?name` or `["name"]` selects at `index`, and where that ends."""
    opener, *rest = words[index : index + 4] + [""] * 4
    optional = rest[0] == "?"
    name, after = rest[optional], rest[optional + 1]
    if opener == "." and name.isidentifier() and after != "(":
        return name, index + 2 + optional
    if opener == "[" and after == "]" and _PLAIN_STRING.fullmatch(name):
        return name[1:-1], index + 3 + optional
    return None


def paths_read(words: list[str], variables: Collection[str], depth: int = 3) -> frozenset[Path]:
    """The expression sees nothing but what lies at or below these paths. Loops are followed `depth` deep."""
    paths = set()
    for index in _roots(words, variables):
        path, end = [words[index]], index + 1
        while step := _step(words, end):
            path.append(step[0])
            end = step[1]
        loop = _loop(words, end) if depth else None
        of_elements = paths_read(loop[1], (loop[0],), depth - 1) if loop else ()
        paths.update([(*path, EACH, *inner[1:]) for inner in of_elements] or [tuple(path)])
    return frozenset(paths)


def _loop(words: list[str], index: int) -> tuple[str, list[str]] | None:
    """The variable and the body of a loop such as `.all(c, body)` at `index`, if only the body sees the elements."""
    match words[index : index + 7]:
        case [".", "all" | "exists" | "exists_one" | "map", "(", element, ",", _, second] if second != ",":
            open_brackets = accumulate((word == "(") - (word == ")") for word in words[index + 2 :])
            length = next((count for count, still in enumerate(open_brackets) if not still), 0)
            return element, words[index + 5 : index + 2 + length]
    return None


def substituted(text: str, variable: str, fields: Mapping[str, str]) -> str:
    """With other text in place of each `variable.field`."""
    words = tokens(text)
    for index in reversed(list(_roots(words, (variable,)))):
        if (step := _step(words, index + 1)) and step[0] in fields:
            words[index : step[1]] = [fields[step[0]]]
    return " ".join(words)


def translated(words: list[str], nulls: Collection[str]) -> str:
    """The same expression for our runtime. `nulls` are the variables that are null."""
    words = list(words)
    for index in _roots(words, nulls):
        if words[index + 1 : index + 2] in (["."], ["["]):
            words[index] = "dyn({})"  # to Kubernetes, null has no fields; to this runtime, asking is an error
    out: list[str] = []
    open_brackets: list[tuple[str, bool]] = []  # what closes each, and whether it is a constructor's
    for index, word in enumerate(words):
        following = words[index + 1 : index + 2]
        if word == "{" and (start := _constructor_start(out)) is not None:
            # The types of constructors cannot be declared, so each becomes a map.
            out[start:] = ["dyn({"]
            open_brackets.append(("})", True))
        elif word == "(" and out[-3:] == ["lists", ".", "range"]:
            open_brackets.append(("))", False))
            out.append("(budget.elements(")
        elif word == "(" and out[-2:] == [".", "join"] and following != [")"]:
            open_brackets.append((")", False))
            out.append(f"({_SEAM}).boundedReplace({_SEAM},")
        elif word in _CLOSERS:
            from_list = word == "(" and out[-2:-1] == ["."] and out[-1] in _OPTIONAL_FROM_LIST
            open_brackets.append((")[?0]" if from_list else _CLOSERS[word], False))
            out.append(word)
        elif open_brackets and word == open_brackets[-1][0][0]:
            out.append(open_brackets.pop()[0])
        elif open_brackets and open_brackets[-1][1] and following == [":"] and _starts_entry(out):
            out.append(f'"{word.strip("`")}"')
        else:
            out.append(_RENAMED.get(word, word) if following == ["("] else word)
    return " ".join(out)


def _constructor_start(out: list[str]) -> int | None:
    start = len(out) - 1
    while start >= 2 and out[start - 1] == ".":
        start -= 2
    return start if out and out[start] in _CONSTRUCTED else None


def _starts_entry(out: list[str]) -> bool:
    return (out[-2] if out[-1] == "?" else out[-1]) in ("dyn({", ",")
