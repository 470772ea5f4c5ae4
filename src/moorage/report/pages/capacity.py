"""Capacity: the counts with what stops the next pod, the nodes to buy, and the pools."""

from moorage.answers.capacity import Capacity
from moorage.answers.capacity.buying import Purchase
from moorage.answers.capacity.counting import Room
from moorage.answers.capacity.stranded import PoolUse
from moorage.answers.words import counted, listed
from moorage.report.page import Page, Table, amount


def fill(page: Page, capacity: Capacity) -> None:
    verdicts, page.sheet = [], _sheet(capacity)
    if capacity.rooms:
        unit = " + ".join(name if count == 1 else f"{count} x {name}" for name, count in capacity.mix.items())
        room = capacity.rooms[0]
        verdicts.append(f"Room for {'' if room.stop else 'at least '}{room.fits:,} more of {unit}.")
        _rooms(page, capacity.rooms)
    if capacity.purchase:
        verdicts.append(_purchase(page, capacity.purchase))
    nodes = sum({use.pool: use.nodes for use in capacity.pools}.values())
    page.verdict = " ".join(verdicts) or f"{counted(nodes, 'Ready node')}. Add --of KIND/NAME to count what more fits."
    page.findings(5)
    page.section("Pools")
    rows = []
    for use in capacity.pools:
        total, used, free, stranded = (amount(use.resource, units) for units in _amounts(use))
        share = f"{used} ({use.requested * 100 // use.allocatable}%)"
        rows.append([use.pool, use.nodes, use.resource, total, share, free, stranded if use.typical else ""])
    page.table(["pool", "nodes", "resource", "allocatable", "requested", "free", "stranded"], rows)


def _amounts(use: PoolUse) -> tuple[int, ...]:
    return use.allocatable, use.requested, max(use.allocatable - use.requested, 0), use.stranded


def _sheet(capacity: Capacity) -> Table:
    """What was asked: the nodes to buy, else the counts, else the pools."""
    rows: list[list[object]] = []
    if capacity.purchase:
        columns = "shape count each price"
        rows += [[lot.shape, lot.count, lot.price, round(lot.count * lot.price, 6)] for lot in capacity.purchase.lots]
    elif capacity.rooms:
        columns = "when fit limit ties_least ties_most at_most with_surge without_quota by_preempting"
        for room in capacity.rooms:
            others = room.at_most, room.with_surge, room.without_quota, room.by_preempting
            rows.append(
                [room.when, room.fits, room.stop and room.stop.by, *(room.across_ties or (None, None)), *others]
            )
    else:
        columns = "pool nodes resource allocatable requested free stranded"
        for use in capacity.pools:
            *amounts, stranded = (units / 1000 if use.resource == "cpu" else units for units in _amounts(use))
            rows.append([use.pool, use.nodes, use.resource, *amounts, stranded if use.typical else None])
    return Table(columns.split(), rows)


def _rooms(page: Page, rooms: list[Room]) -> None:
    page.section("How many more")
    rows = [
        [
            *(room.when, room.fits, room.stop and room.stop.by),
            "{} to {}".format(*room.across_ties) if room.across_ties else None,
            *(room.at_most, room.with_surge, room.without_quota, room.by_preempting),
        ]
        for room in rooms
    ]
    columns = ["when", "fit", "limit", "across ties", "at most", "with surge", "without quota", "by preempting"]
    page.table(columns, rows)
    now = rooms[0]
    if now.victims:
        victims = (f"{counted(count, 'pod')} of {name}" for name, count in now.victims.items())
        page.say(f"Preempting takes {listed(victims)}.", "warn")
    if now.stop is None:
        page.say("The count ended at its limit: raise --up-to.", "dim")
    elif now.stop.by == "nodes" and now.at_most != now.fits:
        page.say("This is what the scheduler places, one pod after another. It is not proved to be the maximum.", "dim")
    page.section("What stops the next one")
    for room in page.each([room for room in rooms if room.stop], 4):
        assert room.stop is not None
        lines = []
        for blocker in room.stop.blockers:
            lines.append(f"{blocker.nodes:,} {blocker.reason}{f' in {listed(blocker.zones)}' if blocker.zones else ''}")
            lines += [f"such as {blocker.example}"] * (room is now or not page.brief)
        page.say(room.stop.workload, "", room.when, lines or [room.stop.message])


def _purchase(page: Page, purchase: Purchase) -> str:
    page.section("Nodes to buy")
    rows = [[lot.shape, lot.count, f"{lot.price:g}", f"{lot.count * lot.price:g}"] for lot in purchase.lots]
    page.table(["shape", "count", "each", "price"], rows)
    refused = counted(sum(finding.count for finding in purchase.refused), "pod") if purchase.refused else ""
    uncounted = f" Admission refuses {refused}, which no node can help." if refused else ""
    if not purchase.lots:
        if purchase.unplaced:
            return f"None of these nodes helps.{uncounted}"
        return uncounted.strip() or "No pod is Pending, so no node is needed."
    every = "every admitted pod" if refused else "every pod"
    placed = "these pods stay Pending even so" if purchase.unplaced else f"the engine placed {every} on them"
    if purchase.floor is not None and purchase.floor >= purchase.price * (1 - 1e-4):
        proof = "No set of these shapes costs less"
    elif purchase.floor is not None:
        proof = f"A cheaper set may exist, but none below {purchase.floor:g}"
    else:
        proof = "A cheaper set may exist"
    page.say(f"{proof}; {placed}.", "dim")
    return f"Buy {counted(sum(lot.count for lot in purchase.lots), 'node')} for {purchase.price:g}.{uncounted}"
