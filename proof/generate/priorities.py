"""Families about priority: preemption, budgets and nominations."""

from proof.generate.attachments import exclusive_claims, inline_disks, volume_limits
from proof.generate.case import APPS, HOST, REQUIRED, ZONE, Case, new
from proof.generate.rules import pod_affinity, spread


def preemption(c: Case) -> None:
    for name, value in {"batch": -10, "low": 10, "mid": 100, "high": 1000}.items():
        c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
    c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", "polite", value=1000, preemptionPolicy="Never"))
    for node in c.nodes:
        node["status"]["allocatable"]["cpu"] = "4"
        residents = [pod for pod in c.pods if pod["spec"]["nodeName"] == node["metadata"]["name"]]
        while len(residents) < c.randint(2, 5):
            c.pods.append(c.pod(f"p{len(c.pods)}", node))
            residents.append(c.pods[-1])
        for pod in residents:
            cpu = c.randint(3300, 4000) // len(residents)
            pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": f"{cpu}m"}}
            pod["spec"]["priorityClassName"] = c.choice(["batch", "low", "low", "mid", "high"])
    c.spec["containers"][0]["resources"] = {"requests": {"cpu": c.choice(["1", "2", "2", "3", "5"])}}
    c.spec["priorityClassName"] = c.choice(["low", "mid", "mid", "high", "high", "high", "polite"])
    for app in c.some(APPS, 1, 2) if c.chance(0.4) else []:
        spec = {"minAvailable": c.randint(1, 6), "selector": {"matchLabels": {"app": app}}}
        c.extra.append(new("policy/v1", "PodDisruptionBudget", app, "default", spec=spec))


def _crowd(c: Case) -> None:
    """Ranked pods on every node. Mostly the probe's requests fit, so that another rule must call for victims."""
    preemption(c)
    if c.chance(0.7):
        for node in c.nodes:
            node["status"]["allocatable"]["cpu"] = "16"
    c.spec["priorityClassName"] = c.choice(["mid", "high", "high"])


def global_default(c: Case) -> None:
    preemption(c)
    policy = {"preemptionPolicy": "Never"} if c.chance(0.2) else {}
    value = c.choice([-20, 50, 500, 5000])
    c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", "usual", value=value, globalDefault=True, **policy))
    for pod in [*c.pods, c.probe]:
        if c.chance(0.75 if pod is c.probe else 0.3):
            del pod["spec"]["priorityClassName"]


def preemption_ports(c: Case) -> None:
    _crowd(c)
    taken = set()
    for pod in [*c.pods, c.probe]:
        port = {"containerPort": 80, "hostPort": c.choice([80, 80, 80, 443])}
        # No kubelet lets two pods hold one port.
        if (place := (pod["spec"].get("nodeName"), port["hostPort"])) not in taken and (
            pod is c.probe or c.chance(0.75)
        ):
            taken.add(place)
            pod["spec"]["containers"][0]["ports"] = [port | c.choice([{}, {}, {"hostIP": "127.0.0.1"}])]


def preemption_spread(c: Case) -> None:
    preemption(c)
    spread(c)
    for constraint in c.spec.get("topologySpreadConstraints", []):
        constraint["whenUnsatisfiable"] = "DoNotSchedule"


def preemption_affinity(c: Case) -> None:
    _crowd(c)
    pod_affinity(c)
    if c.chance(0.6):
        term = {"labelSelector": c.selector(), "topologyKey": c.choice([HOST, HOST, ZONE])}
        c.spec.setdefault("affinity", {})["podAntiAffinity"] = {REQUIRED: [term]}


def preemption_volumes(c: Case) -> None:
    _crowd(c)
    c.choice([volume_limits, inline_disks, exclusive_claims, exclusive_claims])(c)


def percent_budgets(c: Case) -> None:
    preemption(c)
    c.extra = [obj for obj in c.extra if obj["kind"] != "PodDisruptionBudget"]
    for app in APPS:
        pods = [pod for pod in c.pods if pod["metadata"]["labels"]["app"] == app]
        if pods and c.chance(0.85):
            c.own("ReplicaSet", app, pods)
        for pod in pods:
            if c.chance(0.1):
                pod["status"] = {"conditions": [{"type": "Ready", "status": "False"}]}
        if c.chance(0.7):
            bound = c.choice([{"minAvailable": f"{c.randint(30, 100)}%"}, {"maxUnavailable": c.choice(["25%", 0, 1])}])
            spec = bound | {"selector": {"matchLabels": {"app": app}}}
            c.extra.append(new("policy/v1", "PodDisruptionBudget", app, "default", spec=spec))


def nominated(c: Case) -> None:
    """Pods that have preempted and wait for their victims hold room against pods of no higher priority."""
    ranks = {"batch": -10, "low": 10, "mid": 100, "high": 1000}
    for name, value in ranks.items():
        c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
    c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", "polite", value=100, preemptionPolicy="Never"))
    c.spec["priorityClassName"] = "polite"
    c.spec["containers"][0]["resources"] = {"requests": {"cpu": c.choice(["200m", "1", "3"])}}
    if c.chance(0.5):
        c.choice([pod_affinity, spread])(c)
    for node in c.some(c.nodes, 1, 4):
        name = node["metadata"]["name"]
        node["spec"].pop("taints", None)
        victim, nominee = c.pod(f"victim-{name}", node), c.pod(f"nominee-{name}")
        for pod in (victim, nominee):
            pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        c.terminate(victim)
        victim["spec"]["priorityClassName"] = "batch"
        condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        victim["status"] = {"conditions": [condition]}
        nominee["spec"] |= {"priorityClassName": c.choice(["low", "mid", "high"]), "nodeSelector": {HOST: name}}
        cpu = node["status"]["allocatable"]["cpu"] if c.chance(0.6) else "1"
        nominee["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
        nominee["status"] = {"nominatedNodeName": name}
        c.pods += [victim, nominee]
    if c.chance(0.2):
        c.probe["status"] = {"nominatedNodeName": c.choice(c.nodes)["metadata"]["name"]}


def nominated_affinity(c: Case) -> None:
    """A nominee's anti-affinity counts only if the probe, or a placed pod, already gives that filter work."""
    nominated(c)
    c.spec["containers"][0]["resources"] = {"requests": {"cpu": "100m"}}
    for pod in c.pods:
        is_nominee = pod["metadata"]["name"].startswith("nominee")
        if is_nominee or c.chance(0.08):
            term = {"labelSelector": c.selector(), "topologyKey": c.choice([HOST, HOST, ZONE])}
            pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
        if is_nominee:
            pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m"}}
