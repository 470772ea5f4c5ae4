"""Extended resources that a DeviceClass serves: on a node that has none of its own, a claim is made for them."""

from collections.abc import Iterator, Sequence

import numpy as np

from moorage.model.decoding import parse, revised
from moorage.model.demand import is_sidecar, stated
from moorage.model.devices import API_VERSION, CLAIM
from moorage.model.devices.claims import EXTENDED_ANNOTATION
from moorage.model.devices.selectors import lens_of, selects
from moorage.model.objects import Object, RawObject
from moorage.model.pod import Pod
from moorage.scheduler.arrays import Numbers
from moorage.scheduler.devices.inventory import Inventory
from moorage.scheduler.plugin import Context


def backs(context: Context, resource: str) -> bool:
    return resource in context.shared(Inventory).resources


def totals(context: Context, resource: str) -> tuple[Numbers, Numbers]:
    """For each row, how many devices of the resource's class it reaches, and how many of those are allocated."""
    inventory = context.shared(Inventory)
    selectors = inventory.resources[resource].selectors
    situations = inventory.situations(lens_of(selectors, ()))
    counts: list[tuple[int, int]] = situations.judge((totals, resource), list)
    for situation in situations.known[len(counts) :]:
        devices = taken = 0
        for look in situation:
            held = look.state.busy | sum(1 << position for position, _ in look.state.room)
            for position, traits in enumerate(look.layout.traits):
                if all(selects(expression, traits.description) is True for expression in selectors):
                    devices, taken = devices + 1, taken + (held >> position & 1)
        counts.append((devices, taken))
    both = np.array(counts, dtype=float)[situations.codes]
    return both[:, 0], both[:, 1]


def requests_for(context: Context, pod: Pod, resources: Sequence[str]) -> tuple[list[RawObject], list[RawObject]]:
    """The claim's requests, and which container uses which."""
    init = pod.shape.spec.get("initContainers") or []
    containers = init + pod.shape.spec["containers"]
    reusing = context.features["init_containers_reuse_devices"]
    brief = [index for index, container in enumerate(init) if reusing and not is_sidecar(container)]
    requests, mappings = [], []
    for resource in sorted(resources):
        counts = [stated(container).get(resource, 0) // 1000 for container in containers]
        sizes = {index: count for index, count in enumerate(counts) if count and index not in brief}
        uses = {index: [index] for index in sizes}
        extras = {}
        # An ordinary init container borrows the devices of the containers that start after it.
        for index in (index for index in brief if counts[index]):
            uses[index] = list(_lenders(sizes, index, counts[index]))
            if (extra := counts[index] - sum(sizes[lender] for lender in uses[index])) > 0:
                extras[index] = extra
        if extras:
            largest = max(extras, key=extras.__getitem__)
            sizes = {largest: extras[largest]} | sizes
            uses |= {index: [*uses[index], largest] for index in extras}
        names = {n: f"container-{n}-request-{sorted(stated(containers[n])).index(resource)}" for n in sizes}
        exactly = {
            "deviceClassName": context.shared(Inventory).resources[resource].name,
            "allocationMode": "ExactCount",
        }
        requests += [{"name": names[n], "exactly": exactly | {"count": count}} for n, count in sizes.items()]
        mappings += [
            {"containerName": containers[index]["name"], "resourceName": resource, "requestName": names[lender]}
            for index in sorted(uses)
            for lender in uses[index]
        ]
    return requests, mappings


def _lenders(sizes: dict[int, int], index: int, wanted: int) -> Iterator[int]:
    for lender, size in sizes.items():
        if lender > index and wanted > 0:
            wanted -= size
            yield lender


def claim_for(pod: Pod, requests: list[RawObject]) -> Object:
    metadata = {
        "name": f"{pod.name[:200]}-extended-resources-{pod.uid[-5:]}",
        "namespace": pod.namespace,
        "annotations": {EXTENDED_ANNOTATION: "true"},
        "ownerReferences": [pod.reference()],
    }
    return parse(
        {"apiVersion": API_VERSION, "kind": CLAIM, "metadata": metadata, "spec": {"devices": {"requests": requests}}}
    )


def with_claim(pod: Pod, claim: Object, mappings: list[RawObject]) -> Pod:
    status = {"extendedResourceClaimStatus": {"resourceClaimName": claim.name, "requestMappings": mappings}}
    return revised(pod, pod.raw | {"status": pod.status | status})
