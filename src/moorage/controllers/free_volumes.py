"""The volumes that wait for a claim, sorted so that a claim meets only those that may serve it."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import count

from moorage.model.objects import Object
from moorage.model.volumes import Claim, Traits, volume_of

_Label = tuple[str, str] | None  # every volume is filed under None, too
_Entry = tuple[int, int, Object]  # the size, and a number that says which came first


class FreeVolumes:
    def __init__(self) -> None:
        self._piles: dict[tuple[str, _Label], dict[Traits, list[_Entry]]] = {}
        self._numbers: dict[str, int] = {}
        self._counter = count(1)

    def change(self, old: Object | None, new: Object | None) -> None:
        number = 0
        if old is not None and (number := self._numbers.pop(old.name, 0)):
            volume = old.view(volume_of)
            for label in (None, *old.labels.items()):
                piles = self._piles[volume.storage_class, label]
                pile = piles[volume.traits]
                del pile[bisect_left(pile, (volume.size, number))]
                if not any(piles.values()):
                    del self._piles[volume.storage_class, label]
        if new is not None and (volume := new.view(volume_of)).available:
            number = self._numbers[new.name] = number or next(self._counter)
            for label in (None, *new.labels.items()):
                piles = self._piles.setdefault((volume.storage_class, label), {})
                insort(piles.setdefault(volume.traits, []), (volume.size, number, new))

    def smallest_for(self, claim: Claim) -> list[Object]:
        """Of each sort that serves the claim, the smallest that it selects. Among equals, the oldest is first."""
        anchors: Iterable[Iterable[_Label]] = claim.selector.anchors or [(None,)]
        choices = [list(self._serving(claim, labels)) for labels in anchors]
        found = []
        for pile in min(choices, key=lambda piles: sum(map(len, piles))):
            for index in range(bisect_left(pile, (claim.size,)), len(pile)):
                if claim.selector.matches(pile[index][2].labels):
                    found.append(pile[index])
                    break
        return [obj for _, _, obj in sorted(found)]

    def _serving(self, claim: Claim, labels: Iterable[_Label]) -> Iterator[list[_Entry]]:
        for label in labels:
            piles = self._piles.get((claim.storage_class, label), {})
            yield from (pile for traits, pile in piles.items() if traits.serve(claim.traits))
