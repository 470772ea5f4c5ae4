"""A stand-in for a claim or a volume is in doubt as soon as a pod that uses it needs a node."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.model.errors import Doubt
from moorage.model.objects import Key
from moorage.model.unseen import claim_names, unseen_key
from moorage.store import Change, World


def _needed(world: World, changes: list[Change]) -> Iterable[Key]:
    waiting = (new for _, new in changes if new is not None and not new.node and new.active)
    keys = (unseen_key(pod.namespace, name) for pod in waiting for name in claim_names(pod.shape))
    return filter(world.store.get, keys)


def _doubt(_: World, key: Key) -> Effects:
    message = (
        "a running pod uses it, but it or its volume is not in the sources, so the zone or node that it ties pods to"
    )
    yield Doubt(
        f"PersistentVolumeClaim {key[1]}/{key[2]}", f"{message} is unknown: add kubectl get pvc,pv,sc -A -o json"
    )


CONTROLLER = Controller("unseen-storage", _doubt, {"Pod": _needed})
