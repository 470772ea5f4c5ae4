"""Controllers: functions of the store and the clock that yield effects.

A controller is loaded when the store first holds one of its kinds, so a plan pays only for those that it needs.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

from msgspec import Struct

from moorage.model.effects import Effect
from moorage.model.objects import Key
from moorage.store import Change, World

# The engine carries out each effect as it is yielded, sends back the stored object, and throws a Refusal in.
Effects: TypeAlias = Generator[Effect, Any, None]
Watch: TypeAlias = Callable[[World, list[Change]], Iterable[Key]]


class Controller(Struct, eq=False):
    name: str  # as events name their source
    reconcile: Callable[[World, Key], Effects]  # once its effects are applied, a second call writes nothing
    watches: Mapping[str, Watch]  # kind, or "*" for every kind -> the keys that a batch of its changes concerns


def itself(_: World, changes: list[Change]) -> Iterable[Key]:
    return [(new or old).key for old, new in changes]


def its_controller(kind: str) -> Watch:
    """Wake the object of this kind that controls the changed one."""

    def watch(_: World, changes: list[Change]) -> Iterable[Key]:
        keys: dict[Key, None] = {}
        owners, home = (), ""
        for change in changes:
            for obj in change:
                # Replicas come in runs, and share one tuple of owners with each other and their former selves.
                if obj is not None and (obj.owners is not owners or obj.namespace != home):
                    owners, home = obj.owners, obj.namespace
                    for owner in obj.owners:
                        if owner.controller and owner.kind == kind:
                            keys[kind, home, owner.name] = None
        return keys

    return watch


# Module -> the kinds that make it necessary. Each module has a CONTROLLER, which may be a tuple of several.
_MODULES = {
    "workloads.cron_job": "CronJob",
    "workloads.daemon_set": "DaemonSet",
    "workloads.deployment": "Deployment",
    "workloads.job": "Job",
    "workloads.replica_set": "ReplicaSet ReplicationController",
    "workloads.stateful_set": "StatefulSet",
    "garbage": "Namespace Node PodDisruptionBudget",  # a budget must find the stand-in's count, so it comes after
    "namespaces": "Namespace",
    "disruption": "PodDisruptionBudget",
    "pod_autoscaling": "HorizontalPodAutoscaler",
    "unseen_storage": "UnseenStorage.internal.moorage",
    "quota": "ResourceQuota",
    "volumes": "PersistentVolume PersistentVolumeClaim StorageClass",
    "devices": "DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice",
    "nodes": "Node",
}


def needed_for(kind: str) -> list[Controller]:
    found: list[Controller] = []
    for module, kinds in _MODULES.items():
        if kind in kinds.split():
            declared = import_module(f"{__name__}.{module}").CONTROLLER
            found += declared if isinstance(declared, tuple) else [declared]
    return found
