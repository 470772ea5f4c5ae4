"""ResourceClaims: what each holds and for whom, and the steps of its life."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from moorage.model.decoding import revised
from moorage.model.devices import CLAIM
from moorage.model.devices.capacity import Portion, portion_of
from moorage.model.devices.slices import PoolId
from moorage.model.devices.wishes import Wish, wish_of
from moorage.model.objects import Key, Object, RawObject, clone, condition_of
from moorage.model.pod import Pod

FINALIZER = "resource.kubernetes.io/delete-protection"
EXTENDED_ANNOTATION = "resource.kubernetes.io/extended-resource-claim"
MOST_CONSUMERS = 256
MOST_DEVICES = 32


class Holding(Struct, eq=False, gc=False):
    """One result of an allocation: a device, or a share of one."""

    pool: PoolId
    device: str
    admin: bool
    share: Portion | None  # None for a whole device
    raw: RawObject

    def __str__(self) -> str:
        return f"{self.pool[0]}/{self.pool[1]}/{self.device}"


class Allocation(Struct, eq=False, gc=False):
    holdings: tuple[Holding, ...]
    raw: RawObject


class Consumer(Struct, frozen=True, gc=False):
    name: str
    uid: str
    is_pod: bool = True


class Claim(Struct, eq=False, gc=False):
    wish: Wish
    allocation: Allocation | None
    consumers: tuple[Consumer, ...]

    @property
    def holdings(self) -> tuple[Holding, ...]:
        return self.allocation.holdings if self.allocation else ()

    def serves(self, pod: Pod) -> bool:
        return Consumer(pod.name, pod.uid) in self.consumers


def allocation_of(raw: RawObject) -> Allocation:
    holdings = [
        Holding(
            (result.get("driver") or "", result.get("pool") or ""),
            result.get("device") or "",
            bool(result.get("adminAccess")),
            portion_of(result.get("consumedCapacity")) if result.get("shareID") else None,
            result,
        )
        for result in (raw.get("devices") or {}).get("results") or ()
    ]
    return Allocation(tuple(holdings), raw)


def _consumer(raw: RawObject) -> Consumer:
    is_pod = raw.get("resource") == "pods" and not raw.get("apiGroup")
    return Consumer(raw.get("name") or "", raw.get("uid") or "", is_pod)


def claim_of(obj: Object) -> Claim:
    status = obj.status
    allocation = None if status.get("allocation") is None else allocation_of(status["allocation"])
    return Claim(wish_of(obj.spec), allocation, tuple(map(_consumer, status.get("reservedFor") or ())))


def reserved(obj: Object, consumers: Sequence[Consumer], allocation: Allocation | None = None) -> Object:
    """Reserved for these pods too, and with `allocation` unless it has one already."""
    claim = obj.view(claim_of)
    added = tuple([consumer for consumer in consumers if consumer not in claim.consumers])
    allocation = None if claim.allocation else allocation
    finalizers = (*obj.finalizers, FINALIZER) if allocation and FINALIZER not in obj.finalizers else obj.finalizers
    result = obj.edited((_reserve, added, allocation, finalizers), finalizers=finalizers)
    result.cache = {claim_of: Claim(claim.wish, claim.allocation or allocation, claim.consumers + added)}
    return result


def _reserve(
    raw: RawObject, added: tuple[Consumer, ...], allocation: Allocation | None, finalizers: tuple[str, ...]
) -> None:
    status = raw["status"] = raw.get("status") or {}
    references = [{"resource": "pods", "name": consumer.name, "uid": consumer.uid} for consumer in added]
    status["reservedFor"] = (status.get("reservedFor") or []) + references
    if allocation:
        status["allocation"] = clone(allocation.raw)
        raw["metadata"]["finalizers"] = list(finalizers)


def deallocated(obj: Object) -> Object:
    """Without devices or consumers. The finalizer stays, for the controller to lift."""
    return revised(obj, obj.raw | {"status": {}})


def released(obj: Object, leaving: Sequence[Consumer]) -> Object:
    """Without these consumers. With the last, the devices go too, if it was the scheduler that allocated them."""
    raw = obj.copy()
    status = raw["status"] = raw.get("status") or {}
    if staying := [entry for entry in status.pop("reservedFor", None) or () if _consumer(entry) not in leaving]:
        status["reservedFor"] = staying
    elif FINALIZER in obj.finalizers:
        status.clear()
        if others := [name for name in raw["metadata"].pop("finalizers") if name != FINALIZER]:
            raw["metadata"]["finalizers"] = others
    return revised(obj, raw)


def claim_name(pod: Pod, entry: RawObject) -> str | None:
    """The claim behind an entry of spec.resourceClaims: None if it is yet to be made, "" if none is needed."""
    name: str | None = entry.get("resourceClaimName")
    return name or dict(pod.claim_names).get(entry["name"])


def was_made_for(claim: Object, pod: Pod) -> bool:
    owner = claim.controller
    return owner is not None and owner.uid == pod.uid


def pod_claim(pod: Pod, entry: RawObject, get: Callable[[Key], Object | None]) -> Object | str | None:
    """The claim behind an entry, or in upstream's words why the pod cannot use one. None if it needs none."""
    name = claim_name(pod, entry)
    if not name:
        return f'pod "{pod.path}": ResourceClaim not created yet' if name is None else None
    claim = get((CLAIM, pod.namespace, name))
    if claim is None:
        return f'could not find ResourceClaim "{pod.namespace}/{name}"'
    if not entry.get("resourceClaimName") and not was_made_for(claim, pod):
        return f"ResourceClaim {claim.path} was not created for Pod {pod.path} (Pod is not owner)"
    return claim


def unmet_conditions(obj: Object) -> list[str]:
    """The binding conditions that the claim's devices have yet to report."""
    return [
        name
        for holding in obj.view(claim_of).holdings
        for name in holding.raw.get("bindingConditions") or ()
        if not _true_condition(obj, holding, name)
    ]


def binding_failure(obj: Object) -> str:
    """Upstream's words if a device reports that it could not be made ready, else ""."""
    for holding in obj.view(claim_of).holdings:
        for name in holding.raw.get("bindingFailureConditions") or ():
            if failed := _true_condition(obj, holding, name):
                reason, message = failed.get("reason") or "", failed.get("message") or ""
                return f'device binding failed: claim={obj.name}, reason={reason}, message="{message}"'
    return ""


def _true_condition(obj: Object, holding: Holding, name: str) -> RawObject | None:
    for state in obj.status.get("devices") or ():
        if (state.get("driver"), state.get("pool"), state.get("device")) == (*holding.pool, holding.device):
            condition = condition_of(state, name)
            return condition if condition and condition.get("status") == "True" else None
    return None
