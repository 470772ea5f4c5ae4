"""The named string formats of `format.NAME().validate(text)`. Each gives its complaints about a text."""

import re
from collections.abc import Callable
from datetime import date

from moorage.model.cel.network import url_value


def _matching(pattern: str, complaint: str) -> Callable[[str], list[str]]:
    return lambda text: [] if re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE) else [complaint]


def _dated(pattern: str, complaint: str) -> Callable[[str], list[str]]:
    def check(text: str) -> list[str]:
        try:
            date.fromisoformat(text[:10])
        except ValueError:
            return [complaint]
        return _matching(r"\d{4}-\d\d-\d\d" + pattern, complaint)(text)

    return check


def _uri(text: str) -> list[str]:
    try:
        url_value(text)
    except ValueError:
        return [f'parse "{text}": invalid URI for request']
    return []


FORMATS: dict[str, Callable[[str], list[str]]] = {
    "uri": _uri,
    "uuid": _matching(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", "does not match the UUID format"),
    "byte": _matching(r"([a-z\d+/]{4})*([a-z\d+/]{2}==|[a-z\d+/]{3}=|[a-z\d+/]{4})", "invalid base64"),
    "date": _dated("", "invalid date"),
    "datetime": _dated(r"T([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]\d\d:\d\d)", "invalid datetime"),
}
