"""URLs, IP addresses and CIDRs. Each travels as the bytes of its canonical text, so `string()` and `==` just work."""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface
from urllib.parse import SplitResult, parse_qs, quote, urlsplit


def url_value(text: str) -> bytes:
    parts = urlsplit(text)
    spoilt = re.search(r"[\0-\x1f\x7f]", text) or re.search(r"%(?![0-9a-fA-F]{2})", parts.path) or " " in parts.netloc
    if spoilt or not (parts.scheme or text.startswith("/")) or not re.fullmatch(r"\d*", _port(parts)):
        raise ValueError(f'URL parse error during conversion from string: parse "{text}": invalid URI for request')
    return text.encode()


def url_parts(url: bytes) -> SplitResult:
    return urlsplit(url.decode())


def url_host(url: bytes) -> str:
    return url_parts(url).netloc.rpartition("@")[2]


def _port(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2].rpartition("]")[2].partition(":")[2]


def url_port(url: bytes) -> str:
    return _port(url_parts(url))


def url_hostname(url: bytes) -> str:
    return url_host(url).removesuffix(f":{url_port(url)}").strip("[]")


def url_path(url: bytes) -> str:
    return quote(url_parts(url).path, safe="/%$&+,:;=@!'()*[]")


def url_query(url: bytes) -> dict[str, list[str]]:
    return parse_qs(url_parts(url).query, keep_blank_values=True)


def address(value: bytes | str) -> IPv4Address | IPv6Address:
    text = value if isinstance(value, str) else value.decode()
    found = ip_address(text)
    if isinstance(found, IPv6Address) and found.scope_id:
        raise ValueError(f'IP address "{text}" with zone value is not allowed')
    if isinstance(found, IPv6Address) and found.ipv4_mapped:
        raise ValueError(f'IPv4-mapped IPv6 address "{text}" is not allowed')
    return found


def prefix(value: bytes | str) -> IPv4Interface | IPv6Interface:
    text = value if isinstance(value, str) else value.decode()
    host, _, length = text.partition("/")
    if not re.fullmatch(r"0|[1-9][0-9]*", length):
        raise ValueError(f'network address parse error during conversion from string: "{text}" has no prefix length')
    return ip_interface(f"{address(host)}/{length}")


def contains_prefix(outer: bytes, inner: bytes | str) -> bool:
    wide, narrow = prefix(outer).network, prefix(inner).network
    return narrow.network_address in wide and wide.prefixlen <= narrow.prefixlen


def is_link_local_multicast(value: bytes) -> bool:
    packed = address(value).packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else packed[0] == 0xFF and packed[1] & 0xF == 2


def is_global_unicast(value: bytes) -> bool:
    found = address(value)
    special = found.is_unspecified or found.is_loopback or found.is_multicast or found.is_link_local
    return not special and str(found) != "255.255.255.255"
