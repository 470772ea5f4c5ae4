"""An engine on a running clock, with what an API server keeps beside its store."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from moorage.engine import Engine
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object
from moorage.sandbox import upkeep
from moorage.sandbox.catalog import Catalog
from moorage.sandbox.events import Recorder
from moorage.sandbox.history import History

FASTEST = 10_000
_MOST_STEPS = 200_000
_log = logging.getLogger(__name__)


class Sandbox:
    def __init__(self, engine: Engine, speed: float = 1.0, timer: Callable[[], float] = time.monotonic) -> None:
        if not 0 <= speed <= FASTEST:
            raise InputError(Problem(problem=f"the speed is {speed:g}", fix=f"choose one from 0 to {FASTEST}"))
        self.engine, self.store = engine, engine.store
        self.speed, self.timer = speed, timer
        self.state_file: Path | None = None
        self.page: Callable[[Engine], str] | None = None
        self.catalog = Catalog(engine.world)
        self.listings: OrderedDict[str, tuple[int, list[Object]]] = OrderedDict()  # those being read page by page
        self._recorder = Recorder(engine.store)
        self._steps_seen = self._doubts_seen = 0
        for controller in upkeep.controllers():
            engine.add_controller(controller)
        engine.settle()
        self.history = History(engine.store)
        engine.observers.append(self.history.record)
        self._caught_up = timer()

    def catch_up(self) -> None:
        """Play what follows from the latest writes, and the time that has passed."""
        now = self.timer()
        elapsed, self._caught_up = now - self._caught_up, now
        self.advance(elapsed * self.speed)
        if self.speed > 1:  # or a clock that is faster than the engine would leave it ever further behind
            self._caught_up = self.timer()

    def advance(self, seconds: float) -> None:
        try:
            self.engine.advance(seconds)
        except Exception:  # one odd object must not take the cluster down
            _log.exception("a controller or the scheduler failed, so the cluster may be behind")
        if len(self.engine.doubts) > self._doubts_seen:
            for doubt in islice(self.engine.doubts, self._doubts_seen, None):
                _log.warning("cannot tell: %s: %s", doubt.subject, doubt.message)
            self._doubts_seen = len(self.engine.doubts)
        steps = self.engine.steps
        self._recorder.note(steps[self._steps_seen :])
        if len(steps) > _MOST_STEPS:
            del steps[: -_MOST_STEPS // 2]
        self._steps_seen = len(steps)
        if self.history.positions.get("Event"):
            self.publish_events()

    def publish_events(self) -> None:
        self._recorder.publish(self.engine.now)
        self.engine.dispatch()

    def idle_seconds(self) -> float | None:
        """How long, in real time, until something is due."""
        wake = self.engine.next_wake()
        return None if wake is None or not self.speed else max(0.0, wake - self.engine.now) / self.speed
