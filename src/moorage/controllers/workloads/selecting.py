"""Which objects select which labels."""

from collections.abc import Iterable

from moorage.controllers.workloads.templates import labels_in
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Key, Object
from moorage.model.selectors import Selector, SelectorIndex, equal_to, label_selector
from moorage.store import Store


def selector_of(obj: Object) -> Selector:
    raw = obj.spec.get("selector")
    return equal_to(raw) if obj.kind == "ReplicationController" else label_selector(raw)


def own_selector(workload: Object) -> Selector:
    """A dump is not validated, and a workload that does not select its own pods would make them without end."""
    selector, template = selector_of(workload), workload.spec.get("template") or {}
    if not (workload.name and template.get("spec") and selector.matches(labels_in(template))):
        problem = "it needs a name, a pod template, and a selector that matches the template's labels"
        raise InputError(Problem.about(workload, problem, "give the whole object, as kubectl prints it", "spec"))
    return selector


class _Selectors:
    def __init__(self) -> None:
        self._selectors: dict[str, dict[Key, Selector]] = {}
        self._indexes: dict[str, SelectorIndex[Key]] = {}

    def change(self, old: Object | None, new: Object | None) -> None:
        if old is not None and new is not None and old.spec.get("selector") == new.spec.get("selector"):
            return
        if old is not None:
            del self._selectors[old.namespace][old.key]
            self._indexes.pop(old.namespace, None)
        if new is not None:
            self._selectors.setdefault(new.namespace, {})[new.key] = selector_of(new)
            self._indexes.pop(new.namespace, None)

    def matching(self, obj: Object) -> Iterable[Key]:
        selectors = self._selectors.get(obj.namespace)
        if not selectors:
            return ()
        if obj.namespace not in self._indexes:
            self._indexes[obj.namespace] = SelectorIndex((selector, key) for key, selector in selectors.items())
        return self._indexes[obj.namespace].matching(obj.labels)


def selecting(store: Store, kind: str, objects: Iterable[Object]) -> list[Key]:
    """The objects of this kind whose selector matches any of these."""
    distinct = {(obj.namespace, obj.labels): obj for obj in objects}
    if not distinct:
        return []
    selectors = store.follower(kind, _Selectors)
    return list(dict.fromkeys(key for obj in distinct.values() for key in selectors.matching(obj)))
