"""ResourceClaims around a bind: allocate and reserve before it, and let go if it falls through."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from moorage.live.errands import Desk, Setback
from moorage.live.logs import log
from moorage.live.writes import Gone, Request, deletion, patch_status, put
from moorage.model.devices import CLAIM
from moorage.model.devices.claims import (
    EXTENDED_ANNOTATION,
    FINALIZER,
    Consumer,
    binding_failure,
    claim_name,
    claim_of,
    reserved,
    unmet_conditions,
)
from moorage.model.effects import Bind, Event
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.model.timestamps import duration

if TYPE_CHECKING:
    from moorage.live.binding import Binding

_CREATION_PATIENCE = 60.0


def prepared(bind: Bind) -> list[Object]:
    return [obj for obj in bind.prepared if obj.kind == CLAIM]


def as_reserved(wanted: Object, pod: Pod, current: Object | None) -> Object | None:
    """The server's claim as it will be once we have written to it."""
    if current is None:
        return None if wanted.uid else wanted
    if wanted.uid and current.uid != wanted.uid:
        return None
    return reserved(current, [Consumer(pod.name, pod.uid)], wanted.view(claim_of).allocation)


async def bind(binding: "Binding") -> None:
    desk, pod, wanted = binding.desk, binding.pod, prepared(binding.decision)
    # Each write must come to its end before the devices may be let go.
    for failure in await asyncio.gather(*(_write(binding, claim) for claim in wanted), return_exceptions=True):
        if failure is not None:
            raise failure
    names = [claim_name(pod, entry) for entry in pod.shape.claims] + [claim.name for claim in wanted]
    keys: list[Key] = [(CLAIM, pod.namespace, name) for name in dict.fromkeys(names) if name]
    ready = partial(_ready, desk, pod, keys)
    if not ready():
        note = f"waiting for binding conditions for device on node {pod.node}"
        desk.recorder.record(Event(pod, "BindingConditionsPending", note, source=binding.profile.name))
        seconds = duration(binding.profile.arguments("DynamicResources").get("bindingTimeout") or "10m")
        await binding.until(ready, keys, seconds, Setback("device binding timeout"))


def _ready(desk: Desk, pod: Pod, keys: list[Key]) -> bool:
    ready = True
    for key in keys:
        claim = desk.mirror.server.get(key)
        if claim is None or not claim.view(claim_of).serves(pod):
            raise Setback(f"claim {key[1]}/{key[2]} got deallocated elsewhere in the meantime")
        if failure := binding_failure(claim):
            raise Setback(failure)
        ready &= not unmet_conditions(claim)
    return ready


async def _write(binding: "Binding", wanted: Object) -> None:
    writer, pod = binding.desk.writer, binding.pod
    claim = wanted if wanted.uid else await _create(binding, wanted)
    while await writer.amend(claim, partial(_missing, wanted, pod)):
        pass
    status = {"extendedResourceClaimStatus": pod.status.get("extendedResourceClaimStatus")}
    if EXTENDED_ANNOTATION in wanted.annotations and status["extendedResourceClaimStatus"]:
        await writer.amend(pod, lambda now: None if status.items() <= now.status.items() else patch_status(status))


def _missing(wanted: Object, pod: Pod, current: Object) -> Request | None:
    ours, theirs = wanted.view(claim_of).allocation, current.view(claim_of).allocation
    if theirs and ours and sorted(map(str, theirs.holdings)) != sorted(map(str, ours.holdings)):
        raise Setback(f"claim {current.path} got allocated elsewhere in the meantime")
    if current.view(claim_of).serves(pod):
        return None
    if current.deleted is not None:
        raise Setback(f"claim {current.path} got deleted in the meantime")
    if not theirs and FINALIZER not in current.finalizers:
        raw = current.copy()
        raw["metadata"]["finalizers"] = [*current.finalizers, FINALIZER]
        return put(raw)
    return put(reserved(current, [Consumer(pod.name, pod.uid)], ours).copy(), "/status")


async def _create(binding: "Binding", wanted: Object) -> Object:
    """The claim that stands for a pod's extended resources."""
    writer, server = binding.desk.writer, binding.desk.mirror.server
    resource = writer.resources[CLAIM]
    raw = {field: value for field, value in wanted.copy().items() if field != "status"}
    try:
        await writer.call("POST", resource.path(wanted.namespace), raw | {"apiVersion": resource.api_version})
    except Refusal as refusal:
        if refusal.code != 409:  # which means that an earlier attempt got through
            raise
    late = Setback(f"claim {wanted.path} was created, but did not show up")
    await binding.until(lambda: wanted.key in server, [wanted.key], _CREATION_PATIENCE, late)
    if server[wanted.key].controller != wanted.controller:
        raise Setback(f"claim {wanted.path} belongs to another pod")
    return server[wanted.key]


async def undo(binding: "Binding") -> None:
    """The allocation stays, as upstream leaves it: the pod's next attempt uses it or frees it."""
    desk, pod = binding.desk, binding.pod
    for wanted in prepared(binding.decision):
        claim, now = desk.mirror.server.get(wanted.key), desk.mirror.current(pod)
        if claim is None or (now is not None and now.node):
            continue
        try:
            with suppress(Gone):
                if not wanted.uid and claim.controller == wanted.controller:
                    await _delete(desk, claim)
                else:
                    await desk.writer.amend(claim, partial(_without, pod))
        except Refusal as refusal:
            log.warning("cannot release a claim", claim=claim.path, error=refusal.message)


def _without(pod: Pod, current: Object) -> Request | None:
    if not current.view(claim_of).serves(pod):
        return None
    raw = current.copy()
    raw["status"]["reservedFor"] = [entry for entry in raw["status"]["reservedFor"] if entry["uid"] != pod.uid]
    return put(raw, "/status")


async def free(desk: Desk, claim: Object, version: str | None) -> None:
    """Take its devices from a claim that keeps its pod off every node, unless it has changed since `version`."""

    def missing(current: Object) -> Request | None:
        unchanged = desk.mirror.versions[claim.key] == version
        return put(current.copy() | {"status": {}}, "/status") if unchanged else None

    with suppress(Gone):
        if await desk.writer.amend(claim, missing) and EXTENDED_ANNOTATION in claim.annotations:
            await _delete(desk, claim)


async def _delete(desk: Desk, claim: Object) -> None:
    def missing(current: Object) -> Request | None:
        raw = current.copy()
        raw["metadata"]["finalizers"] = [name for name in current.finalizers if name != FINALIZER]
        return put(raw) if FINALIZER in current.finalizers else None

    await desk.writer.amend(claim, missing)
    await desk.writer.amend(claim, lambda now: deletion() if now.deleted is None else None)
