"""Requests and replies as plain data, so that every route works without a port."""

import re
from collections.abc import Generator, Mapping
from typing import Any

from msgspec import Struct, json

from moorage.model.errors import Refusal
from moorage.model.objects import RawObject

JSON = "application/json"
LARGEST_BODY = 3 * 1024 * 1024  # as kube-apiserver


class Request(Struct):
    method: str
    path: str
    query: Mapping[str, str] = {}
    body: bytes = b""
    content_type: str = ""
    accept: str = ""
    agent: str = ""

    @property
    def form(self) -> str:
        """What the client would rather have than whole objects: Table, PartialObjectMetadata or its List."""
        wish = re.search(r";as=(Table|PartialObjectMetadata\w*)", self.accept)
        return wish[1] if wish else ""

    def flag(self, name: str) -> bool:
        return self.query.get(name, "0").lower() not in ("0", "false")

    def number(self, name: str) -> int | None:
        text = self.query.get(name)
        if text and not (text.removeprefix("-").isdecimal() and len(text) < 20):
            raise bad_request(f'{name}: "{text}" is not an integer')
        return int(text) if text else None


class Stream(Struct):
    """A reply that goes on. An empty chunk means that there is nothing more until the cluster changes."""

    chunks: Generator[bytes, None, None]
    seconds: float | None = None


class Reply(Struct):
    body: bytes | Stream
    code: int = 200
    content_type: str = JSON
    warnings: tuple[str, ...] = ()


def reply(value: Any, code: int = 200) -> Reply:
    return Reply(json.encode(value), code)


def bad_request(message: str) -> Refusal:
    return Refusal(400, "BadRequest", message)


def too_large() -> Refusal:
    return Refusal(413, "RequestEntityTooLarge", f"Request entity too large: limit is {LARGEST_BODY}")


def unsupported(what: str, why: str) -> Refusal:
    return bad_request(f"the moorage sandbox does not support {what}: {why}")


def no_such_path() -> Refusal:
    return Refusal(404, "NotFound", "the server could not find the requested resource")


def wrong_method() -> Refusal:
    return Refusal(405, "MethodNotAllowed", "the server does not allow this method on the requested resource")


def status(outcome: str, **fields: Any) -> RawObject:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": outcome, **fields}


def failure(refusal: Refusal, details: RawObject | None = None) -> RawObject:
    causes = [{"reason": cause.reason, "message": cause.message, "field": cause.path} for cause in refusal.causes]
    details = (details or {}) | ({"causes": causes} if causes else {})
    return status("Failure", message=refusal.message, reason=refusal.reason, details=details, code=refusal.code)
