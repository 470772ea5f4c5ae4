"""Apply manifests as the tool that deployed them would: kubectl, server-side apply, or helm with its hooks."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from moorage.engine.changes.playing import Change, play_out
from moorage.engine.journal import USER, Rejected, Step
from moorage.engine.loop import Engine
from moorage.model.decoding import revised
from moorage.model.defaults import default_object
from moorage.model.effects import Delete
from moorage.model.errors import Doubt, Refusal
from moorage.model.hooks import INSTALL, UPGRADE, hook_events, hook_weight, replaces_its_forerunner
from moorage.model.kinds import SCALABLE
from moorage.model.objects import LAST_APPLIED, Key, Object, RawObject
from moorage.model.snapshots import SNAPSHOT, record_of
from moorage.model.unseen import unseen_key

_AUTHORED = ("name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers")
_RUNNING = ("Job", "Pod")
_HOOK_TIME = {"moorage/runs-for": "10s"}


class Apply(Change, frozen=True):
    objects: tuple[Object, ...]
    source: str = ""
    namespace: str = ""  # that was given for manifests that name none
    earlier: Mapping[Key, Object] = {}  # manifests among the sources, which count as having been applied before

    def __str__(self) -> str:
        return f"--apply {self.source or ', '.join(obj.title for obj in self.objects[:3])}"

    def begin(self, engine: Engine) -> None:
        for stage in self._stages(engine):
            self._write(engine, stage)

    def play(self, engine: Engine) -> None:
        for stage in self._stages(engine):
            self._write(engine, stage)
            play_out(engine)

    def _stages(self, engine: Engine) -> Iterator[list[Object]]:
        """helm waits for each hook before it goes on. Where no release is seen, it may be an install or an upgrade."""
        plain = [obj for obj in self.objects if not hook_events(obj)]
        hooks = sorted(filter(hook_events, self.objects), key=lambda hook: (hook_weight(hook), hook.kind in _RUNNING))
        installed = any(obj.namespace and engine.store.get(obj.key) for obj in plain)
        events = UPGRADE if installed else INSTALL | UPGRADE
        due = [(hook, hook_events(hook) & events) for hook in hooks]
        yield from ([hook] for hook, when in due if any(event.startswith("pre-") for event in when))
        yield plain
        yield from ([hook] for hook, when in due if any(event.startswith("post-") for event in when))

    def _write(self, engine: Engine, objects: list[Object]) -> None:
        from moorage.model.patch import client_side_apply
        from moorage.model.redaction import redact

        record = record_of(engine.store.get(SNAPSHOT))
        for obj in objects:
            if obj.kind == "PersistentVolumeClaim" and engine.store.get(unseen_key(obj.namespace, obj.name)):
                continue  # it exists, and its stand-in has no spec to hold this one against
            if obj.kind == "ServiceAccount" and record and engine.store.get(obj.key):
                continue  # a snapshot has only its name
            if hook_events(obj):
                _make_way(engine, obj)
            wanted = redact(_authored(obj), record.salt) if record and record.salt else _authored(obj)
            with suppress(Refusal):  # the journal has it
                if (live := engine.store.get(obj.key)) is not None:
                    self._update(engine, obj, live, wanted)
                    continue
                if hook_events(obj):
                    wanted = _ending(wanted)
                # Only a node's status is taken at creation. A pod's record of itself would cost more than it tells.
                raw = wanted if obj.kind == "Pod" else client_side_apply(None, wanted)
                raw = raw | {"status": obj.status} if obj.kind == "Node" else raw
                engine.create(revised(obj, raw), cause="applied")

    def _update(self, engine: Engine, obj: Object, live: Object, wanted: RawObject) -> None:
        from moorage.model.patch.reapplying import reapplied
        from moorage.model.patch.three_way import client_side_apply, recording_itself

        previous = None
        if (written := self.earlier.get(obj.key)) is not None:
            previous = _authored(written)
            previous["spec"] = {field: value for field, value in written.spec.items() if field != "replicas"}
            if not previous["spec"]:
                del previous["spec"]
        try:
            managed = reapplied(live.raw, recording_itself(wanted))
            merged = managed or client_side_apply(live.raw, wanted, previous)
        except Refusal as refusal:
            engine.steps.append(Step(engine.now, USER, Rejected(obj, refusal.with_traceback(None))))
            return
        stored = live
        if _substance(default_object(merged, engine.world.features)) != _substance(live.raw):
            stored = engine.update(revised(obj, merged), cause="applied").obj
        if obj.kind in SCALABLE and "replicas" not in obj.spec and live.spec.get("replicas") != stored.spec["replicas"]:
            engine.notes[f"{obj.title} was applied with replicas before and without now, which resets them to 1"] = None
        if not (managed or previous or LAST_APPLIED in live.annotations):
            _tell_of_leftovers(engine, stored, wanted)


def _substance(raw: RawObject) -> RawObject:
    """Without the records of who applied what."""
    annotations = (raw["metadata"].get("annotations") or {}) | {LAST_APPLIED: ""}
    return raw | {"metadata": raw["metadata"] | {"annotations": annotations, "managedFields": None}}


def _make_way(engine: Engine, hook: Object) -> None:
    """Under any policy, a forerunner that only this play has made would be gone by now."""
    live = engine.store.get(hook.key)
    if live is not None and (replaces_its_forerunner(hook) or "resourceVersion" not in live.raw["metadata"]):
        engine.apply(Delete(live, "helm makes its hook anew", grace=0))
        engine.settle()


def _ending(hook: RawObject) -> RawObject:
    """A hook's pod must end for helm to go on."""
    if hook["kind"] == "Job":
        return hook | {"spec": hook["spec"] | {"template": _timed(hook["spec"]["template"])}}
    return _timed(hook) if hook["kind"] == "Pod" else hook


def _timed(pod: RawObject) -> RawObject:
    metadata = pod.get("metadata") or {}
    if pod["spec"].get("restartPolicy") not in ("Never", "OnFailure"):
        return pod
    return pod | {"metadata": metadata | {"annotations": _HOOK_TIME | (metadata.get("annotations") or {})}}


def _tell_of_leftovers(engine: Engine, stored: Object, wanted: RawObject) -> None:
    """Nothing says what was applied before, so what the manifest leaves out has stayed."""
    from moorage.model.defaults.pods import template_spec
    from moorage.model.patch.reapplying import HELM_RELEASE

    if template_spec(stored.raw) == template_spec(default_object(wanted, engine.world.features)):
        return
    if HELM_RELEASE in stored.annotations:
        message = "its pods have fields that the manifest leaves out, and helm removes those that it set"
        fix = "to tell which, use moorage snapshot, or kubectl get --show-managed-fields"
        engine.doubts[Doubt(stored.title, f"{message}: {fix}")] = None
    else:
        note = "has no record of what was last applied, so fields that the manifest leaves out stay as they are"
        engine.notes[f"{stored.title} {note}"] = None


def _authored(obj: Object) -> RawObject:
    """Without what only the server writes, which a manifest that was cut from a dump still has."""
    metadata = {field: value for field, value in obj.raw["metadata"].items() if field in _AUTHORED}
    if obj.namespace:
        metadata["namespace"] = obj.namespace
    return {field: value for field, value in obj.raw.items() if field != "status"} | {"metadata": metadata}
