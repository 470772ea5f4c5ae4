"""Playing the clock forward, with the two actors that stand outside the loop: a drain's patience and the autoscaler."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import ClassVar, Self

from msgspec import Struct

from moorage.controllers.nodes.memos import DRAIN
from moorage.engine.loop import Engine
from moorage.model.effects import Delete
from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.timestamps import duration

_LONGEST_WAIT = 366 * 24 * 3600
_RECENT_STEPS = 500


class Change(Struct, frozen=True):
    blocking: ClassVar[bool] = False  # its command returns only when it is done, so no wait can cut it short

    def begin(self, engine: Engine) -> None:
        """Make the writes that start it. Raises InputError if it names something that is not there."""
        raise NotImplementedError

    def play(self, engine: Engine) -> None:
        self.begin(engine)
        play_out(engine)

    def refuse(self, problem: str, fix: str) -> InputError:
        return InputError(Problem(subject=str(self), problem=problem, fix=fix))


class Wait(Change, frozen=True):
    seconds: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(duration(text))
        except ValueError as error:
            raise InputError(Problem(subject="--wait", problem=str(error), fix="give a unit: s, m or h")) from None

    def __str__(self) -> str:
        return f"--wait {spell_duration(self.seconds)}"

    def begin(self, engine: Engine) -> None:
        if not 0 <= self.seconds <= _LONGEST_WAIT:
            raise InputError(Problem(subject="--wait", problem="the time is out of range", fix="wait up to a year"))

    def play(self, engine: Engine) -> None:
        self.begin(engine)
        until = engine.now + self.seconds
        engine.settle()
        if engine.world.assumptions.autoscale:
            from moorage.engine.changes.autoscaling import scale_up

            while scale_up(engine) or engine.step(until):
                pass
        engine.advance(until - engine.now)


def spell_duration(seconds: float) -> str:
    minutes, rest = divmod(seconds, 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{amount:g}{unit}" for amount, unit in parts if amount) or "0s"


def play(engine: Engine, changes: Sequence[Change], starting: Callable[[Change], None] | None = None) -> None:
    """Play each change to its end; or, if a Wait follows it, for just that long."""
    for change, following in pairwise([*changes, None]):
        assert change is not None
        if starting is not None:
            starting(change)
        if isinstance(following, Wait) and not (change.blocking or isinstance(change, Wait)):
            change.begin(engine)
        else:
            change.play(engine)


def play_out(engine: Engine) -> None:
    """Play until nothing more will happen. A drain that is still waiting then has stalled."""
    store, assumptions = engine.store, engine.world.assumptions
    while True:
        progress = store.last_change(DRAIN)
        if assumptions.autoscale:
            from moorage.engine.changes.autoscaling import has_work, scale_up

            engine.run(lambda: has_work(engine))
            if has_work(engine):
                scale_up(engine)
                continue
        else:
            engine.run()
        if not store.all(DRAIN):
            break
        if progress == store.last_change(DRAIN):
            from moorage.engine.changes.draining import give_up

            give_up(engine)
    doubt_unrest(engine)


def doubt_unrest(engine: Engine) -> None:
    if engine.busy:
        assumptions = engine.world.assumptions
        message = f"the cluster was still changing after {spell_duration(assumptions.horizon)}, where the play ends"
        engine.doubts[Doubt("the clock", message + _recurring(engine))] = None


def _recurring(engine: Engine) -> str:
    """Such as a victim that comes back in its preemptor's way, again and again."""
    causes = Counter(step.action.cause for step in engine.steps[-_RECENT_STEPS:] if isinstance(step.action, Delete))
    return "".join(f"; pods keep going: {cause}" for cause, count in causes.most_common(1) if cause and count > 1)
