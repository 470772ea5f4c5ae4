"""Pods that are meant to finish are told when to, so that whoever waits for one, as helm does, goes on."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.controllers.nodes.script import RUNS_FOR
from moorage.model.decoding import memo_key, revised
from moorage.model.dotted import with_value
from moorage.model.effects import Write
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.store import Change, World

JOB_TIME = memo_key("JobTime", "", "jobs")
_HOOK, _HOOK_SECONDS = "helm.sh/hook", 1.0


def _time_for(world: World, pod: Pod) -> float | None:
    """That of `--jobs-take`. Without it, only helm's hooks end."""
    if pod.shape.spec.get("restartPolicy", "Always") == "Always" or not pod.active or RUNS_FOR in pod.annotations:
        return None
    if setting := world.store.get(JOB_TIME):
        return float(setting.spec["seconds"])
    jobs = (world.store.find("Job", owner.name, pod.namespace) for owner in pod.owners if owner.kind == "Job")
    return _HOOK_SECONDS if any(obj and _HOOK in obj.annotations for obj in (pod, *jobs)) else None


def _new_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    return [new.key for old, new in changes if old is None and _time_for(world, new) is not None]


def _annotate(world: World, key: Key) -> Effects:
    if (pod := world.store.pod(key)) and (seconds := _time_for(world, pod)) is not None:
        annotations = {**pod.annotations, RUNS_FOR: f"{seconds:.0f}s"}
        yield Write(revised(pod, with_value(pod.raw, "metadata.annotations", annotations)))


CONTROLLER = Controller("sandbox", _annotate, {"Pod": _new_pods})
