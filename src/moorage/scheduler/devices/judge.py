"""The verdict on one set of claims in each situation, found once and only when a node in it is asked about."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from moorage.model.devices.wishes import Wish
from moorage.scheduler.arrays import Mask, Rows
from moorage.scheduler.devices.alpha import AlphaSearch
from moorage.scheduler.devices.inventory import Inventory
from moorage.scheduler.devices.menu import Fault, Menu, lens_for
from moorage.scheduler.devices.search import OutOfSteps, Pick, Search
from moorage.scheduler.devices.situations import Layout, Situations
from moorage.scheduler.plugin import Context

MOST_STEPS = 200_000  # for one node
_MOST_STEPS_IN_ALL = 600_000  # of searches that give up, for one set of claims
_SHORT_SEARCH = 2_000


class Verdict(IntEnum):
    UNKNOWN, FITS, NO_ROOM, INVALID_POOLS, FAULT, TOO_HARD = range(6)


class Judge:
    def __init__(self, context: Context, situations: Situations, wishes: Sequence[Wish]) -> None:
        self._features, self._classes = context.features, context.shared(Inventory).classes
        self.situations, self.wishes = situations, wishes
        self.points = np.zeros(0)
        self.picks: dict[int, list[Pick]] = {}
        self.faults: dict[int, Fault] = {}
        self._verdicts = np.zeros(0, dtype=np.int8)
        self._menus: dict[tuple[Layout, ...], Menu] = {}
        self._wasted = 0

    def verdicts(self, codes: Rows, among: Mask) -> "np.ndarray[tuple[int, ...], np.dtype[np.int8]]":
        if (more := len(self.situations.known) - len(self._verdicts)) > 0:
            self._verdicts, self.points = np.pad(self._verdicts, (0, more + 64)), np.pad(self.points, (0, more + 64))
        found = self._verdicts.take(codes)
        unknown = (found == 0) & among
        if not np.count_nonzero(unknown):
            return found
        for code in dict.fromkeys(codes[unknown].tolist()):
            self._verdicts[code] = self._decide(code)
        return self._verdicts.take(codes)

    def menu(self, code: int) -> Menu:
        layouts = tuple([look.layout for look in self.situations.known[code]])
        if layouts not in self._menus:
            self._menus[layouts] = Menu(self.wishes, self._classes, layouts)
        return self._menus[layouts]

    def search(self, code: int) -> Search:
        kind = Search if self._features["device_search_moves_on"] else AlphaSearch
        return kind(self.menu(code), self.situations.known[code], self._features)

    def _decide(self, code: int) -> Verdict:
        search = self.search(code)
        try:
            fits = search.run(MOST_STEPS if self._wasted < _MOST_STEPS_IN_ALL else _SHORT_SEARCH)
        except Fault as fault:
            self.faults[code] = fault.with_traceback(None)
            return Verdict.FAULT
        except OutOfSteps:
            self._wasted += search.steps
            return Verdict.TOO_HARD
        if not fits:
            invalid = any(flaw.kind == "invalid" for flaw in search.menu.flaws)
            return Verdict.INVALID_POOLS if invalid else Verdict.NO_ROOM
        self.picks[code] = search.picks
        self.points[code] = sum(request.points for _, request in {(c.claim, c.request) for c, _ in search.picks})
        return Verdict.FITS


def judge_for(context: Context, wishes: tuple[Wish, ...]) -> Judge:
    inventory = context.shared(Inventory)
    situations = inventory.situations(lens_for(wishes, inventory.classes))
    return situations.judge(wishes, lambda: Judge(context, situations, wishes))
