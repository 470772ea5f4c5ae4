"""Trouble that a real cluster's objects record, and that playing them would paper over."""

from collections.abc import Iterator

from moorage.answers.result import Finding, Level
from moorage.answers.sources import Played
from moorage.answers.workloads import Workloads, title_of
from moorage.model.objects import Object, condition_of
from moorage.model.pod import Pod
from moorage.model.running import STATUS_FIELDS

RULE = "stuck-in-cluster"
_PATIENCE = 120  # seconds between a pod's creation and the newest time in the sources
_STARTING = (None, "ContainerCreating", "PodInitializing")


def recorded_findings(played: Played, level: Level) -> list[Finding]:
    store, found = played.engine.store, dict[str, Finding]()
    workload_of = Workloads(store)
    stored = [obj for obj in played.objects if obj.created and obj.uid]
    claims = {obj.key: obj for obj in stored if obj.kind == "PersistentVolumeClaim"}
    latest = max((obj.created or 0 for obj in stored), default=0)
    for obj in stored:
        if isinstance(obj, Pod):
            words = () if obj.ready or not obj.active else _of_pod(obj, store.pod(obj.key), claims, latest)
        else:
            words = _of_replica_set(obj, store.get(obj.key)) if obj.kind == "ReplicaSet" else ()
        for phase, message in words:
            subject = title_of(workload_of(obj))
            first = Finding(rule=RULE, level=level, subject=subject, message=message, phase=phase, count=0)
            found.setdefault(subject, first).count += 1
            break
    return list(found.values())


def _of_pod(
    pod: Pod, now: Pod | None, claims: dict[tuple[str, str, str], Object], latest: float
) -> Iterator[tuple[str, str]]:
    if pod.node:
        for container in (one for field in STATUS_FIELDS for one in pod.status.get(field) or ()):
            if (reason := ((container.get("state") or {}).get("waiting") or {}).get("reason")) not in _STARTING:
                yield (
                    "runtime",
                    f"{pod.name} is on {pod.node}, but its container {container.get('name')} is in {reason}",
                )
    elif now is not None and now.node:
        from moorage.model.volumes import claim_of, claims_of

        fits = f"{pod.name} would fit on {now.node}, but the cluster shows it Pending"
        for claim in filter(None, (claims.get(key) for key, _ in claims_of(pod))):
            if not claim.view(claim_of).bound and (
                driver := claim.annotations.get("volume.kubernetes.io/storage-provisioner")
            ):
                yield "scheduling", f"{fits}: its claim {claim.name} waits for the provisioner {driver}"
        if latest - (pod.created or latest) > _PATIENCE or condition_of(pod.status, "PodScheduled"):
            said = (condition_of(pod.status, "PodScheduled") or {}).get("message")
            yield "scheduling", f"{fits}: {said or 'no scheduler has answered'}"


def _of_replica_set(obj: Object, now: Object | None) -> Iterator[tuple[str, str]]:
    from moorage.controllers.workloads.outline import outline_of

    for condition in obj.view(outline_of).counts.conditions or ():
        if condition.get("type") == "ReplicaFailure" and now and not condition_of(now.status, "ReplicaFailure"):
            said = condition.get("message") or f"kubectl describe rs/{obj.name} -n {obj.namespace} tells why"
            yield "admission", f"nothing in the sources refuses its pods, but the cluster did: {said}"
