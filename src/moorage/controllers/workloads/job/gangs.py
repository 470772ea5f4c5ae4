"""With the gate WorkloadWithJob, an Indexed Job whose pods all run at once is scheduled as a gang."""

from collections.abc import Generator
from typing import Any

from moorage.controllers.workloads.templates import short_hash
from moorage.model.decoding import parse
from moorage.model.effects import Create, Effect, Event
from moorage.model.objects import Object, RawObject
from moorage.store import World


def group_of(world: World, job: Object) -> Generator[Effect, Any, Object | None]:
    spec, size = job.spec, job.spec.get("parallelism") or 0
    whole = spec.get("completionMode") == "Indexed" and size > 1 and size == spec.get("completions")
    if not (world.features["WorkloadWithJob"] and whole) or "schedulingGroup" in spec["template"]["spec"]:
        return None
    if groups := world.store.owned_by("PodGroup", job):
        group: Object = groups[0]
        return group
    workload = next(iter(world.store.owned_by("Workload", job)), None)
    if workload is None:
        if job.status.get("startTime") or job.status.get("conditions"):
            return None  # it began without one
        templates = [{"name": f"{job.name}-pgt-0", "schedulingPolicy": {"gang": {"minCount": size}}}]
        wanted = {
            "controllerRef": {"apiGroup": "batch", "kind": "Job", "name": job.name},
            "podGroupTemplates": templates,
        }
        workload = yield from _create(job, "Workload", f"{job.name}-{short_hash(job.uid)}", wanted)
    template = workload.spec["podGroupTemplates"][0]
    reference = {"workload": {"workloadName": workload.name, "podGroupTemplateName": template["name"]}}
    wanted = {"podGroupTemplateRef": reference, "schedulingPolicy": template["schedulingPolicy"]}
    name = f"{workload.name}-{template['name']}-{short_hash(reference)}"
    return (yield from _create(job, "PodGroup", name, wanted))


def _create(job: Object, kind: str, name: str, spec: RawObject) -> Generator[Effect, Any, Object]:
    metadata = {"name": name, "namespace": job.namespace, "ownerReferences": [job.reference()]}
    raw = {"apiVersion": "scheduling.k8s.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec}
    created: Object = yield Create(parse(raw, job.origin), cause=f"{job.title} runs as a gang")
    yield Event(job, f"{kind}Created", f"Created {kind} {name} for Job {job.name}")
    return created
