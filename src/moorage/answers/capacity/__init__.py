"""How many more pods fit, what is stranded, and which nodes to buy."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from msgspec import field

from moorage.answers.capacity.buying import Purchase, cheapest
from moorage.answers.capacity.counting import Room, room_for
from moorage.answers.capacity.members import members_of
from moorage.answers.capacity.offers import offer_of
from moorage.answers.capacity.stranded import PoolUse, pool_use
from moorage.answers.findings import findings_of
from moorage.answers.result import Finding, Result
from moorage.answers.sources import Options, play_sources, working_on
from moorage.engine import Engine
from moorage.engine.changes import Fail, play_out
from moorage.model.errors import InputError, Problem
from moorage.model.rules import ZONE

UP_TO = 20_000


class Capacity(Result, kw_only=True):
    pools: list[PoolUse]
    mix: dict[str, int] = field(default_factory=dict)  # the pods of one unit, by workload
    rooms: list[Room] = field(default_factory=list)  # as the cluster is, then with each zone lost
    purchase: Purchase | None = None

    @property
    def fits(self) -> int:
        """How many more units fit now."""
        return self.rooms[0].fits


def capacity(
    sources: Any,
    of: str | Sequence[str] | Mapping[str, int] = (),
    *,
    zone_loss: bool = False,
    need: int = 0,
    up_to: int = UP_TO,
    buy: Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Capacity:
    """`of` is a workload, a size, or a mix such as {"deploy/api": 3, "deploy/worker": 1}. `buy` prices node shapes."""
    if not of and (zone_loss or need):
        raise InputError(Problem(problem="there is nothing to count", fix="add --of, as in --of deploy/web"))
    played = play_sources(sources, need_nodes=not buy, **options)
    engine = played.engine
    with working_on(played.objects):
        play_out(engine)
        engine.progress = None
        members = members_of(engine, of, options.get("namespace", ""))
        rooms = [room_for(engine, members, "now", max(up_to, need))] if members else []
        for zone in _zones(engine) if zone_loss else ():
            with engine.trial():
                Fail(f"{ZONE}={zone}").play(engine)
                rooms.append(room_for(engine, members, f"zone {zone} lost", max(up_to, need)))
                doubts = dict(engine.doubts)
            engine.doubts |= doubts
        findings = [one for one in findings_of(engine) if one.rule in ("pending", "rejected")]
        purchase = None
        if buy:
            purchase = cheapest(engine, [offer_of(engine, shape, price) for shape, price in buy.items()])
            told = {one.subject for one in purchase.refused}
            findings = [one for one in findings if one.rule == "rejected" and one.subject not in told]
            findings += purchase.refused + purchase.unplaced
        else:
            for finding in findings:
                finding.known = True
        mix = {member.title: member.weight for member in members}
        for room in rooms:
            if room.fits < need:
                message = f"{room.fits:,} more fit, and {need:,} are needed"
                subject = f"{' + '.join(mix)} ({room.when})"
                findings.append(Finding(rule="no-room", level="error", subject=subject, message=message))
        return Capacity.of(engine, findings, pools=pool_use(engine), mix=mix, rooms=rooms, purchase=purchase)


def _zones(engine: Engine) -> list[str]:
    zones = sorted({node.labels[ZONE] for node in engine.store.nodes() if node.labels.get(ZONE)})
    if not zones:
        raise InputError(Problem(subject="--zone-loss", problem="no node is in a zone", fix=f"label them with {ZONE}"))
    return zones
