"""Apply, delete and scale, as kubectl does them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from moorage.engine.changes.finding import find_object
from moorage.engine.changes.playing import Change
from moorage.engine.journal import USER, Rejected, Step
from moorage.engine.loop import Engine
from moorage.model import effects
from moorage.model.decoding import revised
from moorage.model.errors import InputError, Problem, Refusal
from moorage.model.objects import Key, Object, RawObject

_SCALABLE = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
_AUTHORED = ("name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers")


class Apply(Change, frozen=True):
    objects: tuple[Object, ...]
    source: str = ""
    earlier: Mapping[Key, Object] = {}  # manifests among the sources, which count as having been applied before

    def __str__(self) -> str:
        return f"--apply {self.source or ', '.join(obj.title for obj in self.objects[:3])}"

    def begin(self, engine: Engine) -> None:
        from moorage.model.redaction import redact
        from moorage.model.snapshots import SNAPSHOT, record_of

        record = record_of(engine.store.get(SNAPSHOT))
        for obj in self.objects:
            wanted = _authored(obj)
            with suppress(Refusal):  # the journal has it
                self._apply(engine, obj, redact(wanted, record.salt) if record and record.salt else wanted)

    def _apply(self, engine: Engine, obj: Object, wanted: RawObject) -> None:
        from moorage.model.patch import LAST_APPLIED, client_side_apply

        live = engine.store.get(obj.key)
        if live is None:
            # Only a node's status is taken at creation. A pod's record of itself would cost more than it tells.
            raw = wanted if obj.kind == "Pod" else client_side_apply(None, wanted)
            engine.create(revised(obj, raw | {"status": obj.status} if obj.kind == "Node" else raw), cause="applied")
            return
        previous = None
        if (written := self.earlier.get(obj.key)) is not None:
            previous = _authored(written)
            previous["spec"] = {field: value for field, value in written.spec.items() if field != "replicas"}
            if not previous["spec"]:
                del previous["spec"]
        try:
            merged = client_side_apply(live.raw, wanted, previous)
        except Refusal as refusal:
            engine.steps.append(Step(engine.now, USER, Rejected(obj, refusal.with_traceback(None))))
            return
        stored = engine.update(revised(obj, merged), cause="applied").obj
        if (
            obj.kind in _SCALABLE
            and "replicas" not in obj.spec
            and live.spec.get("replicas") != stored.spec["replicas"]
        ):
            note = "was applied with replicas before and without now, so kubectl apply resets them to 1"
            engine.notes[f"{obj.title} {note}"] = None
        if previous is None and "template" in obj.spec and LAST_APPLIED not in live.annotations:
            note = "has no record of what was last applied, so fields that the manifest leaves out stay as they are"
            engine.notes[f"{obj.title} {note}"] = None


def _authored(obj: Object) -> RawObject:
    """Without what only the server writes, which a manifest that was cut from a dump still has."""
    metadata = {field: value for field, value in obj.raw["metadata"].items() if field in _AUTHORED}
    if obj.namespace:
        metadata["namespace"] = obj.namespace
    return {field: value for field, value in obj.raw.items() if field != "status"} | {"metadata": metadata}


class Delete(Change, frozen=True):
    target: str

    def __str__(self) -> str:
        return f"--delete {self.target}"

    def begin(self, engine: Engine) -> None:
        engine.apply(effects.Delete(find_object(self, engine.store, self.target), str(self)))


class Scale(Change, frozen=True):
    target: str
    replicas: int

    @classmethod
    def parse(cls, text: str) -> Self:
        target, _, count = text.rpartition("=")
        if not (target and count.isascii() and count.isdigit() and len(count) < 10):
            problem, fix = f'"{text}" gives no number of replicas', "write KIND/NAME=N, as in deploy/web=5"
            raise InputError(Problem(subject="--scale", problem=problem, fix=fix))
        return cls(target, int(count))

    def __str__(self) -> str:
        return f"--scale {self.target}={self.replicas}"

    def begin(self, engine: Engine) -> None:
        obj = find_object(self, engine.store, self.target)
        if obj.kind not in _SCALABLE:
            raise self.refuse(f"a {obj.kind} cannot be scaled here", f"name a {', '.join(_SCALABLE)}")
        scaled = revised(obj, obj.raw | {"spec": obj.spec | {"replicas": self.replicas}})
        with suppress(Refusal):  # the journal has it
            engine.update(scaled, cause=f"scaled to {self.replicas}")
