"""Times are seconds since 1970, as floats. Objects spell them in RFC 3339, to the second."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_LAST = 253_402_300_799  # RFC 3339 ends with the year 9999
_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)")


@lru_cache(maxsize=4096)
def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(int(min(moment, _LAST)), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def duration(text: str) -> float:
    """Seconds of a Go duration such as `1h30m`. Raises ValueError for anything else."""
    if text != "0" and (not text or _PART.sub("", text)):
        raise ValueError(f'"{text}" is not a duration such as 90s, 5m or 1h30m')
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
