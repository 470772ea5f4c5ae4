"""What all workload controllers do in the same words."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

from moorage.controllers import Effects
from moorage.model.decoding import with_status
from moorage.model.effects import Create, Delete, Effect, Event, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Object, RawObject, set_condition
from moorage.model.pod import Pod
from moorage.store import World


def scaled(value: int | str | None, total: int, up: bool) -> int:
    """A number, or a percentage of `total` rounded up or down."""
    if not isinstance(value, str):
        return value or 0
    hundredths = int(value.removesuffix("%")) * total
    return -(-hundredths // 100) if up else hundredths // 100


def field(spec: RawObject, name: str, default: Any) -> Any:
    """For fields in which 0 is a value."""
    value = spec.get(name)
    return default if value is None else value


def may_create(world: World, owner: Object) -> bool:
    namespace = world.store.find("Namespace", owner.namespace)
    return owner.deleted is None and (namespace is None or namespace.deleted is None)


def create_pods(world: World, owner: Object, creations: Iterable[Create]) -> Generator[Effect, Any, Refusal | None]:
    """It stops at the first refusal, and returns it."""
    if not may_create(world, owner):
        return None
    for creation in creations:
        try:
            pod = yield creation
        except Refusal as refusal:
            yield Event(owner, "FailedCreate", f"Error creating: {refusal.message}", warning=True)
            return refusal
        yield Event(owner, "SuccessfulCreate", f"Created pod: {pod.name}")
    return None


def delete_pods(owner: Object, pods: Iterable[Pod], cause: str) -> Effects:
    for pod in list(pods):
        yield Delete(pod, cause)
        yield Event(owner, "SuccessfulDelete", f"Deleted pod: {pod.name}")


def with_condition(status: RawObject, condition: RawObject, now: float) -> RawObject:
    holder = {"status": dict(status)}
    set_condition(holder, condition, now)
    return holder["status"]


def restated(obj: Object, status: RawObject) -> Object:
    """With this status, or the same object if that is no news. A field that is None is left out."""
    status = {name: value for name, value in status.items() if value is not None}
    return obj if status == obj.status else with_status(obj, status)


def restate(obj: Object, status: RawObject) -> Iterator[Write]:
    if (stated := restated(obj, status)) is not obj:
        yield Write(stated)
