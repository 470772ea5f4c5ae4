"""Random small clusters, each ending in a pod named `probe`. A family is a function that decorates a base cluster."""

from collections.abc import Callable

from proof.controlplane import GATES, Object
from proof.generate import admission, attachments, claims, configuration, devices, groups, priorities, requests, rules
from proof.generate.case import Case


def mixed(c: Case) -> None:
    first = c.choice([*[requests.resources] * 2, *[priorities.preemption] * 2, rules.ports_images])
    others = [rules.taints, rules.node_affinity, rules.pod_affinity, rules.spread, claims.volumes]
    for family in [first, *c.some(others, 2, 3)]:
        family(c)


FAMILIES: dict[str, Callable[[Case], None]] = {
    family.__name__: family
    for family in (
        requests.resources, requests.huge_pages, requests.pod_resources, requests.resized,
        rules.taints, rules.node_affinity, rules.pod_affinity, rules.spread, rules.owner_spread, rules.ports_images,
        rules.terminating,
        claims.volumes, claims.late_volumes, claims.static_volumes, claims.provisioned_volumes,
        claims.storage_capacity, claims.ephemeral_volumes,
        attachments.volume_limits, attachments.inline_disks, attachments.migrated_volumes,
        priorities.preemption, priorities.preemption_ports, priorities.preemption_spread,
        priorities.preemption_affinity, priorities.preemption_volumes, priorities.percent_budgets,
        priorities.global_default, priorities.nominated, priorities.nominated_affinity,
        admission.admission, admission.quota_scopes, admission.policies,
        configuration.profiles, configuration.several_profiles, configuration.multi_point,
        configuration.ignored_resources,
        devices.devices, mixed, *([groups.groups] if "GangScheduling" in GATES else []),
    )
}  # fmt: skip


def generate(family: str, seed: str, number: int) -> Object:
    name = f"{family}-{seed}-{number}"
    case = Case(name)
    case.build()
    FAMILIES[family](case)
    return {"name": name, "objects": case.objects()}
