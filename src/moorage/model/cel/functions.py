"""Kubernetes' CEL functions, by signature. A ValueError becomes the expression's error."""

from collections.abc import Callable
from typing import Any

from moorage.model.cel import growth, network, values
from moorage.model.cel.formats import FORMATS


def _succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    def check(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return check


def _extreme(pick: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    def choose(items: list[Any]) -> Any:
        if not items:
            raise ValueError(f"{pick.__name__} called on empty list")
        return pick(items)

    return choose


def _positions(items: list[Any], wanted: Any) -> list[int]:
    return [index for index, item in enumerate(items) if item == wanted] or [-1]


def _offset(text: str, offset: int) -> int:
    if not 0 <= offset <= len(text):
        raise ValueError(f"index out of range: {offset}")
    return offset


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    from moorage.model.cel.runtime import regex_matches

    return regex_matches(text, pattern)[: None if most < 0 else most]


def _validate(name: bytes, text: str) -> list[list[str]]:
    complaints = FORMATS[name.decode()](text)
    return [complaints] if complaints else []


_ELEMENTS = "bool|bytes|double|duration|int|list|map|string|timestamp|uint"
# `result name(parameters)`; a dot before the name makes the first parameter the receiver.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "bytes quantity(string)": values.quantity_value,
    "bool isQuantity(string)": _succeeds(values.quantity_value),
    "int sign(bytes)": lambda one: values.compare(one, values.from_nanos(0)),
    "int .sign(bytes)": lambda one: values.compare(one, values.from_nanos(0)),
    "int .compareTo(bytes bytes)": values.compare,
    "bool .isGreaterThan(bytes bytes)": lambda left, right: values.compare(left, right) > 0,
    "bool .isLessThan(bytes bytes)": lambda left, right: values.compare(left, right) < 0,
    "bool .isInteger(bytes)": values.is_integer,
    "int .asInteger(bytes)": values.as_integer,
    "double .asApproximateFloat(bytes)": lambda one: values.nanos_of(one) / 10**9,
    "bytes .add(bytes bytes|int)": lambda one, more: values.from_nanos(values.nanos_of(one) + values.nanos_of(more)),
    "bytes .sub(bytes bytes|int)": lambda one, less: values.from_nanos(values.nanos_of(one) - values.nanos_of(less)),
    "bytes semver(string)": values.semver_value,
    "bytes semver(string bool)": values.semver_value,
    "bool isSemver(string)": _succeeds(values.semver_value),
    "bool isSemver(string bool)": _succeeds(values.semver_value),
    "int .major(bytes)": lambda version: values.version_numbers(version)[0],
    "int .minor(bytes)": lambda version: values.version_numbers(version)[1],
    "int .patch(bytes)": lambda version: values.version_numbers(version)[2],
    "string .find(string string)": lambda text, pattern: "".join(_find_all(text, pattern, 1)),
    "list .findAll(string string)": _find_all,
    "list .findAll(string string int)": _find_all,
    "bool .isSorted(list)": lambda items: items == sorted(items),
    "dyn .sum(list)": lambda items: sum(items[1:], items[0]) if items else 0,
    "dyn .min(list)": _extreme(min),
    "dyn .max(list)": _extreme(max),
    f"int .firstPosition(list {_ELEMENTS})": lambda items, wanted: _positions(items, wanted)[0],
    f"int .lastPosition(list {_ELEMENTS})": lambda items, wanted: _positions(items, wanted)[-1],
    "int .firstPosition(string string)": str.find,
    "int .lastPosition(string string)": str.rfind,
    "int .firstPosition(string string int)": lambda text, part, at: text.find(part, _offset(text, at)),
    "int .lastPosition(string string int)": lambda text, part, at: text.rfind(part, 0, _offset(text, at) + len(part)),
    "string .boundedReplace(string string string)": growth.replace,
    "string .boundedReplace(string string string int)": growth.replace,
    "int budget.elements(int)": growth.elements,
    "int budget.spend(int)": growth.BUDGET.spend,
    "bool budget.holds()": lambda: growth.BUDGET.left >= 0,
    "bytes url(string)": network.url_value,
    "bool isURL(string)": _succeeds(network.url_value),
    "string .getScheme(bytes)": lambda url: network.url_parts(url).scheme,
    "string .getHost(bytes)": network.url_host,
    "string .getHostname(bytes)": network.url_hostname,
    "string .getPort(bytes)": network.url_port,
    "string .getEscapedPath(bytes)": network.url_path,
    "map .getQuery(bytes)": network.url_query,
    "bytes ip(string)": lambda text: str(network.address(text)).encode(),
    "bool isIP(string)": _succeeds(network.address),
    "bool ip.isCanonical(string)": lambda text: str(network.address(text)) == text,
    "int .family(bytes)": lambda ip: network.address(ip).version,
    "bool .isUnspecified(bytes)": lambda ip: network.address(ip).is_unspecified,
    "bool .isLoopback(bytes)": lambda ip: network.address(ip).is_loopback,
    "bool .isLinkLocalUnicast(bytes)": lambda ip: network.address(ip).is_link_local,
    "bool .isLinkLocalMulticast(bytes)": network.is_link_local_multicast,
    "bool .isGlobalUnicast(bytes)": network.is_global_unicast,
    "bytes cidr(string)": lambda text: str(network.prefix(text)).encode(),
    "bool isCIDR(string)": _succeeds(network.prefix),
    "bool .containsIP(bytes bytes|string)": lambda cidr, ip: network.address(ip) in network.prefix(cidr).network,
    "bool .containsCIDR(bytes bytes|string)": network.contains_prefix,
    "bytes .ip(bytes)": lambda cidr: str(network.prefix(cidr).ip).encode(),
    "int .prefixLength(bytes)": lambda cidr: network.prefix(cidr).network.prefixlen,
    "bytes .masked(bytes)": lambda cidr: str(network.prefix(cidr).network).encode(),
    **{f"bytes format.{name}()": name.encode for name in FORMATS},
    "list format.named(string)": lambda name: [name.encode()] if name in FORMATS else [],
    "list .validate(bytes string)": _validate,
    "string jsonpatch.escapeKey(string)": lambda key: key.replace("~", "~0").replace("/", "~1"),
}
# Declared only so that an expression which is decided before it needs the authorizer still compiles.
FUNCTIONS |= {
    f"dyn .{name}(map string)": dict
    for name in (
        "path",
        "group",
        "resource",
        "subresource",
        "namespace",
        "name",
        "check",
        "fieldSelector",
        "labelSelector",
    )
}
FUNCTIONS |= {f"dyn .{name}(map)": dict for name in ("allowed", "reason", "errored", "error")}
FUNCTIONS["dyn .serviceAccount(map string string)"] = dict
