"""What a trip through the API server's types does to JSON.

Nulls and empty values vanish, structs that are always written appear, quantities take their canonical form, and each
nested type gets its defaults. The result shares nothing with the argument but values that the schema doesn't describe.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeAlias

from moorage.model.defaults.parts import CONSTANTS, RULES
from moorage.model.objects import RawObject
from moorage.model.quantity import Quantity, RawQuantity, quantity
from moorage.model.schema import Field, type_named

_Convert: TypeAlias = Callable[[Any], Any]
ZEROS = {"string": "", "boolean": False, "int32": 0, "int64": 0, "int-or-string": 0, "quantity": "0"}


@cache
def stored_form(type_name: str, untouched: str = "") -> Callable[[RawObject], RawObject]:
    fields = {name: field for name, field in type_named(type_name).fields.items() if name != untouched}
    short_name = type_name.rpartition(".")[2]
    written = {name: field for name, field in fields.items() if field.zero == "written" and not field.layers}
    constants = {name: ZEROS[field.type] for name, field in written.items() if field.type in ZEROS}
    constants |= {name: value for name, value in CONSTANTS.get(short_name, {}).items() if name in fields}
    structs = [name for name, field in written.items() if "." in field.type]
    # A default also replaces the zero of a field that is not a pointer.
    omitted = {name for name, field in fields.items() if field.zero == "omitted" or (field.zero and name in constants)}
    plain = {name for name, field in fields.items() if not field.layers and _is_plain(field)}
    rule = RULES.get(short_name)
    converters: dict[str, _Convert] = {}

    def converter(name: str) -> _Convert:
        rounds = type_name.startswith(("core.", "node."))
        found = converters[name] = _converter(fields[name], fields[name].layers, rounds)
        return found

    def convert(given: RawObject) -> RawObject:
        stored = constants.copy()
        if type(given) is not dict:
            return convert({}) if given is None else given
        for name, value in given.items():
            if not value and (value is None or name in omitted):
                continue
            if name in plain or name not in fields:
                stored[name] = value
            else:
                stored[name] = (converters.get(name) or converter(name))(value)
        for name in structs:
            if name not in stored:
                stored[name] = (converters.get(name) or converter(name))({})
        if rule is not None:
            rule(stored)
        return stored

    return convert


def _is_plain(field: Field) -> bool:
    return "." not in field.type and field.type != "quantity"


def _converter(field: Field, layers: tuple[str, ...], rounds: bool) -> _Convert:
    if not layers:
        if field.type == "quantity":
            return _to_thousandths if rounds and field.layers else _canonical
        zero = ZEROS.get(field.type)
        return stored_form(field.type) if "." in field.type else lambda value: zero if value is None else value
    inner = _converter(field, layers[1:], rounds)
    if layers[0] == "list":
        return lambda items: list(map(inner, items)) if type(items) is list else items
    return lambda entries: {key: inner(value) for key, value in entries.items()} if type(entries) is dict else entries


def _canonical(raw: RawQuantity | None) -> str:
    return str(quantity(raw or 0))


@lru_cache(maxsize=16384, typed=True)
def _to_thousandths(raw: RawQuantity | None) -> str:
    exact = quantity(raw or 0)
    return str(Quantity(exact.milli * 10**6, exact.style) if exact.nanos % 10**6 else exact)
