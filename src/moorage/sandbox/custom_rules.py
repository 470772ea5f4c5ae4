"""A CRD's x-kubernetes-validations: CEL rules on `self`, and on `oldSelf` where an update has one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import json

from moorage.model.cel import CannotEvaluate, CelError, compile_cel
from moorage.model.errors import FieldError
from moorage.model.objects import RawObject
from moorage.sandbox.call import Call
from moorage.sandbox.custom_schema import schema_of

_VARIABLES = ("self", "oldSelf")


def broken_rules(value: Any, old: Any, schema: RawObject, call: Call, path: str = "") -> Iterator[FieldError]:
    if value is None:
        return
    for rule in schema.get("x-kubernetes-validations") or ():
        text = rule.get("rule") or "true"
        if "oldSelf" in text and old is None and not rule.get("optionalOldSelf"):
            continue
        if "oldSelf" not in text and old == value:  # an update need not mend what it leaves as it was
            continue
        data = {"self": value, "oldSelf": old}
        try:
            holds = compile_cel(text, _VARIABLES).evaluate(data)
        except (CelError, CannotEvaluate) as error:  # we lack the schema's types, so the fault may well be ours
            call.warnings.append(f"moorage cannot tell: {path or 'the object'}: {text}: {error}")
            continue
        if holds is False:
            shown = "" if isinstance(value, dict | list) else f"{json.encode(value).decode()}: "
            if not call.engine.world.features["custom_rules_show_values"]:
                shown = f'"{schema.get("type", "")}": '
            yield FieldError(path + (rule.get("fieldPath") or ""), f"Invalid value: {shown}{_message(rule, data)}")
    if isinstance(value, dict):
        for name, part in value.items():
            if inner := schema_of(name, schema):
                before = old.get(name) if isinstance(old, dict) else None
                yield from broken_rules(part, before, inner, call, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list) and isinstance(items := schema.get("items"), dict):
        keys = schema.get("x-kubernetes-list-map-keys") or []
        earlier = {_identity(item, keys): item for item in old} if keys and isinstance(old, list) else {}
        for place, item in enumerate(value):
            yield from broken_rules(item, earlier.get(_identity(item, keys)), items, call, f"{path}[{place}]")


def _identity(item: Any, keys: list[str]) -> bytes:
    return json.encode([item.get(key) for key in keys] if isinstance(item, dict) else None)


def _message(rule: RawObject, data: RawObject) -> str:
    if expression := rule.get("messageExpression"):
        with suppress(CelError, CannotEvaluate):
            return str(compile_cel(expression, _VARIABLES).evaluate(data))
    return rule.get("message") or f"failed rule: {rule['rule']}"
