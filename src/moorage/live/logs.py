"""Structured logs: one JSON object on each line of standard error."""

import logging
from datetime import UTC, datetime

from msgspec import json

_logger = logging.getLogger("moorage")


class _Log:
    def debug(self, message: str, **fields: object) -> None:
        _logger.debug(message, extra={"fields": fields})

    def info(self, message: str, **fields: object) -> None:
        _logger.info(message, extra={"fields": fields})

    def warning(self, message: str, **fields: object) -> None:
        _logger.warning(message, extra={"fields": fields})

    def error(self, message: str, **fields: object) -> None:
        _logger.error(message, extra={"fields": fields})

    def exception(self, message: str, **fields: object) -> None:
        _logger.exception(message, extra={"fields": fields})


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        line = {"ts": time, "level": record.levelname.lower(), "msg": record.getMessage()}
        line |= getattr(record, "fields", {})
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info)
        return json.encode(line, enc_hook=str).decode()


def start_logging(verbose: bool) -> None:
    """Plugins and libraries that use `logging` get the same form."""
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.DEBUG if verbose else logging.INFO)


log = _Log()
