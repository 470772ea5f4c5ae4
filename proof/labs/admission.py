"""Limit ranges, quotas and policies."""

from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    ON_WORKER,
    TAINTED,
    UNSELECTED,
    container,
    deployment,
    manifest,
    no_node,
    pod,
    quoted,
    toleration,
)


@lab()
def limit_range(k: Cluster) -> None:
    bounds = {
        "type": "Container",
        "min": {"cpu": "50m"},
        "max": {"cpu": "2", "memory": "1Gi"},
        "defaultRequest": {"cpu": "100m", "memory": "128Mi"},
        "default": {"cpu": "500m", "memory": "256Mi"},
    }
    k.apply(manifest("v1", "LimitRange", "guardrails", spec={"limits": [bounds]}))
    k.says("get limitrange", "NAME CREATED AT\nguardrails ...")
    k.shows("describe limitrange guardrails", "Container cpu 50m 2 100m 500m -", "Container memory - 1Gi 128Mi 256Mi -")
    k.run("run plain --image=nginx")
    k.says(
        "get pod plain -o jsonpath={.spec.containers[0].resources}",
        '{"limits":{"cpu":"500m","memory":"256Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}',
    )
    k.shows(
        "describe pod plain",
        "kubernetes.io/limit-ranger: LimitRanger plugin set: cpu, memory request for container plain; "
        "cpu, memory limit for container plain",
        "QoS Class: Burstable",
    )
    k.refuses(
        "apply -f -",
        'pods "greedy" is forbidden: maximum memory usage per Container is 1Gi, but limit is 2Gi',
        pod("greedy", containers=[container(limits={"memory": "2Gi"})]),
    )
    k.refuses(
        "apply -f -",
        'pods "tiny" is forbidden: minimum cpu usage per Container is 50m, but request is 10m',
        pod("tiny", {"cpu": "10m"}),
    )
    # The default limit, which the author never wrote, is below the request.
    k.refuses("apply -f -", "must be less than or equal to cpu limit of 500m", pod("surprised", {"cpu": "1"}))


@lab()
def quota(k: Cluster) -> None:
    k.says("create namespace shop", "namespace/shop created")
    k.says("create quota budget -n shop --hard=requests.cpu=1,pods=10", "resourcequota/budget created")
    k.shows("get resourcequota -n shop", "budget pods: 0/10, requests.cpu: 0/1")
    k.refuses(
        "run vague --image=nginx -n shop",
        'pods "vague" is forbidden: failed quota: budget: must specify requests.cpu for: vague',
    )
    k.run("apply -n shop -f -", deployment("api", 3, {"cpu": "400m"}))
    k.running("api", 2, "-n shop")
    refusal = (
        'Error creating: pods "api-..." is forbidden: exceeded quota: budget, '
        "requested: requests.cpu=400m, used: requests.cpu=800m, limited: requests.cpu=1"
    )
    k.shows(
        "describe replicaset -n shop -l app=api",
        "Replicas: 2 current / 3 desired",
        "ReplicaFailure True FailedCreate",
        f"Warning FailedCreate ... replicaset-controller {refusal}",
    )
    k.shows("describe deployment api -n shop", "ReplicaFailure True FailedCreate")
    k.shows("get events -n shop --sort-by=.lastTimestamp", f"Warning FailedCreate replicaset/api-... {refusal}")
    k.shows("describe resourcequota budget -n shop", "pods 2 10\nrequests.cpu 800m 1")
    k.run(f"patch quota budget -n shop -p {quoted({'spec': {'hard': {'requests.cpu': '2'}}})}")
    k.running("api", 3, "-n shop")
    k.run("scale deployment api -n shop --replicas=1")
    k.shows("describe resourcequota budget -n shop", "pods 1 10\nrequests.cpu 400m 2")


@lab()
def premium_gpu_policies(k: Cluster) -> None:
    """Paying namespaces get the premium toleration by themselves; no other may write it."""
    k.run("taint nodes kind-worker premium-gpu=true:NoSchedule")
    k.run("create namespace research")
    k.run("label namespace research plan=premium")
    k.apply("""
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: guard-premium}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          validations:
          - expression: >-
              !has(object.spec.tolerations) ||
              object.spec.tolerations.all(t, has(t.key) && t.key != 'premium-gpu')
            messageExpression: "'namespace ' + request.namespace + ' has no premium GPU budget'"
            reason: Forbidden
        ---
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: guard-premium}
        spec:
          policyName: guard-premium
          validationActions: [Deny]
          matchResources:
            namespaceSelector: {matchExpressions: [{key: plan, operator: NotIn, values: [premium]}]}
        ---
        apiVersion: admissionregistration.k8s.io/v1beta1
        kind: MutatingAdmissionPolicy
        metadata: {name: grant-premium}
        spec:
          reinvocationPolicy: Never
          matchConstraints:
            resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          mutations:
          - patchType: JSONPatch
            jsonPatch:
              expression: >-
                [JSONPatch{op: 'add', path: '/spec/tolerations/-',
                value: Object.spec.tolerations{key: 'premium-gpu', operator: 'Exists', effect: 'NoSchedule'}}]
        ---
        apiVersion: admissionregistration.k8s.io/v1beta1
        kind: MutatingAdmissionPolicyBinding
        metadata: {name: grant-premium}
        spec:
          policyName: grant-premium
          matchResources:
            namespaceSelector: {matchLabels: {plan: premium}}
        """)
    denial = (
        "is forbidden: ValidatingAdmissionPolicy 'guard-premium' with binding 'guard-premium' "
        "denied request: namespace default has no premium GPU budget"
    )
    sneaky = pod("sneaky", tolerations=[toleration("premium-gpu")])
    k.eventually(lambda: k.attempt("create --dry-run=server -f -", sneaky).code, "the policy in force")
    k.refuses("apply -f -", f'(Forbidden): error when creating "STDIN": pods "sneaky" {denial}', sneaky)
    k.refuses("apply -f -", denial, pod("wildcard", tolerations=[{"operator": "Exists"}]))
    k.apply(deployment("indirect", 1, tolerations=[toleration("premium-gpu")]))
    k.shows("describe replicaset", f'Warning FailedCreate ... Error creating: pods "indirect-..." {denial}')

    trainer = pod("trainer", nodeSelector=ON_WORKER)
    k.until(
        "create -n research --dry-run=server -f - -o jsonpath={.spec.tolerations[*].key}",
        "node.kubernetes.io/not-ready node.kubernetes.io/unreachable premium-gpu",
        trainer,
    )
    k.run("apply -n research -f -", trainer)
    k.placed("trainer", {"kind-worker": 1}, "-n research")
    k.apply(trainer)
    k.pending("trainer", no_node(f"1 {UNSELECTED}, 2 {TAINTED}"))


@lab()
def policy_parameters_and_warnings(k: Cluster) -> None:
    k.run("create configmap ceiling --from-literal=replicas=3")
    k.apply("""
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: ceiling}
        spec:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          matchConstraints:
            resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
          validations:
          - {expression: "object.spec.replicas <= int(params.data.replicas)", message: "too many \\"replicas\\""}
        ---
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: ceiling}
        spec:
          policyName: ceiling
          validationActions: [Warn]
          paramRef: {name: ceiling, namespace: default, parameterNotFoundAction: Deny}
        """)
    five = "create deployment web --image=nginx --replicas=5 --dry-run=server"
    k.warns(
        five,
        """Validation failed for ValidatingAdmissionPolicy 'ceiling' with binding 'ceiling': too many "replicas\"""",
    )
    deny = {"spec": {"validationActions": ["Deny"]}}
    k.run(f"patch validatingadmissionpolicybinding ceiling --type=merge -p {quoted(deny)}")
    k.eventually(lambda: 'denied request: too many "replicas"' in k.attempt(five).err, "a denial")
    k.run(f"patch configmap ceiling -p {quoted({'data': {'replicas': '5'}})}")
    k.until(five, "deployment.apps/web created (server dry run)")

    k.run("label namespace default pod-security.kubernetes.io/warn=baseline")
    k.warns(
        "run root --image=nginx --privileged --dry-run=server",
        'would violate PodSecurity "baseline:latest": privileged',
    )


@lab()
def quota_scopes(k: Cluster) -> None:
    k.run("create priorityclass high --value=1000")
    high = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    k.apply(manifest("v1", "ResourceQuota", "high", spec={"hard": {"pods": "1"}, "scopeSelector": high}))
    k.run("create quota idle --hard=pods=1 --scopes=BestEffort")
    k.run("create quota things --hard=count/deployments.apps=0,services.nodeports=0")
    k.shows("get quota", "high pods: 0/1", "idle pods: 0/1", "things count/deployments.apps: 0/0")
    k.apply(pod("urgent", {"cpu": "1"}, priorityClassName="high"), pod("lazy"), pod("plain", {"cpu": "1"}))
    k.refuses(
        "apply -f -", "exceeded quota: high, requested: pods=1", pod("second", {"cpu": "1"}, priorityClassName="high")
    )
    k.refuses("apply -f -", "exceeded quota: idle, requested: pods=1, used: pods=1, limited: pods=1", pod("lazier"))
    k.refuses("create deployment web --image=nginx", "exceeded quota: things, requested: count/deployments.apps=1")
    k.refuses("create service nodeport web --tcp=80", "exceeded quota: things, requested: services.nodeports=1")
    k.run("delete pod lazy --now")
    k.shows("describe quota idle", "Scopes: BestEffort", "pods 0 1")
