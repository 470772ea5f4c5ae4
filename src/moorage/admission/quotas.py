"""ResourceQuota: refuse what would take a namespace beyond one of its quotas."""

from moorage.model.demand import all_containers, pod_level, stated
from moorage.model.kinds import forbidden
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.model.quota import ZERO, Quantities, quota_of, usage_of
from moorage.store import World
from moorage.store.usage import sources_of, used

# Where a quota has one of these, every container must state it.
_MANDATORY = {
    f"{prefix}{resource}": (field, resource)
    for resource in ("cpu", "memory")
    for prefix, field in (("", "requests"), ("requests.", "requests"), ("limits.", "limits"))
}


def check_quotas(world: World, obj: Object, old: Object | None, subresource: str = "") -> None:
    quotas = world.store.in_namespace("ResourceQuota", obj.namespace)
    if not quotas or obj.kind == "Event":
        return
    usage, before = usage_of(obj), old and usage_of(old)
    if before and obj.kind == "Pod" and subresource != "resize" and before.traits == usage.traits:
        return
    covering = [quota for quota in quotas if quota.view(quota_of).covers(usage.traits)]
    if isinstance(obj, Pod) and (unstated := obj.shape.view(_unstated)):
        for quota in covering:
            if missing := [text for name, text in unstated.items() if name in quota.view(quota_of).hard]:
                why = f"failed quota: {quota.name}: must specify {'; '.join(missing)}"
                raise forbidden(obj.kind, obj.name, why, quota.key)
    for quota in covering:
        rules = quota.view(quota_of)
        paid = before.amounts if before and rules.covers(before.traits) else {}
        asked: Quantities = {}
        for resource, most in rules.hard.items():
            for kind, name in sources_of(world, resource) or [(obj.kind, resource)]:
                if kind == obj.kind and name in usage.amounts:
                    more = usage.amounts[name] - paid.get(name, ZERO) if paid else usage.amounts[name]
                    if more.nanos > 0 and used(world, quota, resource).nanos + more.nanos > most.nanos:
                        asked[resource] = more
        if asked:
            columns = {"requested": asked, "used": {name: used(world, quota, name) for name in asked}}
            figures = ", ".join(
                f"{title}: {','.join(f'{name}={column[name]}' for name in sorted(asked))}"
                for title, column in (columns | {"limited": rules.hard}).items()
            )
            raise forbidden(obj.kind, obj.name, f"exceeded quota: {quota.name}, {figures}", quota.key)


def _unstated(spec: RawObject) -> dict[str, str]:
    """For each mandatory entry that some container leaves out, the words for it."""
    if pod_level(spec) or pod_level(spec, "limits"):
        return {}
    containers = all_containers(spec)
    lacking = {
        name: sorted(one.get("name", "") for one in containers if resource not in stated(one, field))
        for name, (field, resource) in sorted(_MANDATORY.items())
    }
    return {name: f"{name} for: {','.join(names)}" for name, names in lacking.items() if names}
