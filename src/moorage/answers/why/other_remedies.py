"""Remedies for what is refused at admission, and for rollouts and drains that stall."""

import re
from collections.abc import Iterator

from moorage.answers.why.arithmetic import default_limits
from moorage.answers.why.remedies import Mutation, Remedy, on_object, part
from moorage.engine import Rejected
from moorage.model.demand import all_containers
from moorage.model.objects import Object, RawObject
from moorage.model.quantity import milli, quantity
from moorage.store import World

_QUOTA = re.compile(r"requested: (\S+), used: (\S+),")
_BOUND = re.compile(r"(?:minimum|maximum) (\S+) usage per Container is (\S+?)[,.] ")
_MODEST = {"cpu": "100m", "memory": "128Mi"}


def for_refusal(world: World, rejection: Rejected, lacking: int) -> Iterator[Remedy]:
    """`lacking` is how many such pods are wanted."""
    by, message = rejection.refusal.by, rejection.refusal.message
    refuser = world.store.get((by[0], by[1], by[2])) if len(by) == 3 else None
    if refuser and (found := _QUOTA.search(message)):
        asked, used = (dict(entry.split("=") for entry in text.split(",")) for text in found.groups())
        hard = {name: str(sum([quantity(asked[name])] * min(lacking, 10_000), quantity(used[name]))) for name in asked}
        summary = f"raise the quota {refuser.name} to {', '.join(f'{name}={size}' for name, size in hard.items())}"
        yield on_object(3, summary, refuser.key, lambda raw: raw["spec"]["hard"].update(hard), f"quota {sorted(hard)}")
    elif "must specify" in message:
        for field, resource in dict.fromkeys(re.findall(r"(?:(requests|limits)\.)?(cpu|memory) for:", message)):
            field = field or "requests"
            yield Remedy(2, f"state the {resource} {field} of each container", spec=_stating(field, resource))
    elif by[:1] == ("PriorityClass",):
        yield Remedy(3, "drop the priority", spec=_dropping("priorityClassName", "priority", "preemptionPolicy"))
    elif "RuntimeClass" in message:
        yield Remedy(5, "drop the runtimeClassName", spec=_dropping("runtimeClassName", "overhead"))
    for resource, bound in dict.fromkeys(_BOUND.findall(f"{message} ")):
        summary = f"set each container's {resource} request and limit to {bound}"
        yield Remedy(4, summary, spec=_setting_both(resource, bound))
    for _, resource, limit in default_limits(world, rejection.obj.namespace):
        if f"{resource} limit of {limit}" in message:
            yield Remedy(1, f"set the {resource} limit to the request", spec=_stating("limits", resource))


def _dropping(*fields: str) -> Mutation:
    return lambda spec: [spec.pop(field, None) for field in fields]


def _stating(field: str, resource: str) -> Mutation:
    def edit(spec: RawObject) -> None:
        for container in all_containers(spec):
            given = part(container, "resources")
            other = (given.get("limits" if field == "requests" else "requests") or {}).get(resource)
            part(given, field).setdefault(resource, other if other and milli(other) else _MODEST.get(resource, "1Gi"))

    return edit


def _setting_both(resource: str, amount: str) -> Mutation:
    fields = ("requests", "limits")
    return lambda spec: [
        part(c, "resources", f).update({resource: amount}) for c in all_containers(spec) for f in fields
    ]


def for_rollout(workload: Object) -> Iterator[Remedy]:
    strategy = workload.spec.get("strategy") or {}
    if workload.kind == "Deployment" and strategy.get("type") != "Recreate" and workload.status.get("replicas"):
        yield on_object(
            1, "set maxUnavailable to 1", workload.key,
            lambda raw: part(raw, "spec", "strategy", "rollingUpdate").update(maxUnavailable=1),
        )  # fmt: skip


def for_budget(budget: Object) -> Iterator[Remedy]:
    def allow(raw: RawObject, most: int) -> None:
        raw["spec"].pop("minAvailable", None)
        raw["spec"]["maxUnavailable"] = most

    down = budget.status.get("expectedPods", 0) - budget.status.get("currentHealthy", 0)
    most = max(down, 0) + 1
    summary = f"set maxUnavailable to {most} in the budget {budget.name}"
    yield on_object(2 if most == 1 else 12, summary, budget.key, lambda raw: allow(raw, most), f"budget {budget.path}")
