"""Families about KubeSchedulerConfiguration."""

from proof.controlplane import Object
from proof.generate.case import PREFERRED, REQUIRED, ZONE, Case
from proof.generate.requests import resources
from proof.generate.rules import node_affinity, pod_affinity, ports_images, spread, taints


def profiles(c: Case) -> None:
    for family in c.some([resources, node_affinity, pod_affinity, spread]):
        family(c)
    scored = [{"name": name, "weight": c.randint(1, 5)} for name in c.some(["cpu", "memory", "nvidia.com/gpu"], 2, 3)]
    strategy = {"type": c.choice(["MostAllocated", "LeastAllocated", "RequestedToCapacityRatio"]), "resources": scored}
    if strategy["type"] == "RequestedToCapacityRatio":
        shape = [{"utilization": at, "score": c.randint(0, 10)} for at in (0, c.randint(20, 80), 100)]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    ssd = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
    zonal = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": c.choice(["DoNotSchedule", "ScheduleAnyway"])}
    others = {
        "NodeAffinity": {"addedAffinity": {REQUIRED: {"nodeSelectorTerms": [ssd]}}},
        "InterPodAffinity": {"hardPodAffinityWeight": c.choice([0, 50])},
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": [zonal]},
        "NodeResourcesBalancedAllocation": {"resources": [{"name": r["name"], "weight": 1} for r in scored]},
    }
    arguments = {"NodeResourcesFit": {"scoringStrategy": strategy}} | {n: others[n] for n in c.some(list(others), 0)}
    score = {"enabled": [{"name": "NodeResourcesFit", "weight": c.randint(1, 5)}]}
    score |= {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]} if c.chance(0.3) else {}
    profile = {"schedulerName": "default-scheduler", "plugins": {"score": score}}
    profile["pluginConfig"] = [{"name": name, "args": args} for name, args in arguments.items()]
    c.configure(profile)


def several_profiles(c: Case) -> None:
    for family in c.some([resources, taints, node_affinity, pod_affinity]):
        family(c)
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    ssd = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
    added = c.choice([{REQUIRED: {"nodeSelectorTerms": [ssd]}}, {PREFERRED: [{"weight": 30, "preference": ssd}]}])
    settings = {
        "default-scheduler": {},
        "packer": {"pluginConfig": [packing]},
        "fast-disks": {"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": added}}]},
        "lenient": {"plugins": {"multiPoint": {"disabled": [{"name": "TaintToleration"}]}}},
    }
    names = c.some(list(settings), 2, 4)
    c.configure(*({"schedulerName": name} | settings[name] for name in names))
    for pod in [*c.pods, c.probe]:
        pod["spec"]["schedulerName"] = c.choice(names)


def multi_point(c: Case) -> None:
    for family in [c.choice([resources, ports_images]), *c.some([taints, node_affinity, pod_affinity, spread], 2, 3)]:
        family(c)
    both = ["TaintToleration", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity"]
    filters, scorers = [*both, "NodePorts", "NodeUnschedulable"], [*both, "NodeResourcesBalancedAllocation"]
    off = c.some([*filters, "NodeResourcesBalancedAllocation", "DefaultPreemption"], 0)

    def listed(names: list[str], most: int, weighted: bool = False) -> list[Object]:
        chosen = c.some([name for name in names if name not in off], 0, most)
        return [{"name": name} | ({"weight": c.randint(1, 9)} if weighted and c.chance(0.8) else {}) for name in chosen]

    plugins = {"multiPoint": {"enabled": listed(scorers, 2, weighted=True), "disabled": [{"name": n} for n in off]}}
    if c.chance(0.6):
        plugins["filter"] = {"enabled": listed(filters, 3), "disabled": listed(filters, 1)}
    if c.chance(0.6):
        plugins["score"] = {"enabled": listed(scorers, 3, weighted=True), "disabled": listed(scorers, 2)}
        if c.chance(0.3):  # With no score at all, the log would not show which nodes were feasible.
            plugins["score"]["disabled"] = [{"name": "*"}]
            plugins["score"]["enabled"].append({"name": "ImageLocality"})
    c.configure({"plugins": plugins})


def ignored_resources(c: Case) -> None:
    names = ["example.com/foo", "example.com/bar", "vendor.io/card"]
    for node in c.nodes:
        node["status"]["allocatable"] |= {name: c.choice("124") for name in c.some(names, 0, 3)}
    for pod in [*c.pods, c.probe]:
        wanted = c.some(names, int(pod is c.probe))
        pod["spec"]["containers"][0]["resources"]["limits"] = {name: c.choice("12") for name in wanted}
    arguments: Object = {"ignoredResources": c.some([*names, "cpu"], 0)}
    arguments |= {"ignoredResourceGroups": c.some(["example.com", "vendor.io"], 0, 1)}
    if c.chance(0.4):
        scored = [{"name": name, "weight": c.randint(1, 3)} for name in ["cpu", c.choice(names)]]
        arguments["scoringStrategy"] = {"type": c.choice(["LeastAllocated", "MostAllocated"]), "resources": scored}
    if c.chance(0.15):
        c.spec["containers"][0]["resources"]["requests"]["cpu"] = "6"
    c.configure({"pluginConfig": [{"name": "NodeResourcesFit", "args": arguments}]})
