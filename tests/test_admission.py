"""Admission and validation. Each row is checked here, and word for word against a real API server."""

import json
import time

import pytest
from builders import PREFERRED, REQUIRED, container, deployment, manifest, node, pod, spread

import moorage
from moorage.engine import load
from moorage.manifests import read
from moorage.model.decoding import parse
from moorage.model.errors import Refusal
from proof.controlplane import GATES, MINOR, ApiError, ControlPlane

POLICY_API = "admissionregistration.k8s.io/v1"
SECURE = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
SECURE["seccompProfile"] = {"type": "RuntimeDefault"}


def policy(name, expression, resources=("pods",), actions=("Deny",), binding=None, check=None, **spec):
    """It applies only in the namespace of its name."""
    rules = [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": list(resources)}]
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
    spec |= {
        "matchConstraints": {"resourceRules": rules} | scope,
        "validations": [{"expression": expression} | (check or {})],
    }
    bound = {"policyName": name, "validationActions": list(actions)} | (binding or {})
    return [
        manifest("v1", "Namespace", name, labels={"tier": "gold"}),
        manifest(POLICY_API, "ValidatingAdmissionPolicy", name, spec=spec),
        manifest(POLICY_API, "ValidatingAdmissionPolicyBinding", name, spec=bound),
    ]


PARAMETERS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
CPU = "quantity(object.spec.containers[0].resources.requests.cpu)"
SCENERY = [
    *(
        manifest("v1", "Namespace", level, labels={"pod-security.kubernetes.io/enforce": level})
        for level in ("baseline", "restricted")
    ),
    *policy(
        "quantities",
        f"{CPU}.isLessThan(quantity('1'))",
        check={"messageExpression": "'too much for ' + object.metadata.name"},
    ),
    *policy(
        "params",
        "object.spec.replicas <= int(params.data.most)",
        ["deployments"],
        binding={"paramRef": {"name": "most", "parameterNotFoundAction": "Deny"}},
        **PARAMETERS,
    ),
    manifest("v1", "ConfigMap", "most", "params", data={"most": "2"}),
    *policy(
        "no-params", "true", binding={"paramRef": {"name": "none", "parameterNotFoundAction": "Deny"}}, **PARAMETERS
    ),
    *policy(
        "variables",
        "variables.images.all(i, i.matches('^safe/'))",
        variables=[{"name": "images", "expression": "object.spec.containers.map(c, c.image)"}],
    ),
    *policy(
        "conditions", "false", matchConditions=[{"name": "big", "expression": "object.metadata.name.startsWith('big')"}]
    ),
    *policy("warns", "false", actions=["Warn"]),
    *policy("fails", "object.spec.nodeSelector.a == 'b'"),
    *policy("ignores", "object.spec.nodeSelector.a == 'b'", failurePolicy="Ignore"),
    *policy("namespaces", "namespaceObject.metadata.labels.?tier.orValue('') != 'gold'", check={"reason": "Forbidden"}),
]


def sized(**resources):
    return pod("p", containers=[container(**resources)])


def preferring(weight, **requirement):
    wish = {"weight": weight, "preference": {"matchExpressions": [{"key": "a"} | requirement]}}
    return pod("p", affinity={"nodeAffinity": {PREFERRED: [wish]}})


ROWS = [
    (pod("p", namespace="baseline"), None),
    (
        pod("p", namespace="baseline", hostNetwork=True, hostPID=True),
        "host namespaces (hostNetwork=true, hostPID=true)",
    ),
    (
        pod("p", namespace="baseline", volumes=[{"name": "v", "hostPath": {"path": "/"}}]),
        'hostPath volumes (volume "v")',
    ),
    (
        pod(
            "p",
            namespace="baseline",
            containers=[container(securityContext={"privileged": True, "capabilities": {"add": ["NET_ADMIN"]}})],
        ),
        "non-default capabilities",
    ),
    (
        pod("p", namespace="baseline", containers=[container(ports=[{"containerPort": 80, "hostPort": 80}])]),
        "uses hostPort 80",
    ),
    (pod("p", namespace="restricted"), "allowPrivilegeEscalation != false"),
    (pod("p", namespace="restricted", containers=[container(securityContext=SECURE)]), None),
    (
        pod(
            "p",
            namespace="restricted",
            containers=[container(securityContext=SECURE)],
            securityContext={"runAsUser": 0},
        ),
        "runAsUser=0",
    ),
    (deployment("d", 1, namespace="restricted"), None),
    (pod("p", "999m", namespace="quantities"), None),
    (pod("p", "1", namespace="quantities"), "denied request: too much for p"),
    (deployment("d", 2, namespace="params"), None),
    (deployment("d", 3, namespace="params"), "failed expression: object.spec.replicas <="),
    (pod("p", namespace="no-params"), "no params found for policy binding"),
    (pod("p", namespace="variables"), "failed expression: variables.images"),
    (pod("small", namespace="conditions"), None),
    (pod("big", namespace="conditions"), "failed expression: false"),
    (pod("p", namespace="warns"), None),
    (pod("p", namespace="fails"), "no such key: nodeSelector"),
    (pod("p", namespace="ignores"), None),
    (pod("p", namespace="namespaces"), "is forbidden"),
    (pod("P_"), "a lowercase RFC 1123 subdomain"),
    (pod("p", labels={"a": "b c"}), "a valid label must be"),
    (pod("p", nodeSelector={"-a": "b"}), "name part must consist"),
    (pod("p", containers=[container(), container()]), "Duplicate value"),
    (pod("p", containers=[container(volumeMounts=[{"name": "v", "mountPath": "/v"}])]), "Not found"),
    (sized(requests={"cpu": "-1"}), "must be greater than or equal to 0"),
    (sized(limits={"gpu": "1"}), "must be a standard resource"),
    (sized(limits={"a.com/gpu": "500m"}), "must be an integer"),
    (sized(requests={"a.com/gpu": "1"}, limits={"a.com/gpu": "2"}), "must be equal to a.com/gpu limit of 2"),
    (sized(limits={"hugepages-2Mi": "2Mi"}), "HugePages require cpu or memory"),
    (pod("p", tolerations=[{"value": "a"}]), "operator must be Exists when `key` is empty"),
    (pod("p", tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]), "value must be empty"),
    (
        pod("p", tolerations=[{"key": "a", "effect": "NoSchedule", "tolerationSeconds": 1}]),
        "effect must be 'NoExecute'",
    ),
    (pod("p", tolerations=[{"key": "a", "effect": "Never"}]), "Unsupported value"),
    (preferring(0, operator="Exists"), "must be in the range 1-100"),
    (preferring(1, operator="In"), "must be specified when"),
    (preferring(1, operator="Gt", values=["1", "2"]), "single value"),
    (pod("p", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": []}}}), "at least one node selector term"),
    (pod("p", topologySpreadConstraints=[spread("p", maxSkew=0)]), "must be greater than zero"),
    (pod("p", topologySpreadConstraints=[spread("p", when="ScheduleAnyway", minDomains=2)]), "can only use minDomains"),
    (pod("p", topologySpreadConstraints=[spread("p")] * 2), "Duplicate value"),
    (deployment("d", -1), "must be greater than or equal to 0"),
    (deployment("d", 1, restartPolicy="Never"), 'supported values: "Always"'),
    (deployment("d", 1, fields={"selector": {"matchLabels": {"a": "b"}}}), "does not match template"),
    (deployment("d", 1, fields={"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 0}}}), "may not be 0"),
]


def refusal_of(obj):
    try:
        load(read(SCENERY), MINOR, GATES).create(parse(json.dumps(obj).encode()))
    except Refusal as refusal:
        return refusal.message
    return None


@pytest.mark.parametrize(("obj", "words"), ROWS)
def test_what_is_refused(obj, words):
    message = refusal_of(obj)
    assert message is None if words is None else words in message


@pytest.mark.real
def test_a_real_api_server_says_the_same():
    def real(obj):
        resource = (
            "apis/apps/v1/namespaces/{}/deployments" if obj["kind"] == "Deployment" else "api/v1/namespaces/{}/pods"
        )
        try:
            plane.call("POST", f"/{resource.format(obj['metadata'].get('namespace', 'default'))}?dryRun=All", obj)
        except ApiError as error:
            return str(error)
        return None

    with ControlPlane() as plane:
        for obj in SCENERY:
            plane.create(obj)
        for _ in range(20):  # policies take effect a moment after they are created
            differences = [(ours, theirs) for obj, _ in ROWS if (ours := refusal_of(obj)) != (theirs := real(obj))]
            if not differences:
                break
            time.sleep(0.5)
    assert differences == []


def test_a_warning_becomes_a_note():
    result = moorage.plan([node("a"), SCENERY, pod("p", namespace="warns")])
    assert (result.exit_status, "failed expression: false" in result.notes[0]) == (0, True)


def test_an_expression_that_needs_the_authorizer_is_no_pass():
    scenery = policy("asks", "authorizer.group('').resource('pods').check('create').allowed()")
    assert moorage.plan([node("a"), scenery, pod("p", namespace="asks")]).exit_status == 3


def test_a_refused_update_does_not_repeat_env_values():
    def job(secret):
        spec = {"restartPolicy": "Never", "containers": [container(env=[{"name": "TOKEN", "value": secret}])]}
        return manifest("batch/v1", "Job", "j", spec={"template": {"spec": spec}})

    text = json.dumps(moorage.Cluster([node("a"), job("hunter1")]).apply(job("hunter2")).plan().to_dict())
    assert "field is immutable" in text
    assert "hunter" not in text


RANGE = manifest("v1", "LimitRange", "range", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]})


def admitted(new, *earlier):
    try:
        made = load(read(earlier)).create(new).obj
    except Refusal as refusal:
        return refusal.message
    return made.spec, made.annotations, made.demand.requests, made.shape.rules.node_affinity, made.shape.volumes


@pytest.mark.parametrize("scenery", [[], [RANGE]], ids=["plain", "limit range"])
@pytest.mark.parametrize("more", [{}, {"resources": {"requests": {"cpu": "1"}}}], ids=["", "pod level"])
@pytest.mark.parametrize("part", ["containers", "initContainers"])
@pytest.mark.parametrize(
    "resources",
    [
        None,
        {"requests": {"cpu": 0.25, "memory": "1024Mi"}},
        {"limits": {"cpu": "2", "nvidia.com/gpu": 1}},
        {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}},
        {"requests": {"nvidia.com/gpu": "1"}},
        {"requests": {"cpu": "-1"}},
        {"claims": [{"name": "unknown"}]},
    ],
)
def test_a_pod_is_admitted_alike_after_one_of_another_size(scenery, more, part, resources):
    def sized(name, resources):
        spec = {"containers": [container()], "initContainers": [container("first")], **more}
        spec[part][0]["resources"] = resources
        return parse(pod(name, app="same", **spec))

    other, own = sized("other", {"requests": {"cpu": "100m"}}), sized("p", resources)
    assert admitted(own, scenery, other) == admitted(own, scenery)


def pin(*names, key="metadata.name"):
    terms = [{"matchFields": [{"key": key, "operator": "In", "values": list(names)}], "matchExpressions": None}]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def claiming(name):
    return [{"name": "scratch"}, {"name": "data", "persistentVolumeClaim": {"claimName": name, "readOnly": False}}]


@pytest.mark.parametrize("scenery", [[], [RANGE]], ids=["plain", "limit range"])
@pytest.mark.parametrize(
    "own",
    [
        {"hostname": "b"},
        {"hostname": ""},
        {"volumes": claiming("b")},
        {"volumes": claiming("")},
        {"affinity": pin("b")},
        {"affinity": pin("b", "c")},
        {"affinity": pin("b", key="spec.name")},
        {"containers": [container(args=["b"], env=[{"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "b"}}}])]},
        {"containers": [container(args=[], env=[{"name": "B", "value": ""}])]},
    ],
)
def test_a_pod_is_admitted_alike_after_one_with_other_parts_of_its_own(scenery, own):
    spec = {"hostname": "a", "volumes": claiming("a"), "affinity": pin("a")}
    spec["containers"] = [container(args=["a"], env=[{"name": "A"}])]
    ours = parse(pod("p", **spec | own))
    assert admitted(ours, scenery, pod("other", **spec)) == admitted(ours, scenery)
