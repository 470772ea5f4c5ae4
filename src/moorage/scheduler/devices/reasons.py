"""Why a node's devices cannot serve a pod's claims, device by device."""

from collections.abc import Sequence

from moorage.model.objects import Key, Object
from moorage.scheduler.devices.allocation import located
from moorage.scheduler.devices.inventory import Inventory
from moorage.scheduler.devices.menu import Choice
from moorage.scheduler.devices.search import Search
from moorage.scheduler.plugin import Context, Detail

_SHOWN = 3


def why_not(context: Context, claims: Sequence[Object], search: Search, row: int) -> Detail:
    menu = search.menu
    for flaw in menu.flaws:
        return Detail(f"the device pool {'/'.join(flaw.pool)} is {flaw.kind}: {flaw.reason}")
    if not menu.traits:
        return Detail("the node has no devices", tuple(claim.key for claim in claims))
    for choices in menu.requests:
        verdicts = [_short_of(context, claims[choice.claim], search, choice, row) for choice in choices]
        if all(verdicts):
            return next(filter(None, verdicts))
    rules = " and ".join(map(str, menu.constraints)) or "the shared counters and capacities"
    text = f"each request could be met alone, but not all together under {rules}"
    holders = [key for part in context.shared(Inventory).parts[row] for key in _holders(context, part.pool, None)]
    return Detail(text, (*(claim.key for claim in claims), *holders))


def _holders(context: Context, pool: tuple[str, str], device: str | None) -> list[Key]:
    held = context.shared(Inventory).holders(pool)
    return [key for name, claims in held.items() if device in (None, name) for key in claims.values()]


def _short_of(context: Context, claim: Object, search: Search, choice: Choice, row: int) -> Detail | None:
    excluded: dict[str, list[str]] = {}
    culprits, taints, usable = [claim.key], [], 0
    for number, match in enumerate(choice.matches):
        pool, device, _ = located(context, row, search.menu, number)
        holders = _holders(context, pool, device.name)
        if (rejection := match.rejection) is not None:
            whose = f"class {rejection.class_name}'s" if rejection.class_name else "the"
            why = f"excluded by {whose} selector {' '.join(rejection.expression.split())}"
        elif isinstance(match.cost, str):
            why = match.cost
        elif match.taints:
            untolerated = [one for one in device.taints if one.taint in match.taints]
            why = f"tainted {', '.join(map(str, untolerated))}"
            taints += untolerated
        elif gate := search.menu.traits[number].needs_gate:
            why = f"needs the gate {gate}"
        elif (search.busy >> number & 1 and not choice.request.admin) or not search.has_room(choice, number):
            why = f"held by the claim {holders[0][1]}/{holders[0][2]}" if holders else "full"
            culprits += holders
        elif short := search.short_counters(number):
            why = f"other partitions use up the counter {'/'.join(search.menu.counters[short[0]][1:])}"
            culprits += _holders(context, pool, None)
        else:
            usable += 1
            continue
        excluded.setdefault(why, []).append(device.name)
    wanted = choice.request.count or max(choice.selected.bit_count(), 1)
    if usable >= wanted:
        return None
    parts = [f"{', '.join(names[:_SHOWN])}{'...' * (len(names) > _SHOWN)}: {why}" for why, names in excluded.items()]
    head = f"request {choice.request.name} of the claim {claim.name} needs {wanted}, and {usable} can be had"
    return Detail(
        "; ".join([head, *parts[: _SHOWN + 1]]), tuple(dict.fromkeys(culprits)), tuple(taints), wanted - usable
    )
