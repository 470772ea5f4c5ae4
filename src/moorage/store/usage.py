"""How much of a quota is in use, for admission and for the quota's status alike.

Sums are kept up to date at every write, so that asking costs nothing however many pods a namespace holds. Files are
often part of a cluster: what a dumped status shows beyond the objects at hand is kept in a memo, and added on.
"""

from collections.abc import Iterator

from moorage.model.decoding import memo, memo_key
from moorage.model.kinds import KINDS
from moorage.model.objects import Key, Object
from moorage.model.quantity import Quantity, Style
from moorage.model.quota import (
    REQUESTS_OF_CLASS,
    ZERO,
    Quantities,
    Traits,
    Usage,
    count_name,
    kind_behind,
    quantities,
    quota_of,
    usage_of,
)
from moorage.store.store import Store
from moorage.store.world import World

_BUILT_IN_COUNTS = {count_name(kind): kind for kind in KINDS if kind != "PodMetrics"}


class _Sums:
    """What a set of objects uses. A sum takes the style of its oldest part."""

    __slots__ = ("members", "nanos")

    def __init__(self) -> None:
        self.members = 0
        self.nanos: dict[str, dict[Style, int]] = {}


class _Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kinds: dict[str, dict[str, dict[tuple[Traits, float | None], _Sums]]] = {}

    def sums(self, kind: str, namespace: str) -> dict[tuple[Traits, float | None], _Sums]:
        if kind not in self._kinds:
            self._kinds[kind] = {}
            self._store.follow(kind, self._note)
            for obj in self._store.all(kind):
                self._note(None, obj)
        return self._kinds[kind].get(namespace) or {}

    def _note(self, old: Object | None, new: Object | None) -> None:
        before, after = old and usage_of(old), new and usage_of(new)
        if before is not after:
            if new and after:
                self._add(new, after, 1)
            if old and before:
                self._add(old, before, -1)

    def _add(self, obj: Object, usage: Usage, sign: int) -> None:
        groups = self._kinds[obj.kind].setdefault(obj.namespace, {})
        group = usage.traits, usage.until
        sums = groups.get(group) or groups.setdefault(group, _Sums())
        sums.members += sign
        if not sums.members:
            del groups[group]
            return
        for name, amount in usage.amounts.items():
            by_style = sums.nanos.get(name) or sums.nanos.setdefault(name, {})
            by_style[amount.style] = by_style.get(amount.style, 0) + sign * amount.nanos


def sources_of(world: World, resource: str) -> list[tuple[str, str]]:
    """Each kind that uses up this entry of a quota, with the entry's name in that kind's usage."""
    kind = kind_behind(resource) or _BUILT_IN_COUNTS.get(resource)
    if kind is None:
        return [(kind, resource) for kind in world.store.kinds() if count_name(kind) == resource]
    if kind == "Pod" and "/" in resource and world.features["DRAExtendedResource"]:
        of_class = world.store.derived(_extended_resources, "DeviceClass").get(resource)
        if of_class:
            return [(kind, resource), ("ResourceClaim", of_class)]
    return [(kind, resource)]


def _extended_resources(store: Store) -> dict[str, str]:
    """Both names under which a device class's devices count as an extended resource. The newest class has the say."""
    names = {}
    by_name = sorted(store.all("DeviceClass"), key=lambda obj: obj.name, reverse=True)
    for device_class in sorted(by_name, key=lambda obj: obj.created or 0):
        if alias := device_class.spec.get("extendedResourceName"):
            implicit = f"{REQUESTS_OF_CLASS}{device_class.name}"
            names[implicit] = names[f"requests.{alias}"] = implicit
    return names


def used(world: World, quota: Object, resource: str) -> Quantity:
    unseen = world.store.get(unseen_key(quota.key))
    seen = _seen(world, quota, resource)
    return seen if unseen is None else unseen.view(_amounts).get(resource, ZERO) + seen


def _seen(world: World, quota: Object, resource: str) -> Quantity:
    ledger, covers = world.store.derived(_Ledger), quota.view(quota_of).covers
    total = 0
    first: Style | None = None
    for kind, name in sources_of(world, resource):
        for (traits, until), sums in ledger.sums(kind, quota.namespace).items():
            if name in sums.nanos and covers(traits) and (until is None or world.now <= until or name == "count/pods"):
                for style, nanos in sums.nanos[name].items():
                    if nanos:
                        total, first = total + nanos, first or style
    return Quantity(total, first or "decimal")


def next_lapse(world: World, namespace: str) -> float | None:
    """When the next terminating pod will stop counting, if it is still there."""
    groups = world.store.derived(_Ledger).sums("Pod", namespace)
    return min((until for _, until in groups if until is not None and until >= world.now), default=None)


def unseen_key(quota: Key) -> Key:
    return memo_key("UnseenUsage", quota[1], quota[2])


def _amounts(unseen: Object) -> Quantities:
    return quantities(unseen.spec["used"])


def unseen_usage(world: World) -> Iterator[Object]:
    """Memos of what quotas' statuses show beyond the stored objects. Ask when the facts are in, before any change."""
    for quota in world.store.all("ResourceQuota"):
        shown = quantities(quota.status.get("used"))
        beyond = {name: amount - _seen(world, quota, name) for name, amount in shown.items()}
        unseen = {name: str(amount) for name, amount in beyond.items() if amount.nanos > 0}
        if unseen and world.store.get(unseen_key(quota.key)) is None:
            yield memo(unseen_key(quota.key), used=unseen)
