"""Families about admission: limit ranges, quotas and policies."""

from proof.controlplane import MINOR, Object
from proof.generate.case import APPS, PREFERRED, ZONE, Case, new
from proof.generate.rules import taints


def admission(c: Case) -> None:
    for container in [c.spec["containers"][0], *c.spec.get("initContainers", [])]:
        limits = {"cpu": c.choice(["500m", "1", "3"]), "memory": c.choice(["600Mi", "2Gi"])}
        shapes = [{}, {"limits": limits}, {"requests": c.requests()}, {"requests": c.requests(), "limits": limits}]
        container["resources"] = c.choice(shapes)
    if c.chance(0.65):
        bounds = {
            "default": {"cpu": "400m", "memory": "512Mi"}, "defaultRequest": {"cpu": "200m", "memory": "256Mi"},
            "max": {"cpu": "2"}, "min": {"memory": "100Mi"}, "maxLimitRequestRatio": {"cpu": "4"},
        }  # fmt: skip
        limit = {"type": "Container"} | {name: bounds[name] for name in c.some(list(bounds), 1, 4)}
        whole = [{"type": "Pod", "max": {"memory": "1Gi"}}] if c.chance(0.15) else []
        c.extra.append(new("v1", "LimitRange", "bounds", "default", spec={"limits": [limit, *whole]}))
    if c.chance(0.5):
        hard = {"requests.cpu": "2", "limits.cpu": "3", "memory": "2Gi", "limits.memory": "4Gi", "pods": "8"}
        spec: Object = {"hard": {name: hard[name] for name in c.some(list(hard), 1, 3)}}
        spec |= {"scopes": [c.choice(["NotBestEffort", "NotTerminating", "Terminating"])]} if c.chance(0.25) else {}
        c.extra.append(new("v1", "ResourceQuota", "team", "default", spec=spec))
    if c.chance(0.12):
        c.spec |= c.choice([{"priorityClassName": "absent"}, {"schedulingGates": [{"name": "example.com/hold"}]}])


def policies(c: Case) -> None:
    taints(c)
    pods = {
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    }
    app, key = c.choice(APPS), c.choice(["gpu", "team", "spot"])
    when = c.choice([[], [], [{"name": "app", "expression": f'object.metadata.?labels.app.orValue("") != "{app}"'}]])
    mutations = [
        {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}
        for expression in (
            "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name,"
            ' resources: Object.spec.containers.resources{limits: {"memory": "1Gi"}}})}}',
            'Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: "proxy", image: "proxy:1",'
            ' restartPolicy: "Always", resources: Object.spec.initContainers.resources{limits: {"cpu": "1500m"}}}]}}',
        )
    ] + [
        {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}
        for expression in (
            f'[JSONPatch{{op: "add", path: "/spec/tolerations/-", value: {{"key": "{key}", "operator": "Exists"}}}}]',
            '[JSONPatch{op: "add", path: "/spec/nodeSelector", value: {"disk": "ssd"}}]',
        )
    ]
    validations = [
        {"expression": f'!object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue("") == "{key}")'},
        {"expression": 'object.spec.containers.all(c, has(c.resources.limits))', "message": "limits are required"},
        {
            "expression": 'quantity(object.spec.containers[0].resources.requests.cpu).isLessThan(quantity("300m"))',
            "messageExpression": '"too much cpu for " + object.metadata.name.upperAscii()', "reason": "Forbidden",
        },
    ]  # fmt: skip
    group, common = "admissionregistration.k8s.io/", {"matchConstraints": pods, "matchConditions": when}
    kinds = c.some(["Mutating", "Validating"])
    if "Mutating" in kinds:
        version = group + ("v1" if MINOR == "1.36" else "v1beta1")
        spec = common | {"mutations": c.some(mutations), "reinvocationPolicy": "Never"}
        c.extra.append(new(version, "MutatingAdmissionPolicy", "edit", spec=spec))
        c.extra.append(new(version, "MutatingAdmissionPolicyBinding", "edit", spec={"policyName": "edit"}))
    if "Validating" in kinds:
        spec = common | {"validations": c.some(validations, 1, 1)}
        binding = {"policyName": "guard", "validationActions": [c.choice(["Deny", "Deny", "Deny", "Warn"])]}
        c.extra.append(new(group + "v1", "ValidatingAdmissionPolicy", "guard", spec=spec))
        c.extra.append(new(group + "v1", "ValidatingAdmissionPolicyBinding", "guard", spec=binding))


def quota_scopes(c: Case) -> None:
    for name, value in {"low": 10, "high": 1000}.items():
        c.extra.append(new("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
    for pod in [*c.pods, c.probe]:
        spec = pod["spec"]
        elsewhere = {"labelSelector": c.selector(), "topologyKey": ZONE, "namespaces": ["other"]}
        traits = {
            "priorityClassName": c.choice(["low", "high"]),
            "activeDeadlineSeconds": 10_000_000,
            "affinity": {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": elsewhere}]}},
        }
        spec |= {name: value for name, value in traits.items() if c.chance(0.5)}
        if c.chance(0.3):
            spec["containers"][0]["resources"] = {}
    scopes = [c.choice(pair) for pair in (["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"])]
    scopes = c.some([*scopes, "CrossNamespacePodAffinity", "PriorityClass", "PriorityClass"])
    hard = {"pods": c.choice("0123"), "count/pods": c.choice("124")}
    hard |= {} if "BestEffort" in scopes else {"requests.cpu": "600m", "memory": "1Gi", "limits.cpu": "2"}
    spec = {"hard": {resource: hard[resource] for resource in c.some(list(hard))}}
    if "PriorityClass" in scopes or c.chance(0.3):
        expressions = [{"scopeName": scope, "operator": "Exists"} for scope in dict.fromkeys(scopes)]
        for expression in expressions:
            if expression["scopeName"] == "PriorityClass":
                named = {"operator": c.choice(["In", "NotIn"]), "values": c.some(["low", "high"])}
                expression |= c.choice([named, named, {}, {"operator": "DoesNotExist"}])
        spec["scopeSelector"] = {"matchExpressions": expressions}
    else:
        spec["scopes"] = scopes
    c.extra.append(new("v1", "ResourceQuota", "scoped", "default", spec=spec))
