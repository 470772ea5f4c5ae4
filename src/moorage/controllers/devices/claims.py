"""Make the claims that pods ask for by template, and free those of pods that are done."""

from collections.abc import Iterable

from moorage.controllers import Controller, Effects
from moorage.model.decoding import parse
from moorage.model.devices import CLAIM, TEMPLATE
from moorage.model.devices.claims import FINALIZER, claim_name, claim_of, released, was_made_for
from moorage.model.effects import Create, Delete, Event, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod
from moorage.store import Change, Index, World

_ENTRY = "resource.kubernetes.io/pod-claim-name"
_BY_CONSUMER = Index(lambda obj: [consumer.uid for consumer in obj.view(claim_of).consumers])
_LACKING = Index(lambda pod: (pod.namespace,) if pod.shape.claims and _unmade(pod) else ())


def _unmade(pod: Pod) -> list[RawObject]:
    return (
        [entry for entry in pod.shape.claims if claim_name(pod, entry) is None] if pod.active and not pod.node else []
    )


def reconcile(world: World, key: Key) -> Effects:
    obj = world.store.get(key)
    if isinstance(obj, Pod):
        yield from _make(world, obj)
    elif obj is not None:
        yield from _free(world, obj)


def _make(world: World, pod: Pod) -> Effects:
    names = list(pod.claim_names)
    made = {claim.annotations.get(_ENTRY): claim for claim in world.store.owned_by(CLAIM, pod)}
    for entry in _unmade(pod):
        template = world.store.find(TEMPLATE, name := entry.get("resourceClaimTemplateName") or "", pod.namespace)
        try:
            if template is None:
                raise Refusal(404, "", f'resource claim template "{name}": not found')
            claim = made.get(entry["name"]) or (
                yield Create(_claim_from(template, pod, entry), f"{pod.name}-{entry['name']}-")
            )
        except Refusal as refusal:
            message = f"PodResourceClaim {entry['name']}: {refusal.message}"
            yield Event(pod, "FailedResourceClaimCreation", message, warning=True)
        else:
            names.append((entry["name"], claim.name))
    if len(names) > len(pod.claim_names):
        yield Write(pod.edited((_name_claims, names), claim_names=tuple(names)))


def _name_claims(raw: RawObject, names: list[tuple[str, str]]) -> None:
    raw.setdefault("status", {})["resourceClaimStatuses"] = [{"name": a, "resourceClaimName": b} for a, b in names]


def _claim_from(template: Object, pod: Pod, entry: RawObject) -> Object:
    given = template.spec.get("metadata") or {}
    metadata = {
        "generateName": f"{pod.name}-{entry['name']}-",
        "namespace": pod.namespace,
        "labels": given.get("labels"),
        "annotations": (given.get("annotations") or {}) | {_ENTRY: entry["name"]},
        "ownerReferences": [pod.reference()],
    }
    raw = {"apiVersion": template.api_version, "kind": CLAIM, "metadata": metadata, "spec": template.spec.get("spec")}
    return parse(raw, template.origin)


def _free(world: World, obj: Object) -> Effects:
    consumers = obj.view(claim_of).consumers
    pods = {one: world.store.pod(("Pod", obj.namespace, one.name)) for one in consumers if one.is_pod}
    leaving = [one for one, pod in pods.items() if pod is None or pod.uid != one.uid or pod.finished]
    if leaving or (obj.deleted is not None and not consumers and FINALIZER in obj.finalizers):
        obj = yield Write(released(obj, leaving))
    if any(pod and pod.finished and was_made_for(obj, pod) for pod in pods.values()):
        yield Delete(obj, "its pod has finished")


def _watch_pods(world: World, changes: list[Change]) -> Iterable[Key]:
    for old, new in changes:
        if old is None:
            if new.shape.claims and _unmade(new):
                yield new.key
        elif new is None or (new.finished and not old.finished):
            yield from (claim.key for claim in world.store.lookup(CLAIM, _BY_CONSUMER, old.uid))


def _watch_templates(world: World, changes: list[Change]) -> Iterable[Key]:
    namespaces = dict.fromkeys(new.namespace for _, new in changes if new is not None)
    return [pod.key for namespace in namespaces for pod in world.store.lookup("Pod", _LACKING, namespace)]


def _deleted_claims(_: World, changes: list[Change]) -> Iterable[Key]:
    return [new.key for _, new in changes if new is not None and new.deleted is not None]


CONTROLLER = Controller(
    "resource_claim", reconcile, {"Pod": _watch_pods, TEMPLATE: _watch_templates, CLAIM: _deleted_claims}
)
