"""Families about where a pod may go: taints, affinity, spread, ports and images."""

from proof.controlplane import Object
from proof.generate.case import APPS, EFFECTS, HOST, IMAGES, PREFERRED, REQUIRED, ZONE, ZONES, Case, new
from proof.generate.requests import resources


def taints(c: Case) -> None:
    keys = ["gpu", "team", "spot"]
    for node in c.nodes:
        node["spec"]["taints"] = [
            {"key": key, "effect": c.choice(EFFECTS)} | ({"value": c.choice("xy")} if c.chance(0.8) else {})
            for key in c.some(keys, 0 if c.chance(0.7) else 1, 3)
        ]
        if c.chance(0.12):
            node["spec"]["unschedulable"] = True
    for pod in c.pods:
        pod["spec"]["tolerations"] = [{"operator": "Exists"}]
    c.spec["tolerations"] = [
        c.choice([{"key": key, "operator": "Exists"}, {"key": key, "value": c.choice("xy")}, {"key": key}])
        | ({"effect": c.choice(EFFECTS)} if c.chance(0.5) else {})
        for key in c.some([*keys, "node.kubernetes.io/unschedulable"], 0, 3)
    ]
    if c.chance(0.08):
        c.spec["tolerations"].append({"operator": "Exists", "effect": c.choice(EFFECTS)})


def node_affinity(c: Case) -> None:
    def expression() -> Object:
        return c.choice([
            {"key": ZONE, "operator": c.choice(["In", "NotIn"]), "values": c.some(ZONES)},
            {"key": c.choice([ZONE, "absent"]), "operator": c.choice(["Exists", "DoesNotExist"])},
            {"key": "generation", "operator": c.choice(["Gt", "Lt"]), "values": [str(c.randint(2, 8))]},
            {"key": "disk", "operator": "In", "values": [c.choice(["ssd", "hdd", "nvme"])]},
        ])  # fmt: skip

    def term() -> Object:
        if c.chance(0.15):
            field = {"key": "metadata.name", "operator": c.choice(["In", "NotIn"]), "values": [f"n{c.randint(0, 5)}"]}
            return {"matchFields": [field]}
        return {"matchExpressions": [expression() for _ in range(c.randint(1, 2))]}

    affinity: Object = {}
    if c.chance(0.6):
        affinity[REQUIRED] = {"nodeSelectorTerms": [term() for _ in range(c.randint(1, 2))]}
    if c.chance(0.7):
        affinity[PREFERRED] = [{"weight": c.randint(1, 100), "preference": term()} for _ in range(c.randint(1, 3))]
    if c.chance(0.25):
        c.spec["nodeSelector"] = {"disk": "ssd"}
    c.spec.setdefault("affinity", {})["nodeAffinity"] = affinity


def pod_affinity(c: Case) -> None:
    other = new("v1", "Namespace", "other")
    other["metadata"]["labels"] = {"team": "blue"}
    c.extra.append(other)

    def term() -> Object:
        scope = c.choice([
            {}, {}, {}, {"namespaces": ["other"]}, {"namespaceSelector": {}},
            {"namespaceSelector": {"matchLabels": {"team": "blue"}}, "namespaces": ["default"]},
            {"matchLabelKeys": ["revision"]}, {"mismatchLabelKeys": ["revision"]},
        ])  # fmt: skip
        return {"labelSelector": c.selector(), "topologyKey": c.choice([HOST, ZONE]), **scope}

    for pod in [*c.pods, c.probe]:
        often = 0.45 if pod is c.probe else 0.12
        if pod is not c.probe and c.chance(0.25):
            pod["metadata"]["namespace"] = "other"
        for kind in ("podAffinity", "podAntiAffinity"):
            rules: Object = {}
            if c.chance(often * 0.8):
                rules[REQUIRED] = [term() for _ in range(c.choice([1, 1, 1, 2]))]
            if c.chance(often):
                rules[PREFERRED] = [{"weight": c.randint(1, 100), "podAffinityTerm": term()} for _ in c.some(APPS)]
            if rules:
                pod["spec"].setdefault("affinity", {})[kind] = rules


def spread(c: Case) -> None:
    app = c.probe["metadata"]["labels"]["app"]
    for pod in c.pods:
        if c.chance(0.6):
            pod["metadata"]["labels"]["app"] = app
    if c.chance(0.2):  # no constraints: the cluster-wide defaults spread a Service's pods
        c.extra.append(new("v1", "Service", app, "default", spec={"selector": {"app": app}, "ports": [{"port": 80}]}))
        return
    constraints = c.spec["topologySpreadConstraints"] = []
    for key in c.some([ZONE, HOST, "disk"]):
        when = c.choice(["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"])
        constraint = {"maxSkew": c.choice([1, 1, 2]), "topologyKey": key, "whenUnsatisfiable": when}
        constraint["labelSelector"] = c.selector()
        options = {"nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor", "matchLabelKeys": ["revision"]}
        options |= {"minDomains": c.randint(2, 5)} if when == "DoNotSchedule" else {}
        constraints.append(constraint | {name: value for name, value in options.items() if c.chance(0.25)})
    if c.chance(0.3):
        c.spec["nodeSelector"] = {"disk": "ssd"}
    for node in c.nodes:
        if c.chance(0.2):
            node["spec"].setdefault("taints", []).append({"key": "maintenance", "effect": "NoSchedule"})


def ports_images(c: Case) -> None:
    for node in c.nodes:
        node["status"]["images"] = [{"names": [n], "sizeBytes": s} for n, s in IMAGES.items() if c.chance(0.4)]
    for pod in [*c.pods, c.probe]:
        main = pod["spec"]["containers"][0]
        main["image"] = c.choice([*IMAGES, "busybox"])
        if c.chance(0.75):
            number = c.choice([80, 80, 80, 443])
            port = {"containerPort": number, "protocol": c.choice(["TCP", "TCP", "TCP", "UDP"])}
            if c.chance(0.2):
                pod["spec"]["hostNetwork"] = True
            else:
                port |= {"hostPort": number} | c.choice([{}, {}, {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}])
            main["ports"] = [port]


def owner_spread(c: Case) -> None:
    """No constraints: the cluster-wide defaults spread the pods of one controller."""
    kind = c.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "ReplicationController"])
    owner = c.own(kind, "owner", [*(pod for pod in c.pods if c.chance(0.6)), c.probe])
    if kind == "StatefulSet":  # It would disown pods with these names, unless it is itself being deleted.
        owner["metadata"] |= {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/hold"]}
    if c.chance(0.3):
        app = c.probe["metadata"]["labels"]["app"]
        c.extra.append(new("v1", "Service", app, "default", spec={"selector": {"app": app}, "ports": [{"port": 80}]}))
    if c.chance(0.3):
        zonal = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": c.choice(["DoNotSchedule", "ScheduleAnyway"])}
        arguments = {"defaultingType": "List", "defaultConstraints": [zonal]}
        c.configure({"pluginConfig": [{"name": "PodTopologySpread", "args": arguments}]})


def terminating(c: Case) -> None:
    """A pod on its way out keeps its room and its ports, and still attracts and repels, but is not spread."""
    c.choice([resources, ports_images, pod_affinity, spread, spread])(c)
    for pod in c.pods:
        if "status" not in pod and c.chance(0.5):
            c.terminate(pod)
