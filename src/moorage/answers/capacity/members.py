"""The workloads of a mix, and how each is made to run more pods."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from moorage.answers.samples import bare_pod, template_in
from moorage.answers.workloads import Workloads, wanted_by
from moorage.controllers.workloads.actions import scaled
from moorage.engine import Engine
from moorage.engine.changes import Scale
from moorage.engine.changes.finding import find_object
from moorage.model.errors import InputError, Problem, Refusal
from moorage.model.objects import Key, Object, RawObject
from moorage.model.quantity import milli

_MEMBER = re.compile(r"(.+?)(?:=(\d{1,6}))?", re.ASCII)
_PART = re.compile(r"([\d.]+m?)(cpu|gpu)s?|([\d.]+[kKMGT]i?)", re.ASCII)
_FIX = "write KIND/NAME or a size, with =N for its share of a mix: deploy/api=3, or 500mcpu,1Gi,1gpu"


class Member(Struct):
    title: str
    weight: int
    pod: Object  # one like its own, without an owner
    scalable: Object | None = None  # then its own controller makes the pods, with their claims

    def grow(self, engine: Engine, units: int) -> None:
        if self.scalable is None:
            with suppress(Refusal):  # the journal has it
                for _ in range(units * self.weight):
                    engine.create(self.pod)
        else:
            replicas = wanted_by(engine.store.get(self.scalable.key)) or 0
            Scale(f"{self.scalable.kind}/{self.scalable.path}", replicas + units * self.weight).begin(engine)

    @property
    def key(self) -> Key | None:
        return self.scalable.key if self.scalable else None

    def surge(self, units: int) -> int:
        """The extra pods of a rollout, once it has grown by so many units."""
        limits = (self.scalable.spec.get("strategy") or {}).get("rollingUpdate") if self.scalable else None
        replicas = (wanted_by(self.scalable) or 0) + units * self.weight
        return min(scaled(limits.get("maxSurge"), replicas, up=True), replicas) if limits else 0


def members_of(engine: Engine, of: str | Sequence[str] | Mapping[str, int], namespace: str) -> list[Member]:
    texts = [f"{target}={weight}" for target, weight in of.items()] if isinstance(of, Mapping) else of
    members: dict[str, Member] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        found = _MEMBER.fullmatch(text)
        if not found or not int(found[2] or 1):
            raise _refusal(text, "it asks for no pods")
        member = _member(engine, found[1], int(found[2] or 1), namespace)
        if members.setdefault(member.title, member) is not member:
            raise _refusal(text, "it is in the mix twice")
    return list(members.values())


def _member(engine: Engine, target: str, weight: int, namespace: str) -> Member:
    if "/" not in target:
        return Member(f"a pod of {target}", weight, bare_pod(_sized(target), namespace or "default"))
    obj = find_object("--of", engine.store, target, namespace)
    owner = engine.store.get(Workloads(engine.store)(obj))
    obj = owner if owner is not None and template_in(owner) else obj  # it would adopt or delete further pods
    template = template_in(obj)
    if template is None or obj.kind == "DaemonSet":
        raise _refusal(target, f"a {obj.kind} has no number of pods to raise")
    return Member(obj.title, weight, bare_pod(template, obj.namespace), None if wanted_by(obj) is None else obj)


def _sized(text: str) -> RawObject:
    resources: RawObject = {"requests": {}, "limits": {}}
    for part in text.split(","):
        try:
            if not (found := _PART.fullmatch(part)) or not milli(found[1] or found[3]):
                raise ValueError
        except ValueError:
            raise _refusal(text, f'"{part}" is no amount of CPU, memory or GPUs') from None
        if found[2] == "gpu":
            resources["limits"]["nvidia.com/gpu"] = found[1]
        else:
            resources["requests"][found[2] or "memory"] = found[1] or found[3]
    return {"spec": {"containers": [{"name": "main", "image": "unknown", "resources": resources}]}}


def _refusal(text: str, problem: str) -> InputError:
    return InputError(Problem(subject=f"--of {text}", problem=problem, fix=_FIX))
