"""The pods that a selector covers, counted by label set, so that a budget's cost does not grow with its replicas."""

from collections.abc import Hashable

from moorage.model.objects import Labels, Owner
from moorage.model.pod import Pod
from moorage.model.selectors import Selector
from moorage.store import Store


class Cohort:
    """The pods of one namespace that have the same labels and owners."""

    __slots__ = ("healthy", "labels", "names", "owners")

    def __init__(self, pod: Pod) -> None:
        self.labels, self.owners = pod.labels, pod.owners
        self.names: dict[str, None] = {}
        self.healthy = 0


class _Cohorts:
    def __init__(self) -> None:
        self._cohorts: dict[tuple[str, Labels, tuple[Owner, ...]], Cohort] = {}
        self.filed: dict[Hashable, dict[Cohort, None]] = {}

    def change(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None:
            cohort = self._cohorts.get((new.namespace, new.labels, new.owners))
            if cohort is None:
                cohort = self._cohorts[new.namespace, new.labels, new.owners] = Cohort(new)
                for place in _places(new):
                    self.filed.setdefault(place, {})[cohort] = None
            cohort.names[new.name] = None
            cohort.healthy += new.ready_since is not None and new.deleted is None
        if old is not None:
            before = self._cohorts[old.namespace, old.labels, old.owners]
            before.healthy -= old.ready_since is not None and old.deleted is None
            if new is None or before is not cohort:
                del before.names[old.name]
            if not before.names:
                del self._cohorts[old.namespace, old.labels, old.owners]
                for place in _places(old):
                    del self.filed[place][before]
                    if not self.filed[place]:
                        del self.filed[place]


def _places(pod: Pod) -> list[Hashable]:
    return [pod.namespace, *[(pod.namespace, label) for label in pod.labels.items()]]


def covered(store: Store, namespace: str, selector: Selector) -> list[Cohort]:
    filed = store.follower("Pod", _Cohorts).filed
    choices: list[list[Hashable]] = [[(namespace, label) for label in labels] for labels in selector.anchors]
    choices.append([namespace])
    places = min(choices, key=lambda choice: sum(len(filed.get(place, ())) for place in choice))
    return [cohort for place in places for cohort in filed.get(place, ()) if selector.matches(cohort.labels)]
