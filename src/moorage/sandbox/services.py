"""Cluster IPs and node ports. They are allotted as in a real cluster, and nothing listens on them."""

from collections.abc import Callable, Hashable, Iterator
from ipaddress import IPv4Address
from itertools import chain
from typing import TypeVar
from zlib import crc32

from moorage.model.errors import Refusal
from moorage.model.kinds import invalid
from moorage.model.objects import Object, RawObject, clone
from moorage.model.validation.words import bad
from moorage.store import Index, Store

T = TypeVar("T", bound=Hashable)
_ADDRESSES = range(int(IPv4Address("10.96.1.0")), int(IPv4Address("10.96.255.255")))
_ONE_FAMILY: RawObject = {"ipFamilies": ["IPv4"], "ipFamilyPolicy": "SingleStack"}
_PORTS = range(30000, 32768)
_RANGE = f"The range of valid ports is {_PORTS[0]}-{_PORTS[-1]}"
_BY_ALLOTMENT = Index(
    lambda s: [s.spec.get("clusterIP"), *(port.get("nodePort") for port in s.spec.get("ports") or ())]
)


def with_addresses(store: Store, raw: RawObject, old: Object | None) -> RawObject:
    spec, before = _ONE_FAMILY | clone(raw.get("spec") or {}), old.spec if old else {}
    name, kind = raw["metadata"].get("name") or "", spec.get("type") or "ClusterIP"
    if kind == "ExternalName":
        return raw
    fresh: set[Hashable] = set()

    def is_taken(value: Hashable) -> bool:
        return any(old is None or other.key != old.key for other in store.lookup("Service", _BY_ALLOTMENT, value))

    def free(numbers: range, spell: Callable[[int], T]) -> T:
        start = crc32(f"{raw['metadata'].get('namespace')}/{name}".encode()) % len(numbers)
        values: Iterator[T] = map(spell, chain(numbers[start:], numbers[:start]))
        for value in values:
            if value not in fresh and not is_taken(value):
                fresh.add(value)
                return value
        raise Refusal(500, "InternalError", "Internal error occurred: failed to allocate: range is full")

    address = spec.get("clusterIP") or before.get("clusterIP") or free(_ADDRESSES, lambda n: str(IPv4Address(n)))
    if address != (before.get("clusterIP") or address):
        raise invalid("Service", name, [bad("spec.clusterIPs[0]", [address], "may not change once set")])
    if address != "None" and is_taken(address):
        why = f"failed to allocate IP {address}: provided IP is already allocated"
        raise invalid("Service", name, [bad("spec.clusterIPs", [address], why)])
    spec.update(clusterIP=address, clusterIPs=[address])
    kept = {port.get("name"): port.get("nodePort") for port in before.get("ports") or ()}
    for place, port in enumerate(spec.get("ports") or ()):
        if kind == "ClusterIP":
            port.pop("nodePort", None)
            continue
        port["nodePort"] = port.get("nodePort") or kept.get(port.get("name")) or free(_PORTS, int)
        if port["nodePort"] not in _PORTS or is_taken(port["nodePort"]):
            why = "is already allocated" if port["nodePort"] in _PORTS else f"is not in the valid range. {_RANGE}"
            raise invalid(
                "Service", name, [bad(f"spec.ports[{place}].nodePort", port["nodePort"], f"provided port {why}")]
            )
    return raw | {"spec": spec}
