"""What a HorizontalPodAutoscaler does whatever its metrics say: it brings its target within its limits."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects, itself
from moorage.model.decoding import revised
from moorage.model.effects import Update
from moorage.model.kinds import SCALABLE
from moorage.model.objects import Key, Object
from moorage.store import Change, Index, World

SCALER = "HorizontalPodAutoscaler"


def target_of(scaler: Object) -> Key:
    target = scaler.spec.get("scaleTargetRef") or {}
    return str(target.get("kind")), scaler.namespace, str(target.get("name"))


_BY_TARGET = Index(lambda scaler: (target_of(scaler),))


def _scalers(world: World, changes: list[Change]) -> Iterable[Key]:
    return [one.key for _, new in changes if new is not None for one in world.store.lookup(SCALER, _BY_TARGET, new.key)]


def _reconcile(world: World, key: Key) -> Effects:
    scaler = world.store.get(key)
    target = world.store.get(target_of(scaler)) if scaler and not world.complete else None
    if scaler is None or target is None or target.kind not in SCALABLE or target.deleted is not None:
        return
    replicas = target.spec.get("replicas", 1)
    wanted = min(max(replicas, scaler.spec.get("minReplicas") or 1), scaler.spec["maxReplicas"])
    if replicas and wanted != replicas:  # a target that is scaled to 0 turns its autoscaler off
        scaled = revised(target, target.raw | {"spec": target.spec | {"replicas": wanted}})
        yield Update(
            scaled, f"scaled to {wanted}, the {'minimum' if wanted > replicas else 'maximum'} of {scaler.title}"
        )


CONTROLLER = Controller("horizontal-pod-autoscaler", _reconcile, {SCALER: itself, **dict.fromkeys(SCALABLE, _scalers)})
