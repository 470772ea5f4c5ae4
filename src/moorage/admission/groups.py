"""A pod group must follow a template of its Workload, and a Job that runs as a gang keeps its size."""

from moorage.admission.request import Request


def check_workload(request: Request) -> None:
    reference = (request.raw["spec"].get("podGroupTemplateRef") or {}).get("workload")
    if not reference or not request.world.features["GenericWorkload"]:
        return
    name, template = reference.get("workloadName", ""), reference.get("podGroupTemplateName", "")
    key = ("Workload", request.obj.namespace, name)
    workload = request.world.store.get(key)
    if workload is None:
        why = f'Workload "{name}" not found'
    elif workload.deleted is not None:
        why = f'Workload "{name}" is being deleted'
    elif not any(one.get("name") == template for one in workload.spec.get("podGroupTemplates") or ()):
        why = f'PodGroupTemplate "{template}" not found in Workload "{name}"'
    else:
        return
    raise request.forbidden(f"PodGroup rejected: {why}", key)


def check_parallelism(request: Request) -> None:
    job, store = request.old, request.world.store
    if job is None or job.spec.get("parallelism") == request.raw["spec"].get("parallelism"):
        return
    named = (job.spec["template"]["spec"].get("schedulingGroup") or {}).get("podGroupName")
    for group in [store.find("PodGroup", named, job.namespace)] if named else store.owned_by("PodGroup", job):
        if group and (group.spec.get("schedulingPolicy") or {}).get("gang") is not None:
            why = f'cannot change parallelism for a Job referencing gang-scheduled PodGroup "{group.name}"'
            raise request.forbidden(why, group.key)
