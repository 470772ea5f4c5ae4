"""From a search's picks to a claim's status.allocation."""

from collections.abc import Sequence
from hashlib import sha256

from msgspec import json

from moorage.model.devices.claims import Allocation, allocation_of, claim_of
from moorage.model.devices.slices import Device, Reach
from moorage.model.objects import Object, RawObject
from moorage.model.timestamps import timestamp
from moorage.scheduler.devices.inventory import Inventory
from moorage.scheduler.devices.menu import Menu
from moorage.scheduler.devices.search import Pick
from moorage.scheduler.plugin import Context


def located(context: Context, row: int, menu: Menu, number: int) -> tuple[tuple[str, str], Device, Reach]:
    index, position = menu.places[number]
    part = context.shared(Inventory).parts[row][index]
    return part.pool, part.devices[position], part.reaches[position]


def allocation_for(context: Context, claim: Object, row: int, menu: Menu, picks: Sequence[Pick]) -> Allocation:
    results, reaches, waits = list[RawObject](), [], False
    for choice, number in picks:
        (driver, pool), device, reach = located(context, row, menu, number)
        request, cost = choice.request, choice.matches[number].cost
        result: RawObject = {"request": request.name, "driver": driver, "pool": pool, "device": device.name}
        if request.admin:
            result["adminAccess"] = True
        if request.tolerations and context.features["device_tolerations_are_copied"]:
            result["tolerations"] = request.raw["tolerations"]
        if menu.traits[number].shareable and not isinstance(cost, str):
            digits = sha256(f"{claim.path}/{claim.uid}/{len(results)}".encode()).hexdigest()
            result["shareID"] = f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"
            result["consumedCapacity"] = {name: str(amount) for name, amount in cost}
        if device.conditions:
            waits = True
            result.update(bindingConditions=[*device.conditions], bindingFailureConditions=[*device.failure_conditions])
        results.append(result)
        reaches.append(Reach(context.table.names[row]) if device.binds_to_node else reach)
    raw: RawObject = {"devices": {"results": results}}
    if config := _config(context, claim, picks):
        raw["devices"]["config"] = config
    if term := _common_term(reaches):
        raw["nodeSelector"] = {"nodeSelectorTerms": [term]}
    if waits:
        raw["allocationTimestamp"] = timestamp(context.world.now)
    return allocation_of(raw)


def _config(context: Context, claim: Object, picks: Sequence[Pick]) -> list[RawObject]:
    classes, requests = context.shared(Inventory).classes, dict.fromkeys(choice.request for choice, _ in picks)
    config = [e | {"source": "FromClass", "requests": [r.name]} for r in requests for e in classes[r.class_name].config]
    for entry in claim.view(claim_of).wish.config:
        if any(request.is_among(tuple(entry.get("requests") or ())) for request in requests):
            config.append(entry | {"source": "FromClaim"})
    return config


def _common_term(reaches: Sequence[Reach]) -> RawObject:
    term: RawObject = {}
    for reach in dict.fromkeys(reaches):
        if reach.node:
            return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [reach.node]}]}
        for given in json.decode(reach.selector).get("nodeSelectorTerms", ())[:1] if reach.selector else ():
            for field, requirements in given.items():
                term[field] = term.get(field, []) + [one for one in requirements if one not in term.get(field, ())]
    return term
