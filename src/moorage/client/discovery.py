"""What a server serves, and which version and gates it runs."""

import asyncio
import re
from collections.abc import Iterable
from urllib.parse import quote

from msgspec import Struct, json

from moorage.client.transport import Client
from moorage.model.errors import Refusal
from moorage.model.kinds import describe, qualified
from moorage.model.versions import UNMODELLED_GATES, VERSIONS, Features, minor_version

_GATE = re.compile(rb'^kubernetes_feature_enabled\{name="(\w+)"[^}]*\} (\d)', re.MULTILINE)


class Resource(Struct, frozen=True):
    kind: str  # bare
    api_version: str
    plural: str

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")

    def rule(self, *verbs: str) -> str:
        """The rule of a role that grants these verbs."""
        group = self.api_version.rpartition("/")[0]
        return f"{{apiGroups: ['{group}'], resources: [{self.plural}], verbs: [{', '.join(verbs)}]}}"


class Catalogue(Struct):
    served: dict[str, Resource]  # by qualified kind
    failed: dict[str, str]  # kinds whose group is there but did not answer, with the reason


async def discover(client: Client, kinds: Iterable[str]) -> Catalogue:
    """Each of these kinds that is served, in the most preferred version that has it."""
    wanted = list(kinds)
    groups = {describe(kind).group for kind in wanted}
    listed = json.decode(await client.call("GET", "/apis"))["groups"] or ()
    versions = ["v1"] + [v["groupVersion"] for group in listed if group["name"] in groups for v in group["versions"]]
    found = Catalogue({}, {})
    replies = await asyncio.gather(
        *(client.call("GET", _root(version)) for version in versions), return_exceptions=True
    )
    for version, reply in zip(versions, replies, strict=True):
        if isinstance(reply, Refusal):
            group = version.rpartition("/")[0]
            found.failed |= {kind: reply.message for kind in wanted if describe(kind).group == group}
        elif isinstance(reply, BaseException):
            raise reply
        else:
            for entry in json.decode(reply)["resources"] or ():
                if "/" not in entry["name"] and (kind := qualified(version, entry["kind"])) in wanted:
                    found.served.setdefault(kind, Resource(entry["kind"], version, entry["name"]))
    found.failed = {kind: reason for kind, reason in found.failed.items() if kind not in found.served}
    return found


async def server_version(client: Client) -> str:
    """Such as `v1.34.3-eks-1`. A server that emulates an older release behaves as that one."""
    info = json.decode(await client.call("GET", "/version"), type=dict)
    version: str = info["gitVersion"]
    emulated = minor_version(f"{info.get('emulationMajor')}.{info.get('emulationMinor')}")
    return f"v{emulated}" if emulated not in (None, minor_version(version)) else version


async def server_gates(client: Client, version: str) -> dict[str, bool] | None:
    """The gates that bear on placement and are not at their default, or None if the server does not tell."""
    try:
        found = _GATE.findall(await client.call("GET", "/metrics", accept="text/plain"))
    except Refusal:
        return None
    if not found or minor_version(version) not in VERSIONS:
        return None
    usual = Features(version)
    gates = {name.decode(): value == b"1" for name, value in found}
    return {g: on for g, on in gates.items() if (on != usual[g] if usual.knows(g) else on and g in UNMODELLED_GATES)}


def _root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"
