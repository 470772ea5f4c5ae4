"""A custom resource's additionalPrinterColumns, with as much JSONPath as they use."""

import re
from typing import Any

from msgspec import json

from moorage.model.dotted import dig
from moorage.model.objects import RawObject
from moorage.sandbox.tables.cells import AGE, NAME, Column, since

_STEP = re.compile(
    r"""\.(?P<name>(?:\\.|[^.\[\\])+) | \[(?:(?P<index>-?\d+) | (?P<all>\*|:) | ['"](?P<quoted>[^'"]*)['"]
    | \?\(\s*@\.(?P<field>[\w.-]+)\s*(?P<sign>[=!]=)\s*['"]?(?P<value>[^'")]*)['"]?\s*\))\]""",
    re.VERBOSE,
)
_TYPES: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool}


def custom_columns(version: RawObject) -> list[Column]:
    declared = version.get("additionalPrinterColumns")
    return [NAME, *map(_column, declared)] if declared else [NAME, AGE]


def _column(declared: RawObject) -> Column:
    kind, steps = declared.get("type") or "string", list(_STEP.finditer(declared.get("jsonPath") or ""))

    def cell(raw: RawObject, now: float) -> Any:
        values: list[Any] = [raw]
        for step in steps:
            values = [found for value in values for found in _follow(value, step) if found is not None]
        if not values:
            return None
        if kind == "date":
            try:
                return since(values[0], now)
            except (TypeError, ValueError):
                return "<invalid>"
        if kind == "string":
            return _text(values[0])
        return values[0] if isinstance(values[0], _TYPES.get(kind, ())) else None

    return Column(declared.get("name") or "", cell, kind, declared.get("priority") or 0)


def _follow(value: Any, step: re.Match[str]) -> list[Any]:
    if isinstance(value, dict):
        return [value.get((step["name"] or step["quoted"] or "").replace("\\", ""))]
    if not isinstance(value, list):
        return []
    if step["index"]:
        return value[int(step["index"]) :][:1]
    if step["field"]:
        return [item for item in value if (_text(dig(item, step["field"])) == step["value"]) == (step["sign"] == "==")]
    return value if step["all"] else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.encode(value, order="sorted").decode()
