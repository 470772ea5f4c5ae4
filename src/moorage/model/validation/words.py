"""The API server's forms of complaint, and its rules for names, labels and selectors."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import json

from moorage.model.errors import FieldError
from moorage.model.objects import RawObject

Errors: TypeAlias = Iterator[FieldError]

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "must start and end with an alphanumeric character"
_is_label, _is_subdomain, _is_word = (
    re.compile(form.replace("(", "(?:")).fullmatch for form in (_LABEL, _SUBDOMAIN, _WORD)
)
_LABEL_RULE = (
    f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and {_ENDS} "
    f"(e.g. 'my-name',  or '123-abc', regex used for validation is '{_LABEL}')"
)
_SUBDOMAIN_RULE = (
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and {_ENDS} "
    f"(e.g. 'example.com', regex used for validation is '{_SUBDOMAIN}')"
)
_KEY_RULE = (
    f"name part must consist of alphanumeric characters, '-', '_' or '.', and {_ENDS} "
    f"(e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is '{_WORD}')"
)
_VALUE_RULE = (
    f"a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and {_ENDS} "
    f"(e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is '({_WORD})?')"
)
_FREELY_NAMED = frozenset(
    ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Event", "APIService", "CertificateSigningRequest")
)
_NAME_FIX = "use lower-case letters, digits and dashes"


def _shown(value: Any) -> str:
    return json.encode(value).decode()


def bad(path: str, value: Any, why: str, fix: str = "correct the value") -> FieldError:
    return FieldError(path, f"Invalid value: {_shown(value)}: {why}", fix)


def required(path: str, why: str = "", fix: str = "set it") -> FieldError:
    return FieldError(path, f"Required value: {why}" if why else "Required value", fix, "FieldValueRequired")


def barred(path: str, why: str, fix: str = "remove it") -> FieldError:
    return FieldError(path, f"Forbidden: {why}", fix, "FieldValueForbidden")


def duplicate(path: str, value: Any) -> FieldError:
    return FieldError(path, f"Duplicate value: {_shown(value)}", "keep one of the two", "FieldValueDuplicate")


def one_of(path: str, value: Any, allowed: Collection[str]) -> Errors:
    if value not in allowed:
        message = f"Unsupported value: {_shown(value)}: supported values: {', '.join(map(_shown, allowed))}"
        yield FieldError(path, message, f"write {' or '.join(allowed)}", "FieldValueNotSupported")


def not_negative(path: str, value: int | None) -> Errors:
    if value is not None and value < 0:
        yield bad(path, value, "must be greater than or equal to 0", "write 0 or more")


def check_name(kind: str, name: str) -> list[FieldError]:
    if not name:
        return [required("metadata.name", "name or generateName is required", "give it a name")]
    if kind in ("Namespace", "Service"):
        return list(dns_label("metadata.name", name))
    if kind in _FREELY_NAMED:
        return [bad("metadata.name", name, f"may not contain '{sign}'") for sign in "/%" if sign in name]
    if len(name) > 253:
        return [bad("metadata.name", name, "must be no more than 253 characters", "shorten it")]
    return [] if _is_subdomain(name) else [bad("metadata.name", name, _SUBDOMAIN_RULE, _NAME_FIX)]


def dns_label(path: str, name: str) -> Errors:
    if len(name) > 63:
        yield bad(path, name, "must be no more than 63 characters", "shorten it")
    elif not _is_label(name):
        yield bad(path, name, "must not contain dots" if _is_subdomain(name) else _LABEL_RULE, _NAME_FIX)


@lru_cache(maxsize=4096)
def key_fault(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if slash and not (len(prefix) <= 253 and _is_subdomain(prefix)):
        return f"prefix part {_SUBDOMAIN_RULE}"
    if not 0 < len(name) <= 63:
        return "name part must be no more than 63 bytes" if name else "name part must be non-empty"
    return "" if _is_word(name) else _KEY_RULE


def check_key(path: str, key: str) -> Errors:
    if fault := key_fault(key):
        yield bad(path, key, fault, "write it as name or example.com/name")


def _is_value(value: str) -> bool:
    return not value or (len(value) <= 63 and bool(_is_word(value)))


def check_value(path: str, value: str) -> Errors:
    if len(value) > 63:
        yield bad(path, value, "must be no more than 63 bytes", "shorten it")
    elif not _is_value(value):
        yield bad(path, value, _VALUE_RULE, "use letters, digits, -, _ and .")


def check_labels(labels: Mapping[str, str], path: str) -> Errors:
    for key, value in labels.items():
        if key_fault(key) or not _is_value(value):
            yield from check_key(path, key)
            yield from check_value(path, value or "")


def check_requirement(raw: RawObject, path: str, of_nodes: bool) -> Errors:
    operator, values = raw.get("operator"), raw.get("values") or ()
    if operator in ("In", "NotIn"):
        if not values:
            yield required(f"{path}.values", "must be specified when `operator` is 'In' or 'NotIn'", "list the values")
    elif operator in ("Exists", "DoesNotExist"):
        if values:
            yield barred(f"{path}.values", "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
    elif of_nodes and operator in ("Gt", "Lt"):
        if len(values) != 1:
            yield required(f"{path}.values", "must be specified single value when `operator` is 'Lt' or 'Gt'")
    else:
        fix = f"write In, NotIn, Exists{', Gt, Lt' * of_nodes} or DoesNotExist"
        yield bad(f"{path}.operator", operator or "", "not a valid selector operator", fix)
    yield from check_key(f"{path}.key", raw.get("key") or "")


def check_selector(raw: RawObject | None, path: str) -> Errors:
    if raw:
        yield from check_labels(raw.get("matchLabels") or {}, f"{path}.matchLabels")
        for index, requirement in enumerate(raw.get("matchExpressions") or ()):
            yield from check_requirement(requirement, f"{path}.matchExpressions[{index}]", False)
