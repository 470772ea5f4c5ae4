from pathlib import Path

import pytest
from builders import (
    PREFERRED,
    REQUIRED,
    ZONE,
    apart_from,
    budget,
    container,
    deployment,
    manifest,
    near,
    node,
    pod,
    priority_class,
    spread,
    workload,
)  # fmt: skip

import moorage
from moorage.answers.flags import applying
from moorage.answers.lint import RULES
from moorage.engine.changes import Fail

NODES = [node(zone, zone=zone) for zone in "abc"]
GPU = node("g", zone="a", labels={"pool": "gpu"}, taints=["gpu=yes:NoSchedule"], room={"nvidia.com/gpu": "1"})
TOLERATE = [{"key": "gpu", "operator": "Exists"}]
SIZE = {"cpu": "100m", "memory": "128Mi"}
NO_SURGE = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}


def web(replicas=2, cpu="100m", **spec):
    return deployment("web", replicas, cpu, "128Mi", **spec)


def running(requests=SIZE, limits=None, usage=None, **fields):
    made = web(containers=[container(requests=requests, limits=limits, **fields)])
    made["spec"]["template"]["metadata"]["annotations"] = {"moorage/usage": usage} if usage else {}
    return made


def terms(*groups):
    listed = [{"matchExpressions": [{"key": ZONE, "operator": op, "values": [zone]} for op, zone in g]} for g in groups]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}


def java(flag):
    return running(limits={"memory": "1Gi"}, env=[{"name": "JAVA_OPTS", "value": f"-server {flag}"}])


def urgent(replicas, **fields):
    batch = deployment("batch", 3, "3500m", "1Gi")
    return [batch, priority_class("high", 10, **fields), web(replicas, "1", priorityClassName="high")]


LIKES_GPU = {"weight": 1, "preference": {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}}
DEFAULTS = manifest("v1", "LimitRange", "defaults", spec={"limits": [{"type": "Container", "defaultRequest": SIZE}]})
BY_REVISION = {"podAntiAffinity": {REQUIRED: [near("web") | {"matchLabelKeys": ["pod-template-hash"]}]}}
CASES = {
    "a sound workload": ([web()], ""),
    "tolerates but is not drawn": ([GPU, web(tolerations=TOLERATE)], "toleration-without-affinity"),
    "tolerates and selects": ([GPU, web(tolerations=TOLERATE, nodeSelector={"pool": "gpu"})], ""),
    "tolerates and needs a GPU": (
        [GPU, web(1, tolerations=TOLERATE, containers=[container(requests=SIZE, limits={"nvidia.com/gpu": "1"})])], ""
    ),
    "selects but does not tolerate": ([GPU, web(nodeSelector={"pool": "gpu"})], "affinity-without-toleration"),
    "prefers but does not tolerate": (
        [GPU, web(affinity={"nodeAffinity": {PREFERRED: [LIKES_GPU]}})], "affinity-without-toleration"
    ),
    "selects nothing": ([web(nodeSelector={"pool": "typo"})], "no-matching-node"),
    "tolerates everything": ([web(tolerations=[{"operator": "Exists"}])], "blanket-toleration"),
    "a DaemonSet may": ([workload("DaemonSet", "logs", "1m", "1Mi", tolerations=[{"operator": "Exists"}])], ""),
    "ORed NotIn": ([web(affinity=terms([("NotIn", "a")], [("NotIn", "b")]))], "ored-exclusions"),
    "ANDed NotIn": ([web(affinity=terms([("NotIn", "a"), ("NotIn", "b")]))], ""),
    "too large": ([web(cpu="5")], "larger-than-any-node"),
    "too large at zero replicas": ([web(0, "5")], "larger-than-any-node"),
    "its next pod preempts": (urgent(0), "preempts-others"),
    "it has preempted": ([*urgent(1)[1:], *(pod(f"p{z}", "4", "1Gi", nodeName=z) for z in "abc")], "preempts-others"),
    "it never preempts": (urgent(0, preemptionPolicy="Never"), ""),
    "anti-affinity with a spare node": ([web(2, affinity=apart_from("web"))], ""),
    "anti-affinity on every node": ([web(3, affinity=apart_from("web"))], "blocks-surge blocks-failover"),
    "an old pod makes way": ([web(3, affinity=apart_from("web"), fields=NO_SURGE)], "blocks-failover"),
    "anti-affinity by revision": ([web(3, affinity=BY_REVISION)], "blocks-failover"),
    "more replicas than nodes": ([web(4, affinity=apart_from("web"))], "too-few-domains"),
    "a host port": (
        [web(3, containers=[container(requests=SIZE, ports=[{"containerPort": 80, "hostPort": 80}])])],
        "blocks-surge blocks-failover",
    ),
    "hard spread": ([web(3, topologySpreadConstraints=[spread("web")])], "blocks-failover"),
    "hard spread of two": ([web(2, topologySpreadConstraints=[spread("web")])], ""),
    "spread that honours taints": ([web(3, topologySpreadConstraints=[spread("web", nodeTaintsPolicy="Honor")])], ""),
    "spread counts a tainted zone": (
        [node("d", zone="d", taints=["x:NoSchedule"]), web(3, topologySpreadConstraints=[spread("web")])],
        "blocks-surge blocks-failover",
    ),
    "a budget with slack": ([web(), budget("web", minAvailable=1)], ""),
    "minAvailable is all": ([web(), budget("web", minAvailable=2)], "budget-allows-nothing"),
    "a percentage rounds up to all": ([web(3), budget("web", minAvailable="70%")], "budget-allows-nothing"),
    "maxUnavailable is 0": ([web(), budget("web", maxUnavailable=0)], "budget-allows-nothing"),
    "pods without a controller": ([pod("web", "1", "1Gi"), budget("web", maxUnavailable=1)], "budget-allows-nothing"),
    "two budgets": (
        [web(), budget("web", minAvailable=1), budget("all", minAvailable=1, selector={})], "budgets-overlap"
    ),
    "a budget for nothing": ([budget("typo", minAvailable=1)], "budget-covers-nothing"),
    "no requests": ([running({})], "missing-requests"),
    "limits stand in": ([running({}, SIZE)], ""),
    "a LimitRange stands in": ([running({}), DEFAULTS], ""),
    "pod-level requests stand in": ([web(containers=[container()], resources={"requests": SIZE})], ""),
    "millibytes": ([running({"cpu": "1", "memory": "900m"})], "memory-unit"),
    "a tiny CPU limit": ([running({"memory": "1Gi"}, {"cpu": "50m"})], "tight-cpu-limit"),
    "CPU near its limit": ([running({"memory": "1Gi"}, {"cpu": "1"}, "cpu=900m")], "tight-cpu-limit"),
    "requests far above use": ([running({"cpu": "2", "memory": "1Gi"}, usage="cpu=50m")], "over-requested"),
    "requests far below use": ([running(usage="memory=2Gi")], "under-requested"),
    "memory near its limit": ([running({"cpu": "1"}, {"memory": "1Gi"}, "memory=1000Mi")], "tight-memory-limit"),
    "a heap above the limit": ([java("-Xmx2g")], "heap-above-limit"),
    "a heap below the limit": ([java("-Xmx2g -Xmx512M")], ""),
}  # fmt: skip


@pytest.mark.parametrize(("objects", "rules"), CASES.values(), ids=CASES)
def test_rules(objects, rules):
    findings = moorage.lint(NODES + objects).findings

    assert {finding.rule for finding in findings} == set(rules.split())
    assert all(finding.fix for finding in findings)
    assert not moorage.lint(NODES + objects, rules.split()).findings


def test_every_rule_is_tested_and_documented():
    page = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")

    assert {rule for _, rules in CASES.values() for rule in rules.split()} == set(RULES)
    assert [rule for rule in RULES if f"`{rule}`" not in page] == []


REPLICA_CASES = [
    name for name in CASES if "anti-affinity" in name or "spread" in name or "way" in name or "port" in name
]


@pytest.mark.parametrize("name", REPLICA_CASES)
def test_the_engine_agrees_on_surge_and_failover(name):
    objects, rules = CASES[name]
    newer = moorage.Cluster(objects[-1]).get("deploy/web")
    newer["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/app:2"

    for rule, change in (("blocks-surge", applying(newer)), ("blocks-failover", Fail("a"))):
        assert moorage.plan(NODES + objects, changes=[change]).exit_status == (rule in rules), rule


def test_usage_comes_from_pod_metrics():
    used = manifest("metrics.k8s.io/v1beta1", "PodMetrics", "db", containers=[{"name": "main", "usage": {"cpu": "3"}}])
    (finding,) = moorage.lint([*NODES, pod("db", "500m", "1Gi", nodeName="a"), used]).findings

    assert finding.message == "container main uses 3 of cpu, and requests 500m"


@pytest.mark.parametrize(
    ("waiver", "left"),
    [
        ("missing-requests:deploy/web", {"shop/api"}),
        ("missing-requests:deploy/shop/web", {"shop/api", "blog/web"}),
        ("missing-requests:*/shop/*", {"blog/web"}),
        ("*:deploy/w*", {"shop/api"}),
        ("memory-unit", {"shop/api", "shop/web", "blog/web"}),
    ],
)
def test_waivers(waiver, left):
    objects = [
        deployment(name, 1, namespace=home) for home, name in (("shop", "web"), ("shop", "api"), ("blog", "web"))
    ]
    result = moorage.lint(objects, waiver)

    assert {finding.subject.split()[1] for finding in result.findings} == left
    assert len(result.waived) == 3 - len(left)


@pytest.mark.parametrize("place", ["workload", "template", "namespace"])
def test_an_annotation_waives(place):
    app, home = deployment("web", 1), manifest("v1", "Namespace", "default")
    holder = {"workload": app, "template": app["spec"]["template"], "namespace": home}[place]
    holder["metadata"]["annotations"] = {"moorage/waive": "memory-unit, missing-requests"}

    assert [finding.rule for finding in moorage.lint([home, app]).waived] == ["missing-requests"]


def test_a_misspelt_rule_is_refused():
    with pytest.raises(moorage.InputError, match="closest are missing-requests"):
        moorage.lint([], "missing-request")


def test_a_finding_has_its_line():
    path = Path(__file__).parents[2] / "examples" / "surprises" / "millibyte-memory.yaml"
    finding = moorage.lint(path).failures()[0]

    assert "memory" in path.read_text(encoding="utf-8").splitlines()[finding.line - 1]
