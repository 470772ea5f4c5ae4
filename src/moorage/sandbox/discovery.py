"""What is served, in the plain form and in the aggregated one."""

from moorage.model.objects import RawObject
from moorage.model.versions import PATCH_LEVELS, Features
from moorage.sandbox.catalog import Resource, Resources
from moorage.sandbox.wire import JSON, Reply, no_such_path, reply

_AGGREGATED = "g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_EDITABLE = ("get", "patch", "update")
_VERBS = {
    "attach": ("create", "get"),
    "binding": ("create",),
    "eviction": ("create",),
    "exec": ("create", "get"),
    "finalize": ("update",),
    "log": ("get",),
    "portforward": ("create", "get"),
    "proxy": ("create", "delete", "get", "patch", "update"),
    "token": ("create",),
}
# The subresources that are of another kind than their parent: group, version, kind.
OTHER_KINDS = {
    "binding": ("", "v1", "Binding"),
    "eviction": ("policy", "v1", "Eviction"),
    "scale": ("autoscaling", "v1", "Scale"),
    "token": ("authentication.k8s.io", "v1", "TokenRequest"),
}


def version(features: Features) -> RawObject:
    major, minor = features.version.split(".")
    unknown = dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion"), "")
    release = {"major": major, "minor": minor, "gitVersion": f"v{PATCH_LEVELS[features.version]}"}
    return release | unknown | {"compiler": "moorage", "platform": "linux/amd64"}


def subresource_verbs(name: str) -> tuple[str, ...]:
    return _VERBS.get(name, _EDITABLE)


def discover(resources: Resources, parts: list[str], accept: str) -> Reply:
    """Answer /api, /apis, /apis/GROUP, or the list of one version."""
    core, rest = parts[0] == "api", "/".join(parts[1:])
    groups: dict[str, list[str]] = {}
    for api_version in resources:
        if core == ("/" not in api_version):
            groups.setdefault(api_version.rpartition("/")[0], []).append(api_version)
    if not rest and _AGGREGATED in accept:
        items = [
            {"metadata": {"name": group}, "versions": [_aggregated(v, resources[v]) for v in versions]}
            for group, versions in groups.items()
        ]
        answer = reply({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "items": items})
        answer.content_type = f"{JSON};{_AGGREGATED}"
        return answer
    if not rest and core:
        return reply({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})
    if not rest:
        return reply({"kind": "APIGroupList", "apiVersion": "v1", "groups": [_group(*g) for g in groups.items()]})
    if rest in groups:
        return reply({"kind": "APIGroup", "apiVersion": "v1"} | _group(rest, groups[rest]))
    if rest not in groups.get(rest.rpartition("/")[0], ()):
        raise no_such_path()
    listed = [entry for resource in resources[rest].values() for entry in _plain(resource)]
    return reply({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": rest, "resources": listed})


def _group(name: str, api_versions: list[str]) -> RawObject:
    versions = [{"groupVersion": v, "version": v.rpartition("/")[2]} for v in api_versions]
    return {"name": name, "versions": versions, "preferredVersion": versions[0]}


def _names(resource: Resource) -> RawObject:
    return {"verbs": resource.verbs, "shortNames": resource.short_names, "categories": resource.categories}


def _plain(resource: Resource) -> list[RawObject]:
    common = {"singularName": "", "namespaced": resource.namespaced, "kind": resource.name}
    entries = [common | _names(resource) | {"name": resource.plural, "singularName": _singular(resource)}]
    for name in resource.subresources:
        other = dict(zip(("group", "version", "kind"), OTHER_KINDS.get(name, ()), strict=False))
        entries.append(common | other | {"name": f"{resource.plural}/{name}", "verbs": subresource_verbs(name)})
    return entries


def _aggregated(api_version: str, resources: dict[str, Resource]) -> RawObject:
    def kind(resource: Resource, subresource: str = "") -> RawObject:
        named = OTHER_KINDS.get(subresource, ("", "", resource.name))
        return {"responseKind": dict(zip(("group", "version", "kind"), named, strict=True))}

    entries = [
        {"resource": r.plural, "scope": "Namespaced" if r.namespaced else "Cluster", "singularResource": _singular(r)}
        | kind(r)
        | _names(r)
        | {"subresources": [{"subresource": s, "verbs": subresource_verbs(s)} | kind(r, s) for s in r.subresources]}
        for r in resources.values()
    ]
    return {"version": api_version.rpartition("/")[2], "resources": entries, "freshness": "Current"}


def _singular(resource: Resource) -> str:
    return resource.singular or ("" if resource.kind.endswith("Metrics") else resource.name.lower())
