"""Before a bind: claim the chosen volumes, ask for the others to be provisioned, and wait until all are bound."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from moorage.live.errands import Setback
from moorage.live.writes import Request, put
from moorage.model.decoding import annotated
from moorage.model.objects import Key, Object
from moorage.model.selectors import node_terms
from moorage.model.volumes import (
    BIND_COMPLETED,
    BOUND_BY_CONTROLLER,
    CLAIM,
    SELECTED_NODE,
    VOLUME,
    claims_of,
)

if TYPE_CHECKING:
    from moorage.live.binding import Binding


async def bind(binding: "Binding") -> None:
    amend, node = binding.desk.writer.amend, binding.pod.node
    wanted = [obj for obj in binding.decision.prepared if obj.kind in (VOLUME, CLAIM)]
    writes = (amend(o, partial(_claiming, o) if o.kind == VOLUME else partial(_selecting, node)) for o in wanted)
    for outcome in await asyncio.gather(*writes, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    claims = [key for key, _ in claims_of(binding.pod)]
    seconds = binding.profile.arguments("VolumeBinding").get("bindTimeoutSeconds") or 600
    late = Setback("binding volumes: context deadline exceeded")
    await binding.until(partial(_all_bound, binding, claims, wanted), claims + [o.key for o in wanted], seconds, late)


def _claiming(wanted: Object, current: Object) -> Request | None:
    ours, theirs = wanted.spec["claimRef"], current.spec.get("claimRef") or {}
    if theirs.get("uid") == ours.get("uid"):
        return None
    if theirs.get("uid") or any(theirs.get(field, ours[field]) != ours[field] for field in ("namespace", "name")):
        raise Setback(f'binding volumes: pv "{current.name}" was claimed elsewhere in the meantime')
    marks = {} if theirs else {BOUND_BY_CONTROLLER: "yes"}
    return put(annotated(current, marks, spec=current.spec | {"claimRef": ours}).copy())


def _selecting(node: str, current: Object) -> Request | None:
    if current.spec.get("volumeName") or SELECTED_NODE in current.annotations:
        return None
    return put(annotated(current, {SELECTED_NODE: node}).copy())


def _all_bound(binding: "Binding", claims: list[Key], written: list[Object]) -> bool:
    server, node = binding.desk.mirror.server, binding.pod.node
    if lost := next((key for key in claims + [obj.key for obj in written] if key not in server), None):
        raise Setback(f'binding volumes: failed to check binding: could not find {lost[0]} "{lost[2]}"')
    for obj in (server[obj.key] for obj in written):
        if obj.kind == VOLUME and not (obj.spec.get("claimRef") or {}).get("uid"):
            raise Setback(f'binding volumes: ClaimRef got reset for pv "{obj.name}"')
    provisioning, bound = {obj.key for obj in written}, True
    for claim in map(server.__getitem__, claims):
        name = claim.spec.get("volumeName")
        if not name or BIND_COMPLETED not in claim.annotations:
            # A provisioner takes the annotation away to say "try another node".
            if claim.annotations.get(SELECTED_NODE, "" if claim.key in provisioning else node) != node:
                raise Setback(f'binding volumes: provisioning failed for PVC "{claim.name}"')
            bound = False
        elif written and (volume := server.get((VOLUME, "", name))) and not _reaches(volume, server["Node", "", node]):
            raise Setback(f'binding volumes: pv "{name}" node affinity doesn\'t match node "{node}"')
    return bound


def _reaches(volume: Object, node: Object) -> bool:
    terms = node_terms((volume.spec.get("nodeAffinity") or {}).get("required"))
    return terms is None or any(term.labels.matches(node.labels) for term in terms)
