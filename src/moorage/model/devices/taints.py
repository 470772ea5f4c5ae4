"""DeviceTaintRules, and when a NoExecute taint evicts."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.devices.claims import Holding
from moorage.model.devices.classes import DeviceClass, expressions
from moorage.model.devices.selectors import described, selects
from moorage.model.devices.slices import Device, DeviceTaint, PoolId, device_taint_of
from moorage.model.objects import Object
from moorage.model.taints import tolerations_of
from moorage.model.versions import Features


class Rule(Struct, eq=False, gc=False):
    taint: DeviceTaint
    aimed: bool  # whether it has a selector at all
    driver: str | None
    pool: str | None
    device: str | None
    class_name: str | None  # this and the selectors exist only in 1.34
    selectors: tuple[str, ...]


def rule_of(obj: Object) -> Rule:
    selector = obj.spec.get("deviceSelector")
    get = (selector or {}).get
    taint = device_taint_of(obj.spec.get("taint") or {}, obj.name)
    taint = replace(taint, added=taint.added or obj.created)  # the API server fills it in
    aim = get("driver"), get("pool"), get("device"), get("deviceClassName"), expressions(get("selectors"))
    return Rule(taint, selector is not None, *aim)


def rules_apply(features: Features) -> bool:
    gate = "DRADeviceTaintRules"
    return features["DRADeviceTaints"] and (features[gate] or not features.knows(gate))


class Rulebook:
    """All rules, filed by the pool that they name."""

    def __init__(self, rules: Iterable[Rule], classes: Mapping[str, DeviceClass]) -> None:
        self._classes = classes
        self._by_pool: dict[str | None, list[Rule]] = {}
        for rule in rules:
            self._by_pool.setdefault(rule.pool, []).append(rule)

    def __bool__(self) -> bool:
        return bool(self._by_pool)

    def hitting(self, pool: PoolId, name: str, device: Device | None) -> Iterator[Rule]:
        """`device` is None if no slice lists it any more."""
        for rule in (*self._by_pool.get(None, ()), *self._by_pool.get(pool[1], ())):
            if rule.driver in (None, pool[0]) and rule.device in (None, name) and self._selects(rule, device):
                yield rule

    def _selects(self, rule: Rule, device: Device | None) -> bool:
        selectors = rule.selectors
        if rule.class_name is not None:
            if rule.class_name not in self._classes:
                return False
            selectors += self._classes[rule.class_name].selectors
        return all(device and selects(expression, described(device, None)) is True for expression in selectors)


def eviction_time(holding: Holding, taint: DeviceTaint, now: float) -> float | None:
    """When the taint evicts the pods that use this device, if ever."""
    if taint.taint.effect != "NoExecute":
        return None
    # A toleration without an effect admits the allocation, but does not hold off the eviction.
    tolerations = [one for one in tolerations_of(holding.raw.get("tolerations")) if one.effect == "NoExecute"]
    waits = [one.seconds for one in tolerations if one.tolerates(taint.taint)]
    if None in waits:
        return None
    return (now if taint.added is None else taint.added) + min((max(wait or 0, 0) for wait in waits), default=0)
