"""The family about gangs."""

from typing import Any

from proof.controlplane import Object
from proof.generate.case import ZONE, Case, new


def groups(c: Case) -> None:
    """A gang of equal members, the probe among them, in a cluster of one-CPU slots."""
    version = "scheduling.k8s.io/v1alpha2"
    ranks = iter(c.sample(range(1, 60), 59))

    def member(name: str, rank: int, group: str | None, node: Object | None = None) -> Object:
        pod = c.pod(name, node)
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
        pod["spec"]["priorityClassName"] = f"rank-{rank}"
        return pod | {"spec": pod["spec"] | ({"schedulingGroup": {"podGroupName": group}} if group else {})}

    def ranked(rank: int) -> int:
        c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", f"rank-{rank}", value=rank))
        return rank

    def gang(name: str, rank: int, least: int, **spec: Any) -> None:
        spec |= {"schedulingPolicy": {"gang": {"minCount": least}}, "priorityClassName": f"rank-{rank}"}
        c.extra.append(new(version, "PodGroup", name, "default", spec=spec))

    c.nodes, c.pods = c.nodes[:5], []
    for node in c.nodes:
        node["status"]["allocatable"]["cpu"] = "2"
    slots = c.sample(c.nodes * 2, 2 * len(c.nodes) - c.randint(0, 4))
    while slots:
        size, rank = min(len(slots), c.choice([1, 1, 2, 3])), ranked(next(ranks))
        name = f"old{rank}" if size > 1 else None
        if name:
            gang(name, rank, size, disruptionMode=c.choice(["PodGroup", "PodGroup", "Pod"]))
        c.pods += [member(f"p{rank}-{i}", rank, name, slots.pop()) for i in range(size)]
    size, rank = c.randint(2, 5), ranked(c.choice([0, next(ranks), 100, 100]))
    zonal = {"schedulingConstraints": {"topology": [{"key": ZONE}]}} if c.chance(0.25) else {}
    gang("job", rank, size if c.chance(0.75) else size - 1, **zonal)
    c.pods += [member(f"member-{i}", rank, "job") for i in range(size - 1)]
    c.probe = member("probe", rank, "job")
