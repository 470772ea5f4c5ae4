"""What stands in the way of an upgrade apart from placement: APIs that go, old kubelets and drivers."""

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.answers.result import Finding
from moorage.answers.words import counted, listed
from moorage.manifests import invalidities
from moorage.model.devices import SLICE
from moorage.model.node import Node
from moorage.model.objects import Object
from moorage.model.schema import Type, api_versions, type_of
from moorage.model.versions import Features, minor_version
from moorage.store import Store

_KUBELET_SKEW = 3  # minor versions that a kubelet may be behind the API server


def obstacles(objects: Sequence[Object], old: Features, new: Features) -> Iterator[Finding]:
    for obj in objects:
        if "alpha" in obj.api_version or "beta" in obj.api_version:
            yield from _removals(obj, old, new)
    behind = [obj for obj in objects if isinstance(obj, Node) and _lag(obj, new) > _KUBELET_SKEW]
    if behind:
        message = f"{counted(len(behind), 'kubelet')} would be over {_KUBELET_SKEW} minor versions behind {new.version}"
        fix = f"upgrade {listed(node.name for node in behind)} first"
        yield Finding(
            rule="upgrade/kubelet-skew", level="error", subject=f"Kubernetes {new.version}", message=message, fix=fix
        )
    rules = [obj for obj in objects if obj.kind == "DeviceTaintRule"]
    if rules and new.knows("DRADeviceTaintRules") and not old.knows("DRADeviceTaintRules"):
        message = f"from {new.version} it has no effect without the gate DRADeviceTaintRules, which is off by default"
        fix = "turn the gate on, as this answer assumes"
        yield Finding(rule="upgrade/gate-needed", level="warning", subject=rules[0].title, message=message, fix=fix).at(
            rules[0]
        )


def newly_invalid(objects: Sequence[Object], old: Features, new: Features) -> Iterator[Finding]:
    """Of manifests, and of the slices that a driver will write again. Other stored objects are not judged anew."""
    written = [obj for obj in objects if obj.kind == SLICE or obj.created is None]
    problems = invalidities(written, new)
    earlier = set(invalidities(written, old)) if problems else set()
    for one in (problem for problem in problems if problem not in earlier):
        message, fix = f"{new.version} refuses its {one.field}: {one.problem}", one.fix or "correct it first"
        place: dict[str, Any] = {"subject": one.subject, "file": one.file, "line": one.line}
        yield Finding(rule="upgrade/invalid", level="error", message=message, fix=fix, **place)


def _lag(node: Node, features: Features) -> int:
    version = minor_version(node.kubelet_version)
    return features.minor - int(version.partition(".")[2]) if version else 0


def _removals(obj: Object, old: Features, new: Features) -> Iterator[Finding]:
    kind = obj.kind.partition(".")[0]
    if (schema := type_of(obj.api_version, kind)) is None:
        return
    if old.minor <= schema.until < new.minor:
        later = [v for v in api_versions(kind) if (t := type_of(v, kind)) and t.since <= new.minor <= t.until]
        fix = f"use {min(later, key=len)}" if later else "remove it"
        message = f"{new.version} no longer serves {obj.api_version}"
        yield Finding(rule="upgrade/api-removed", level="error", subject=obj.title, message=message, fix=fix).at(
            obj, "apiVersion"
        )
        return
    for path in _dropped_fields(obj.raw, schema, old.minor, ""):
        message, fix = f"{new.version} no longer has {path}", "remove the field, and check what the rest then selects"
        yield Finding(rule="upgrade/field-removed", level="error", subject=obj.title, message=message, fix=fix).at(
            obj, path
        )


def _dropped_fields(value: Any, schema: Type, last: int, path: str) -> Iterator[str]:
    for name, part in value.items() if isinstance(value, dict) else ():
        if (field := schema.fields.get(name)) is None:
            continue
        if field.until == last:
            yield f"{path}{name}"
        elif field.message and not field.layers:
            yield from _dropped_fields(part, field.message, last, f"{path}{name}.")


def drivers_of(store: Store) -> list[str]:
    return sorted({obj.spec.get("driver") or "" for obj in store.all(SLICE)} - {""})
