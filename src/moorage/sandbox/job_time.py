"""`--jobs-take`: the pods of every Job are told when to end, so that whoever waits for one, as helm does, goes on."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.controllers.nodes.script import RUNS_FOR
from moorage.model.decoding import memo_key, revised
from moorage.model.effects import Write
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.sandbox.wire import with_value
from moorage.store import Change, World

JOB_TIME = memo_key("JobTime", "", "jobs")


def _is_endless(pod: Pod) -> bool:
    return pod.active and any(owner.kind == "Job" for owner in pod.owners) and RUNS_FOR not in pod.annotations


def _new_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    return [new.key for old, new in changes if old is None and _is_endless(new)] if world.store.get(JOB_TIME) else ()


def _annotate(world: World, key: Key) -> Effects:
    pod, setting = world.store.pod(key), world.store.get(JOB_TIME)
    if pod and setting and _is_endless(pod):
        annotations = {**pod.annotations, RUNS_FOR: f"{setting.spec['seconds']:.0f}s"}
        yield Write(revised(pod, with_value(pod.raw, "metadata.annotations", annotations)))


CONTROLLER = Controller("sandbox", _annotate, {"Pod": _new_pods})
