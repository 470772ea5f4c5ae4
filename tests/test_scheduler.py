"""What no single recorded case shows: versions side by side, the queue, and caches deep inside a long plan."""

import copy
import random

import pytest
from builders import HOST, REQUIRED, apart_from, budget, container, node, pod, priority_class

import moorage
from benchmarks.workloads import build, is_pending
from moorage.changes import applying


@pytest.mark.parametrize(("version", "winner", "scores"), [("1.35", "n1", [93, 81]), ("1.36", "n2", [71, 78])])
def test_the_balance_score_changed_in_136(version, winner, scores):
    running = [pod("a", "1500m", "3Gi", nodeName="n1"), pod("b", "500m", "5Gi", nodeName="n2")]
    placed = moorage.plan([node("n1"), node("n2"), running, pod("p", "1", "1Gi")], version, details=True).pod("p")
    assert (placed.node, [one["NodeResourcesBalancedAllocation"] for one in placed.scores.values()]) == (winner, scores)


@pytest.mark.parametrize(
    ("kubelet", "version", "status"), [("v1.34.2-eks-1", "1.34", 0), ("", "1.36", 0), ("v1.31.0", "1.34", 3)]
)
def test_the_version_comes_from_the_sources(kubelet, version, status):
    made = node("a")
    made["status"]["nodeInfo"] = {"kubeletVersion": kubelet}
    result = moorage.plan([made])
    assert (result.kubernetes_version, result.exit_status) == (version, status)


@pytest.mark.parametrize(
    ("operator", "value", "outcome"),
    [("Gt", "900", "scheduled"), ("Gt", "950", "pending"), ("Lt", "951", "scheduled"), ("Lt", "900", "pending")],
)
def test_tolerations_compare_numbers(operator, value, outcome):
    sources = [
        node("a", taints=["sla=950:NoSchedule"]),
        pod("p", tolerations=[{"key": "sla", "operator": operator, "value": value}]),
    ]
    assert moorage.plan(sources, feature_gates={"TaintTolerationComparisonOperators": True}).pod("p").outcome == outcome


def test_a_pod_needs_the_features_that_its_node_declares():
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
    needy, modern = pod("p", containers=[container(restartPolicy="Never", restartPolicyRules=[rule])]), node("new")
    modern["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits"]
    assert "1 node(s) didn't match Pod's required features" in moorage.plan([node("old"), needy]).pod("p").message
    assert moorage.plan([node("old"), modern, needy]).pod("p").node == "new"


def test_the_queue_goes_by_priority_and_tries_a_pod_again_when_its_friend_comes():
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"labelSelector": {"matchLabels": {"app": "friend"}}, "topologyKey": "kubernetes.io/hostname"}
    ]}}  # fmt: skip
    pods = [pod("lonely", affinity=near), pod("friend"), pod("urgent", priorityClassName="high")]
    result = moorage.plan([node("a"), priority_class("high", 1), pods])
    assert [(one.name, one.node) for one in result.pods] == [("urgent", "a"), ("friend", "a"), ("lonely", "a")]


def test_a_gate_holds_a_pod_until_it_is_removed():
    sources = [node("a"), pod("p", schedulingGates=[{"name": "example.com/wait"}])]
    assert moorage.plan(sources).pod("p").outcome == "gated"
    assert moorage.plan(sources, changes=[applying(pod("p"))]).pod("p").outcome == "scheduled"


@pytest.mark.parametrize(
    "name", ["basic", "spread", "preferred-affinity", "distinct", "fleet", "namespaces", "selectors"]
)
def test_each_decision_of_a_long_plan_is_the_one_made_afresh(name):
    objects, rng = build(name, 40), random.Random(name)
    for obj in rng.sample([obj for obj in objects if is_pending(obj)], 5):
        obj["spec"]["containers"][0]["resources"] = rng.choice([{}, {"requests": {"cpu": "1"}}])
    decisions = moorage.plan(objects).pods
    pending = {(obj["metadata"]["namespace"], obj["metadata"]["name"]): obj for obj in objects if is_pending(obj)}
    for index in rng.sample(range(len(decisions)), 12):
        bound = [copy.deepcopy(pending[one.namespace, one.name]) for one in decisions[:index] if one.node]
        for obj, one in zip(bound, (one for one in decisions[:index] if one.node), strict=True):
            obj["spec"]["nodeName"] = one.node
        ours, scenery = decisions[index], [obj for obj in objects if not is_pending(obj)]
        afresh = moorage.plan([scenery, bound, pending[ours.namespace, ours.name]], details=True).pods[0]
        totals = {node: sum(parts.values()) for node, parts in (afresh.scores or {afresh.node: {}}).items()}
        assert (ours.node, totals[ours.node]) == (afresh.node, max(totals.values()))


@pytest.mark.parametrize("strategy", ["LeastAllocated", "MostAllocated"])
@pytest.mark.parametrize("seed", range(3))
def test_a_byte_either_side_of_a_whole_percentage_scores_as_integers_do(strategy, seed):
    rng, nodes, running, expected = random.Random(seed), [], [], {}
    for name in (f"n{i}" for i in range(300)):
        whole = rng.randrange(100, 2 ** rng.randrange(10, 44), 100)
        load = whole // 100 * rng.randint(1, 99) + rng.choice([-1, 0, 0, 1]) or 1
        nodes.append(node(name, memory=str(whole)))
        running.append(pod(f"on-{name}", "1m", str(load - 1), nodeName=name))
        expected[name] = (load if strategy == "MostAllocated" else whole - load) * 100 // whole
    args = {"scoringStrategy": {"type": strategy, "resources": [{"name": "memory", "weight": 1}]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["profiles"] = [{"pluginConfig": [{"name": "NodeResourcesFit", "args": args}]}]
    scores = moorage.plan([config, nodes, running, pod("p", "1m", "1")], details=True).pod("p").scores
    assert {name: parts["NodeResourcesFit"] for name, parts in scores.items()} == expected


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("error")
def test_preemption_chooses_as_if_it_had_tried_every_node(seed, monkeypatch):
    rng = random.Random(seed)
    objects = [[priority_class(f"c{n}", n * 10 - 10) for n in range(4)], budget("app-0", maxUnavailable=seed % 3)]
    for at in (f"n{i}" for i in range(25)):
        objects.append(node(at, room={"pods": str(rng.choice([6, 110]))}))
        for index in range(rng.randrange(7)):
            sizes = f"{rng.choice([500, 650, 900])}m", f"{rng.randint(1, 2)}Gi"
            made = pod(f"{at}-{index}", *sizes, f"app-{rng.randrange(4)}", nodeName=at)
            made["spec"]["priorityClassName"] = f"c{rng.randrange(3)}"
            objects.append(made | {"status": {"startTime": f"2026-01-0{rng.randint(1, 3)}T00:00:00Z"}})
    for index in range(40):
        rules = {"affinity": apart_from("app-1")} if rng.random() < 0.2 else {}
        sizes = rng.choice("123"), rng.choice(["1Gi", "5Gi"])
        objects.append(pod(f"new-{index}", *sizes, "new", priorityClassName=f"c{rng.randint(1, 3)}", **rules))
    exhaustive = moorage.plan(objects).pods
    assert any(one.victims for one in exhaustive)
    monkeypatch.setattr("moorage.scheduler.preemption._BATCH", 2)
    assert moorage.plan(objects).pods == exhaustive


@pytest.mark.parametrize("name", ["fleet", "node-affinity", "zonal-volumes"])
def test_a_small_cache_changes_no_decision(name, monkeypatch):
    roomy = moorage.plan(build(name, 30)).pods
    monkeypatch.setattr("moorage.scheduler.table._CACHED_CELLS", 3000)
    assert moorage.plan(build(name, 30)).pods == roomy


@pytest.mark.parametrize("seed", range(12))
def test_counting_like_terms_together_changes_no_decision(seed, monkeypatch):
    chance = random.Random(seed)

    def tenant(name, cpu, **spec):
        apps = [f"t{i}" for i in range(14)]
        chance.shuffle(apps)
        others = {"key": "app", "operator": "NotIn", "values": apps[: chance.choice([1, 1, 2])]}
        term = {"labelSelector": {"matchExpressions": [others]}, "topologyKey": HOST}
        liked = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "podAffinityTerm": term}]}
        kinds = {"podAntiAffinity": {REQUIRED: [term]}}, {"podAntiAffinity": liked}, {"podAffinity": liked}
        return pod(name, cpu, app=apps[0], affinity=kinds[chance.randrange(3) if seed % 2 else seed % 3], **spec)

    objects = [node(f"n{i}") for i in range(20)] + [tenant(f"p{i}", "1") for i in range(30)]
    objects += [tenant(f"o{i}", "1", nodeName=f"n{i % 20}") for i in range(30)]
    objects += [{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "hi"}, "value": 9}]
    objects += [tenant(f"q{i}", "4", priorityClassName="hi") for i in range(5)]
    together = moorage.plan(objects)
    assert any(finding.rule == "preemption" for finding in together.findings)
    monkeypatch.setattr("moorage.scheduler.plugins.pod_affinity._FEW_TERMS", 1000)
    assert moorage.plan(objects).pods == together.pods


def test_tenants_that_shun_all_others_each_keep_their_node():
    others = {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}, "topologyKey": HOST}
    alone = {"podAntiAffinity": {REQUIRED: [others | {"mismatchLabelKeys": ["app"]}]}}
    tenants = [pod(f"t{i}", app=f"t{i}", affinity=alone, nodeName=f"n{i}") for i in range(12)]
    objects = [[node(f"n{i}") for i in range(12)], tenants, pod("own", app="t7"), pod("stranger", app="other")]
    result = moorage.plan(objects)
    assert result.pod("own").node == "n7"
    assert "12 node(s) didn't satisfy existing pods anti-affinity rules" in result.pod("stranger").message
    told = str(moorage.why(objects, "pod/stranger").to_dict())
    assert all(f"the anti-affinity of default/t{i} keeps" in told for i in range(12))


@pytest.mark.parametrize("ask", [moorage.plan, moorage.lint, moorage.taints, moorage.drill, moorage.Cluster])
def test_a_misspelt_option_is_not_passed_over(ask):
    with pytest.raises(TypeError, match="'change'"):
        ask([node("a")], change=[])
