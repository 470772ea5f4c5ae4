"""A pod's way through all of admission but the quota is kept as a verdict, which serves every like pod."""

from collections.abc import Hashable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, json

from moorage.admission import priorities, runtime_classes
from moorage.admission.outlines import filled_in, outline_of
from moorage.admission.request import Plugin, Request, private
from moorage.admission.tolerations import add_default_tolerations
from moorage.model.decoding import revised, shape_of
from moorage.model.errors import Doubt, Refusal
from moorage.model.kinds import invalid
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.shape import LazyShape, Shape
from moorage.model.validation import prepared, validate_metadata
from moorage.store import World

if TYPE_CHECKING:
    from moorage.admission.policies import Policies

from moorage.admission.order import run_plugins
from moorage.admission.request import Admitted

_MOST_VERDICTS = 32768


class _Verdict(Struct, gc=False):
    shape: Shape
    annotations: dict[str, str] | None = None
    metadata: RawObject | None = None  # the fields that a policy changed
    node: str = ""  # if a policy set one
    warnings: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    deferred: tuple[Plugin, ...] = ()
    model: RawObject | None = None  # the spec as it was given, if others of its outline may follow it


class Verdicts:
    def __init__(self, world: World) -> None:
        self.world = world
        self.policies: Policies | None = None
        self._verdicts: dict[Hashable, _Verdict] = {}
        self._facts: dict[Hashable, Shape] = {}

    def forget(self) -> None:
        """Something that admission reads has changed."""
        self._verdicts.clear()
        self._facts.clear()

    def adopt(self, pod: Pod) -> Pod:
        key = (pod.shape, _copies_labels(pod.shape) and pod.labels)
        shape = self._facts.get(key)
        if shape is None:
            spec = dict(prepared(pod.shape, pod.labels, self.world.features).spec)
            request = Request(self.world, pod, {"metadata": {}, "spec": spec})
            for plugin in (priorities.set_pod_priority, add_default_tolerations, runtime_classes.apply_runtime_class):
                with suppress(Refusal):
                    plugin(request)
            if len(self._facts) >= _MOST_VERDICTS:
                self._facts.clear()
            shape = self._facts[key] = LazyShape(spec)
        return pod.admitted(shape)

    def admit(self, pod: Pod, user: str) -> Admitted:
        if pod.phase and (self.world.complete or self.world.loaded):
            pod = revised(pod, pod.raw | {"status": {}}).admitted(pod.shape)
        shape = pod.shape
        setting: Hashable
        if self.policies is not None:
            setting = pod.namespace, pod.labels, user, pod.node, bytes(pod.annotation_data), pod.owners, pod.finalizers
        else:
            # Pod Security reads one sort of annotation.
            confined = bool(pod.annotation_data) and b"apparmor" in bytes(pod.annotation_data) and pod.annotations
            setting = pod.namespace, _copies_labels(shape) and pod.labels, confined
        verdict = self._verdicts.get((shape, setting)) or self._verdict(pod, user, setting)
        if errors := validate_metadata(pod):
            raise invalid("Pod", pod.name, errors)
        if verdict.metadata or verdict.node:
            raw = pod.copy()
            raw["metadata"] |= verdict.metadata or {}
            raw["spec"] |= {"nodeName": verdict.node} if verdict.node else {}
            pod = revised(pod, raw)
        pod = pod.admitted(verdict.shape, verdict.annotations)
        if not verdict.deferred:
            return Admitted(pod, verdict.warnings, verdict.doubts)
        request = Request(self.world, pod, pod.copy(), None, user, "", verdict.warnings, verdict.doubts, mutating=False)
        for check in verdict.deferred:
            check(request)
        return Admitted(pod, request.warnings, request.doubts)

    def _verdict(self, pod: Pod, user: str, setting: Hashable) -> _Verdict:
        verdicts, spec = self._verdicts, pod.shape.spec
        if len(verdicts) >= _MOST_VERDICTS:
            verdicts.clear()
        limited = bool(self.world.store.in_namespace("LimitRange", pod.namespace))
        outline = outline_of(spec, limited) if self.policies is None else None  # a policy may read anything
        like = verdicts.get((outline, setting))
        if like is not None and like.model and (shape := filled_in(like.shape, like.model, spec)):
            verdict = _Verdict(shape, like.annotations, None, "", like.warnings, like.doubts)
        else:
            verdict, repeatable = self._judge(pod, user)
            if not repeatable:
                return verdict
            if outline:
                verdict.model, verdicts[outline, setting] = spec, verdict
        verdicts[pod.shape, setting] = verdict
        return verdict

    def _judge(self, pod: Pod, user: str) -> tuple[_Verdict, bool]:
        ready = prepared(pod.shape, pod.labels, self.world.features)
        spec = dict(ready.spec)
        if self.policies is None:
            # The built-in plugins read no raw metadata, so the pod's JSON can stay undecoded.
            request = Request(self.world, pod, {"metadata": {}, "spec": spec}, None, user)
            run_plugins(request, self.policies, ready.errors)
            annotations = request.raw["metadata"].get("annotations")
            verdict = _Verdict(Shape(spec), annotations, None, "", request.warnings, request.doubts)
        else:
            raw = pod.copy() | {"spec": spec | ({"nodeName": pod.node} if pod.node else {}), "status": {}}
            request = Request(self.world, pod, private(raw), None, user)
            run_plugins(request, self.policies, ready.errors)
            spec, before, after = dict(request.raw["spec"]), raw["metadata"], request.raw["metadata"]
            node = spec.pop("nodeName", "")
            changed = {field: after.get(field) for field in before | after if before.get(field) != after.get(field)}
            verdict = _Verdict(shape_of(json.encode(spec)), None, changed, "" if node == pod.node else node)
            verdict.warnings, verdict.doubts, verdict.deferred = request.warnings, request.doubts, request.deferred
        return verdict, request.repeatable


def _copies_labels(shape: Shape) -> bool:
    """Whether defaulting merges some of the pod's labels into its selectors."""
    return ("affinity" in shape.spec or "topologySpreadConstraints" in shape.spec) and shape.view(_names_label_keys)


def _names_label_keys(spec: RawObject) -> bool:
    return b'atchLabelKeys"' in json.encode((spec.get("affinity"), spec.get("topologySpreadConstraints")))
