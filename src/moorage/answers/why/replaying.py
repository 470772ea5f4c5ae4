"""Carrying out remedies on the engine, and writing them down for the user to carry out."""

from collections.abc import Sequence
from functools import partial, reduce
from shlex import join

from msgspec import json

from moorage.answers.why.remedies import Mutation, Remedy
from moorage.answers.why.values import Edit
from moorage.answers.words import counted
from moorage.answers.workloads import spec_path
from moorage.controllers.workloads.rosters import controller_of
from moorage.engine import Engine
from moorage.model.decoding import revised
from moorage.model.effects import Delete, Write
from moorage.model.kinds import describe
from moorage.model.objects import Key, Object, RawObject, clone

_REPLACED = frozenset(("Job", "PersistentVolumeClaim", "Pod", "ResourceClaim", "ResourceClaimTemplate"))
_KEPT = ("name", "namespace", "labels", "annotations")
_FILLED_AT_ADMISSION = ("priority", "preemptionPolicy", "overhead")


def in_spec(kind: str, mutation: Mutation) -> Mutation:
    return lambda raw: mutation(reduce(dict.__getitem__, spec_path(kind).split("."), raw))


def _unlabel(keys: tuple[str, ...], raw: RawObject) -> None:
    raw["metadata"]["labels"] = {key: value for key, value in raw["metadata"]["labels"].items() if key not in keys}


def _ungenerate(job: RawObject) -> None:
    """A new Job may not bring the selector that the API server made for the old one."""
    if not job["spec"].get("manualSelector"):
        job["spec"].pop("selector", None)
        labels = job["spec"]["template"].get("metadata", {}).get("labels", {})
        for key in [key for key in labels if key.endswith("controller-uid")]:
            del labels[key]


class Draft:
    """What some remedies make of each object. `holder` is the object in which the pod spec is written."""

    def __init__(self, engine: Engine, holder: Object | None, remedies: Sequence[Remedy]) -> None:
        self._engine, self._holder, self._remedies = engine, holder, remedies
        self._changes: dict[Key, tuple[Object, RawObject | None]] = {}
        for remedy in remedies:
            if remedy.spec and holder:
                self._note(holder, in_spec(holder.kind, remedy.spec))
                for job in engine.store.owned_by("Job", holder):  # a CronJob's run keeps the template that it had
                    if not job.status.get("completionTime"):
                        self._note(job, None)
            if remedy.labels and holder:
                self._note(holder, partial(_unlabel, remedy.labels))
            for key, mutation in remedy.objects:
                if (obj := engine.store.get(key)) is not None:
                    self._note(obj, mutation)

    def _note(self, obj: Object, mutation: Mutation | None) -> None:
        raw = self._changes[obj.key][1] if obj.key in self._changes else obj.copy()
        if mutation is not None and raw is not None:
            mutation(raw)
        self._changes[obj.key] = obj, raw if mutation else None

    def carry_out(self) -> None:
        """Raises Refusal. Pods come last, so that they meet what the other edits made."""
        engine, holder, changes = self._engine, self._holder, dict(self._changes)
        if holder and holder.kind == "Pod":  # so that it is tried anew, and gets new claims
            changes.setdefault(holder.key, (holder, holder.copy()))
        for obj, raw in sorted(changes.values(), key=lambda change: change[0] is holder):
            if raw is None:
                self._remove(obj)
            elif obj.kind in _REPLACED:
                self._replace(obj, clone(raw))
            else:
                engine.update(revised(obj, clone(raw)))
        for remedy in self._remedies:
            if remedy.nodes:
                from moorage.engine.changes import AddNodes

                AddNodes(like=remedy.nodes[0], count=remedy.nodes[1]).begin(engine)
        for pod in self._stale_pods():
            engine.apply(Delete(pod))

    def _stale_pods(self) -> list[Object]:
        """A controller does not replace a waiting pod just because its template or its claim's has changed."""
        holder, store = self._holder, self._engine.store
        if holder is None or holder.kind in _REPLACED:
            return []
        templated = any(key[0] == "ResourceClaimTemplate" for key in self._changes)
        if not (templated or (holder.key in self._changes and holder.kind not in ("Deployment", "DaemonSet"))):
            return []
        owners = [holder, *store.owned_by("ReplicaSet", holder), *store.owned_by("Job", holder)]
        return [pod for owner in owners for pod in store.owned_by("Pod", owner) if not pod.node]

    def _remove(self, obj: Object) -> None:
        self._engine.apply(Delete(obj))
        if obj.kind == "ResourceClaim" and (left := self._engine.store.get(obj.key)):
            self._engine.apply(Write(revised(left, left.raw | {"status": {}})))

    def _replace(self, obj: Object, raw: RawObject) -> None:
        raw["metadata"] = {field: value for field, value in raw["metadata"].items() if field in _KEPT}
        raw.pop("status", None)
        if obj.kind == "Pod" and obj.uid:
            for field in _FILLED_AT_ADMISSION:
                raw["spec"].pop(field, None)
        if obj.kind == "Job":
            _ungenerate(raw)
        self._engine.store.remove(obj.key)
        self._engine.create(revised(obj, raw))

    def edits(self) -> list[Edit]:
        edits = []
        for (kind, namespace, name), (obj, raw) in self._changes.items():
            edit = Edit(verb="delete", kind=kind, namespace=namespace, name=name)
            if raw is not None:
                if kind == "Job":
                    _ungenerate(raw := clone(raw))
                edit.verb = "edit" if not obj.uid else "replace" if kind in _REPLACED else "patch"
                edit.patch = _difference(obj.raw, raw)
            if obj.origin and not controller_of(self._engine.store, obj):
                edit.file, edit.line = obj.origin.file, obj.origin.line(_field(edit.patch[0]) if edit.patch else "")
            if raw is None or edit.patch:
                edits.append(edit)
        stale = self._stale_pods()
        return edits + [Edit(verb="delete", kind="Pod", namespace=pod.namespace, name=pod.name) for pod in stale]


def _field(operation: RawObject) -> str:
    steps = [step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:] if step != "-"]
    return "".join(f"[{step}]" if step.isdigit() else f".{step}" for step in steps).lstrip(".")


def _difference(before: object, after: object, path: str = "") -> list[RawObject]:
    """A JSON patch that reads in the order of the manifest, and never moves values about."""
    if isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        changed = [op for n, old in enumerate(before) for op in _difference(old, after[n], f"{path}/{n}")]
        return changed + [{"op": "add", "path": f"{path}/-", "value": new} for new in after[len(before) :]]
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return [] if before == after else [{"op": "replace", "path": path, "value": after}]
    patch = []
    for key in before | after:
        here = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
        if key not in after:
            patch.append({"op": "remove", "path": here})
        else:
            patch += (
                _difference(before[key], after[key], here)
                if key in before
                else [{"op": "add", "path": here, "value": after[key]}]
            )
    return patch


def commands(edits: Sequence[Edit], remedies: Sequence[Remedy]) -> list[str]:
    lines = []
    for edit in edits:
        target = [f"{describe(edit.kind).name.lower()}/{edit.name}", *["-n", edit.namespace] * bool(edit.namespace)]
        patch = ["--type=json", "-p", json.encode(edit.patch).decode()]
        if edit.verb == "edit":
            for one in edit.patch:
                value = f": {json.encode(one['value']).decode()}" if "value" in one else ""
                lines.append(f"# {one['op']} {_field(one)}{value}")
        elif edit.verb == "replace":
            local = join(["kubectl", "patch", "--local", "-f", "-", "-o", "json", *patch])
            lines.append(f"{join(['kubectl', 'get', *target, '-o', 'json'])} | {local} | kubectl replace --force -f -")
        else:
            lines.append(join(["kubectl", edit.verb, *target, *patch * (edit.verb == "patch")]))
    return lines + [
        f"# {counted(one.nodes[1], 'new node')}: try it with --add-nodes {one.nodes[1]}xlike:{one.nodes[0]}"
        for one in remedies
        if one.nodes
    ]
