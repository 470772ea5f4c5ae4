"""Spare a parked pod the news that cannot help it, as upstream's queueing hints do.

Without this, each step of a drain or an outage would try every Pending pod again.
"""

from collections.abc import Iterable
from functools import lru_cache

from moorage.model.node import Node
from moorage.model.objects import Key, Labels
from moorage.model.pod import Pod
from moorage.model.rules import HOSTNAME, Rules
from moorage.model.selectors import Selector, SelectorIndex
from moorage.model.taints import UNSCHEDULABLE, tolerated
from moorage.scheduler.profile import Profile


class Listeners:
    """Parked pods, by the selectors of their rules. One that has left the queue may still be listed."""

    def __init__(self) -> None:
        self._keys: dict[Selector, dict[Key, None]] = {}
        self._index: SelectorIndex[Selector] = SelectorIndex()

    def __bool__(self) -> bool:
        return bool(self._keys)

    def copy(self) -> "Listeners":
        twin = Listeners()
        twin._keys = {selector: dict(keys) for selector, keys in self._keys.items() if keys}
        twin._index = SelectorIndex((selector, selector) for selector in twin._keys)
        return twin

    def add(self, key: Key, selectors: Iterable[Selector]) -> None:
        for selector in selectors:
            if selector not in self._keys:
                self._keys[selector] = {}
                self._index.add(selector, selector)
            self._keys[selector][key] = None

    def take(self, label_sets: Iterable[Labels]) -> list[Key]:
        taken: list[Key] = []
        for labels in label_sets:
            for selector in self._index.matching(labels):
                taken += self._keys[selector]
                self._keys[selector].clear()
        return taken


def heeded_by(pod: Pod, profile: Profile) -> list[Selector] | None:
    """The pods that can let it in other than by leaving an open node. None if there is no telling."""
    return _selectors(pod.shape.rules) if profile.is_ordinary and not pod.shape.group else None


@lru_cache(maxsize=4096)
def _selectors(rules: Rules) -> list[Selector] | None:
    spread = [constraint for constraint in rules.spread if constraint.required]
    if tolerated(UNSCHEDULABLE, rules.tolerations) or any(constraint.honours_taints for constraint in spread):
        return None
    return [*(one.selector for one in spread), *(term.selector for term in rules.pod_terms if term.weight is None)]


def fails_like_its_twins(pod: Pod, profile: Profile) -> bool:
    """Whether its verdict rests on nothing but its spec, labels and owners."""
    return profile.is_ordinary and not (pod.shape.volumes or pod.shape.claims or pod.shape.group)


def frees_only_shut_room(pod: Pod, node: Node | None) -> bool:
    """Whether its node is cordoned, and it keeps no pod off any other."""
    terms = pod.shape.rules.pod_terms
    reaches_out = any(term.repels and term.weight is None and term.topology_key != HOSTNAME for term in terms)
    return node is not None and node.unschedulable and not reaches_out
