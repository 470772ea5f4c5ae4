"""Keep each ResourceQuota's status true to its spec and to the objects of its namespace."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.model.decoding import with_status
from moorage.model.effects import Delete, WakeAt, Write
from moorage.model.objects import Key
from moorage.model.quota import quota_of
from moorage.store import Change, World
from moorage.store.usage import next_lapse, sources_of, unseen_key, used


def reconcile(world: World, key: Key) -> Effects:
    quota = world.store.get(key)
    if quota is None:
        if unseen := world.store.get(unseen_key(key)):
            yield Delete(unseen)
        return
    hard = quota.view(quota_of).hard
    # Upstream leaves out an entry that no kind can use, such as `limits.nvidia.com/gpu`.
    counted = [name for name in hard if name.startswith("count/") or sources_of(world, name)]
    parts = {
        "hard": {name: str(amount) for name, amount in hard.items()},
        "used": {name: str(used(world, quota, name)) for name in counted},
    }
    status = {field: amounts for field, amounts in parts.items() if amounts}
    if status != quota.status:
        yield Write(with_status(quota, status))
    if (lapse := next_lapse(world, quota.namespace)) is not None:
        yield WakeAt(lapse + 1)


def _in_namespaces(world: World, changes: list[Change]) -> Iterable[Key]:
    first = changes[0][0] or changes[0][1]
    if first.kind == "DeviceClass":
        return [quota.key for quota in world.store.all("ResourceQuota")]
    namespaces = dict.fromkeys([(new or old).namespace for old, new in changes])
    keys = [quota.key for namespace in namespaces for quota in world.store.in_namespace("ResourceQuota", namespace)]
    return keys + [old.key for old, new in changes if new is None] if first.kind == "ResourceQuota" else keys


CONTROLLER = Controller("resourcequota-controller", reconcile, {"*": _in_namespaces})
