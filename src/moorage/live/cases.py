"""A disagreement as a small redacted file that `moorage plan` can replay."""

import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import json

from moorage.live.judging import Judgement
from moorage.model.devices import CLAIM
from moorage.model.devices.claims import claim_name
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.model.redaction import redact
from moorage.model.snapshots import Record
from moorage.model.versions import Features
from moorage.model.volumes import claims_of
from moorage.store import Store

_CONFIGURATION = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def exhibits(store: Store, pod: Pod, nodes: Iterable[str]) -> list[Object]:
    """The pod, these nodes with their pods, and what the pod refers to."""
    keys: list[Key] = [("Namespace", "", pod.namespace)]
    for node in nodes:
        keys += [("Node", "", node), ("CSINode", "", node), *(other.key for other in store.pods_on(node))]
    found = filter(None, map(store.get, [*keys, *_referred_to(store, pod)]))
    return [*found, pod]


def _referred_to(store: Store, pod: Pod) -> Iterator[Key]:
    yield from ((owner.kind, pod.namespace, owner.name) for owner in pod.owners)
    for service in store.in_namespace("Service", pod.namespace):
        if (selector := service.spec.get("selector")) and selector.items() <= pod.labels.items():
            yield service.key
    for claim in filter(None, (store.get(key) for key, _ in claims_of(pod))):
        yield claim.key
        yield "PersistentVolume", "", claim.spec.get("volumeName") or ""
        yield "StorageClass", "", claim.spec.get("storageClassName") or ""
    yield from ((CLAIM, pod.namespace, claim_name(pod, entry) or "") for entry in pod.shape.claims)


def save(
    folder: Path, objects: list[Object], node: str, judgement: Judgement, config: RawObject, features: Features
) -> Path:
    """The last of the objects is the pod. The salt is thrown away, so nobody can test guesses against the digests."""
    pod, salt = objects[-1], secrets.token_hex(16)
    items = [redact(obj.copy(), salt) for obj in objects]
    for item in items:
        item["metadata"].pop("managedFields", None)
    record = Record(server_version=f"v{features.version}", gates=features.chosen).as_object()
    finding = {"pod": pod.path, "theirs": node, "why": judgement.why, "scores": judgement.scores}
    items = [record.raw, _CONFIGURATION | {"profiles": config["profiles"]}, *items]
    case = {"apiVersion": "v1", "kind": "List", "finding": finding, "items": items}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{pod.namespace}_{pod.name[:150]}_{pod.uid[:8]}.json"
    path.write_bytes(json.format(json.encode(case)))
    return path
