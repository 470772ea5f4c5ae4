"""Remedies for a pod's volumes and devices."""

import re
from collections.abc import Iterator

from moorage.answers.why.blockers import Blockage, Obstacle
from moorage.answers.why.remedies import Mutation, Remedy, on_object
from moorage.answers.words import listed
from moorage.model import volumes
from moorage.model.demand import all_containers
from moorage.model.devices import CLAIM, CLASS, RULE, TEMPLATE
from moorage.model.devices.claims import claim_name, claim_of
from moorage.model.devices.slices import DeviceTaint
from moorage.model.objects import Key, RawObject


def for_volumes(blockage: Blockage, obstacle: Obstacle) -> Iterator[Remedy]:
    pod, store = blockage.pod, blockage.engine.store
    claims = [key for key in obstacle.detail.culprits if key[0] == volumes.CLAIM]
    for key in claims:
        claim = store.get(key)
        if claim is None or claim.view(volumes.claim_of).bound:
            continue
        for kind in [one for one in store.all(volumes.CLASS) if one.view(volumes.class_of).provisioner][:3]:
            if kind.name != claim.spec.get("storageClassName"):
                summary = f"use the storage class {kind.name} for the claim {claim.name}"
                yield on_object(3, summary, key, _setting("storageClassName", kind.name), f"class {claim.name}")
    named = {key[2] for key in claims}
    names = [
        volume["name"]
        for volume in pod.shape.volumes
        if not named
        or (volume.get("persistentVolumeClaim") or {}).get("claimName", f"{pod.name}-{volume['name']}") in named
    ]

    def scratch(spec: RawObject) -> None:
        spec["volumes"] = [
            {"name": v["name"], "emptyDir": {}} if v["name"] in names else v for v in spec.get("volumes", ())
        ]

    yield Remedy(14, f"use an emptyDir for the volume {listed(names)}, and do without its data", spec=scratch)


def _setting(field: str, value: str) -> Mutation:
    return lambda raw: raw["spec"].update({field: value})


def _wish(raw: RawObject) -> RawObject:
    devices: RawObject = raw["spec"].get("spec", raw["spec"])["devices"]
    return devices


def _requests(raw: RawObject) -> list[RawObject]:
    return [one for r in _wish(raw)["requests"] for one in r.get("firstAvailable") or [r.get("exactly") or r]]


def for_devices(blockage: Blockage, obstacle: Obstacle) -> Iterator[Remedy]:
    pod, store, detail = blockage.pod, blockage.engine.store, obstacle.detail
    own = {(CLAIM, pod.namespace, claim_name(pod, entry) or ""): entry for entry in pod.shape.claims}
    blamed = [key for key in detail.culprits if key in own] or list(own)
    taints = [one for one in detail.subject or () if isinstance(one, DeviceTaint)]
    for key in blamed:
        template = own[key].get("resourceClaimTemplateName")
        source = store.get((TEMPLATE, pod.namespace, template) if template else key)
        if source is not None and not source.status.get("allocation"):
            yield from _relaxing(source.key, source.raw, taints, int(detail.shortfall))
    if found := re.search(r"class (\S+): selector", obstacle.event):
        summary = f"test with has() that the attribute exists in DeviceClass {found[1]}"
        yield on_object(1, summary, (CLASS, "", found[1]), lambda raw: _guard(raw["spec"]))
    for rule in dict.fromkeys(taint.rule for taint in taints if taint.rule):
        yield on_object(5, f"delete the DeviceTaintRule {rule}", (RULE, "", rule), None)
    for key in [key for key in detail.culprits if key[0] == CLAIM and key not in own][: max(int(detail.shortfall), 1)]:
        if (held := store.get(key)) is not None:
            users = [("Pod", key[1], consumer.name) for consumer in held.view(claim_of).consumers]
            objects = tuple((one, None) for one in (*users, key) if store.get(one))
            yield Remedy(7, f"delete the claim {held.path}{', with its pods' * (len(objects) > 1)}", objects=objects)
    names = [own[key]["name"] for key in blamed]

    def drop(spec: RawObject) -> None:
        spec["resourceClaims"] = [entry for entry in spec["resourceClaims"] if entry["name"] not in names]
        for resources in (container.get("resources") or {} for container in all_containers(spec)):
            if resources.get("claims"):
                resources["claims"] = [entry for entry in resources["claims"] if entry["name"] not in names]

    if names:
        yield Remedy(15, f"run without the devices of {listed(names)}", spec=drop)


def _relaxing(key: Key, raw: RawObject, taints: list[DeviceTaint], missing: int) -> Iterator[Remedy]:
    def editing(cost: float, summary: str, edit: Mutation) -> Remedy:
        return on_object(cost, f"{summary} in {key[0]} {key[2]}", key, lambda raw: [*map(edit, _requests(raw))])

    def fewer(request: RawObject) -> None:
        request.update(allocationMode="ExactCount", count=max(request.get("count", 1) - max(missing, 1), 1))

    requests = _requests(raw)
    if taints:
        added = [{"key": name, "operator": "Exists"} for name in dict.fromkeys(one.taint.key for one in taints)]
        summary = f"tolerate the device taint {listed(one['key'] for one in added)}"
        yield editing(3, summary, lambda request: request.update(tolerations=request.get("tolerations", []) + added))
    expressions = [cel["expression"] for request in requests for cel in _expressions_in(request)]
    if not missing and any(guarded(text) != text for text in expressions):
        yield editing(1, "test with has() that the attribute exists", _guard)
    if any(request.get("count", 1) > 1 or request.get("allocationMode") == "All" for request in requests):
        yield editing(5, "ask for fewer devices", fewer)
    for field, cost in (("selectors", 6), ("capacity", 6.5)):
        if any(field in request for request in requests):
            yield editing(cost, f"drop the {field}", _dropping(field))
    if _wish(raw).get("constraints"):
        yield on_object(
            5.5, f"drop the constraints in {key[0]} {key[2]}", key, lambda raw: _wish(raw).pop("constraints", None)
        )


def _dropping(field: str) -> Mutation:
    return lambda request: request.pop(field, None)


def _expressions_in(holder: RawObject) -> list[RawObject]:
    given = (selector.get("cel") or {} for selector in holder.get("selectors") or () if selector)
    return [cel for cel in given if cel.get("expression")]


def _guard(holder: RawObject) -> None:
    for cel in _expressions_in(holder):
        cel["expression"] = guarded(cel["expression"])


def guarded(expression: str) -> str:
    reads = re.findall(r"device\.(?:attributes|capacity)\[[^\]]+\]\.\w+", expression)
    tests = [f"has({read})" for read in dict.fromkeys(reads) if f"has({read})" not in expression]
    return f"{' && '.join(tests)} && ({expression})" if tests else expression
