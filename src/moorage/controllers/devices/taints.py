"""Evict the pods whose devices have a NoExecute taint. Budgets are not asked."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from moorage.controllers import Controller, Effects
from moorage.model.decoding import revised
from moorage.model.devices import CLAIM, CLASS, RULE, SLICE
from moorage.model.devices.claims import claim_of
from moorage.model.devices.classes import class_of
from moorage.model.devices.slices import Device, DeviceTaint, PoolId, Slice, newest, slice_of
from moorage.model.devices.taints import Rulebook, eviction_time, rule_of, rules_apply
from moorage.model.effects import Delete, Event, WakeAt, Write
from moorage.model.objects import Key, Object, set_condition
from moorage.model.pod import Pod
from moorage.store import Change, Store, World


def _devices(store: Store) -> dict[tuple[PoolId, str], Device]:
    pools: dict[PoolId, list[Slice]] = {}
    for obj in store.all(SLICE):
        pools.setdefault(obj.view(slice_of).pool, []).append(_dated(obj.view(slice_of), obj.created))
    return {
        (pool, device.name): device for pool, slices in pools.items() for s in newest(slices) for device in s.devices
    }


def _dated(one: Slice, created: float | None) -> Slice:
    """The API server gives each taint the time at which it was written."""

    def dated(device: Device) -> Device:
        return replace(device, taints=tuple(replace(taint, added=taint.added or created) for taint in device.taints))

    return replace(one, devices=tuple(map(dated, one.devices))) if one.tainted else one


def _rulebook(store: Store) -> Rulebook:
    return Rulebook(map(rule_of, store.all(RULE)), {obj.name: obj.view(class_of) for obj in store.all(CLASS)})


def _has_taints(store: Store) -> bool:
    return bool(store.all(RULE)) or any(obj.view(slice_of).tainted for obj in store.all(SLICE))


def device_taints(world: World) -> Iterator[tuple[str, DeviceTaint]]:
    """Each taint of each published device, as driver/pool/device."""
    for pool, name in world.store.derived(_devices, SLICE):
        for taint in _taints_on(world, pool, name, for_eviction=False):
            yield f"{pool[0]}/{pool[1]}/{name}", taint


def hits(world: World) -> list[tuple[str, str, list[str]]]:
    """Each rule with its taint and the devices that it hits."""
    found: dict[str, list[str]] = {rule.name: [] for rule in world.store.all(RULE)}
    for device, taint in device_taints(world):
        if taint.rule:
            found[taint.rule].append(device)
    return [(rule.name, str(rule_of(rule).taint.taint), found[rule.name]) for rule in world.store.all(RULE)]


def _taints_on(world: World, pool: PoolId, name: str, for_eviction: bool = True) -> list[DeviceTaint]:
    device = world.store.derived(_devices, SLICE).get((pool, name))
    rules = (
        world.store.derived(_rulebook, RULE, CLASS).hitting(pool, name, device) if rules_apply(world.features) else ()
    )
    return [*(device.taints if device else ()), *(rule.taint for rule in rules if rule.aimed or not for_eviction)]


def _doomed(world: World, claim: Object) -> Iterator[tuple[float, Pod, DeviceTaint, str]]:
    for holding in claim.view(claim_of).holdings:
        for taint in _taints_on(world, holding.pool, holding.device):
            if (time := eviction_time(holding, taint, world.now)) is not None:
                for consumer in claim.view(claim_of).consumers:
                    pod = world.store.pod(("Pod", claim.namespace, consumer.name))
                    if pod is not None and pod.node and pod.active and consumer.uid in ("", pod.uid):
                        yield time, pod, taint, str(holding)


def reconcile(world: World, key: Key) -> Effects:
    obj = world.store.get(key)
    if obj is None:
        return
    if obj.kind == RULE:
        yield from _report(world, obj)
        return
    for time, pod, taint, device in _doomed(world, obj):
        # A replacement that tolerates the taint only for a while is evicted in its turn, for ever.
        if time > world.now or ((pod.created or 0) >= world.now > (taint.added or 0) and pod.version > world.loaded):
            yield WakeAt(max(time, world.now + world.assumptions.ready_after), idle=time <= world.now)
            continue
        yield Event(pod, "DeviceTaintManagerEviction", "Marking for deletion")
        message = "Device Taint manager: deleting due to NoExecute taint"
        marked = yield Write(pod.disrupted("DeletionByDeviceTaintManager", message, world.now))
        yield Delete(marked, f"its device {device} has the taint {taint}")


def _report(world: World, rule: Object) -> Effects:
    effect = rule_of(rule).taint.taint.effect
    waiting = any(t.rule == rule.name for claim in world.store.all(CLAIM) for _, _, t, _ in _doomed(world, claim))
    reason = {"NoExecute": "Completed", "NoSchedule": "OtherEffect"}.get(effect, "NoEffect")
    condition = {
        "type": "EvictionInProgress",
        "status": str(waiting),
        "reason": "PodsPendingEviction" if waiting else reason,
    }
    raw = rule.copy()
    set_condition(raw, condition | {"message": "", "observedGeneration": rule.generation}, world.now)
    if raw != rule.raw and world.features.knows("DRADeviceTaintRules"):
        yield Write(revised(rule, raw))


def _is_active(world: World) -> bool:
    return world.features["DRADeviceTaints"] and world.store.derived(_has_taints, SLICE, RULE)


def _watch_claims(world: World, changes: list[Change]) -> Iterable[Key]:
    if not _is_active(world):
        return ()
    return [new.key for _, new in changes if new is not None] + [rule.key for rule in world.store.all(RULE)]


def _watch_taints(world: World, _: list[Change]) -> Iterable[Key]:
    return [obj.key for kind in (CLAIM, RULE) for obj in world.store.all(kind)] if _is_active(world) else ()


CONTROLLER = Controller(
    "device-taint-eviction", reconcile, {CLAIM: _watch_claims, SLICE: _watch_taints, RULE: _watch_taints}
)
