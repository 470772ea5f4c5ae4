"""Drains, budgets, taints and outages."""

import pytest
from builders import ZONE, apart_from, budget, deployment, node, pod, priority_class, spread
from playing import daemon_set, failures, homes, moments, nodes, pods, stateful_set

from moorage import Assumptions, Cluster, InputError
from moorage.engine.changes import Fail, Wait


def all_on_a(*objects, spare="4"):
    return Cluster([node("a"), node("b", spare, unschedulable=True), *objects]).uncordon("b")


def times(cluster, what):
    return [time for time, _ in moments(cluster, what)]


@pytest.mark.parametrize(
    ("limit", "evictions"),
    [
        ({"minAvailable": 3}, [0, 10, 20, 30]),
        ({"minAvailable": "30%"}, [0, 0, 10, 10]),  # rounded up to 2
        ({"maxUnavailable": "30%"}, [0, 0, 10, 10]),  # rounded up to 2
        ({"maxUnavailable": 4}, [0, 0, 0, 0]),
        ({"maxUnavailable": 0}, []),
        ({"minAvailable": "100%"}, []),
    ],
)
def test_a_budget_sets_the_pace_of_a_drain(limit, evictions):
    cluster = all_on_a(deployment("web", 4), budget("web", **limit)).drain("a")
    assert times(cluster, "evicted") == evictions
    assert failures(cluster) == ([] if evictions else ["stuck-drain"])


def test_a_drain_stalls_when_the_replacement_has_nowhere_to_go():
    cluster = all_on_a(deployment("web", 3, "1"), budget("web", minAvailable=2), spare="1").drain("a")
    assert homes(cluster) == {"a": 1, "b": 1, "": 1}
    assert (
        "budget web needs 2 healthy and has 2, and its replacement has nowhere" in cluster.plan().findings[0].details[0]
    )


def test_overlapping_budgets_forbid_every_eviction():
    second = budget("web", maxUnavailable=9) | {"metadata": {"name": "second"}}
    cluster = all_on_a(deployment("web", 2), budget("web", maxUnavailable=9), second).drain("a")
    assert "more than one PodDisruptionBudget" in cluster.plan().findings[0].details[0]


@pytest.mark.parametrize(("policy", "evicted"), [("IfHealthyBudget", 0), ("AlwaysAllow", 1)])
def test_the_policy_for_unhealthy_pods(policy, evicted):
    ailing = pod("web", nodeName="a") | {"status": {"phase": "Running"}}
    cluster = all_on_a(ailing, budget("web", minAvailable=1, unhealthyPodEvictionPolicy=policy)).drain("a", force=True)
    assert len(moments(cluster, "evicted")) == evicted


@pytest.mark.parametrize(
    ("obj", "force", "stays", "found"),
    [
        (daemon_set("x"), False, True, []),
        (pod("x", annotations={"kubernetes.io/config.mirror": "1"}, nodeName="a"), False, True, []),
        (pod("x"), False, True, ["stuck-drain"]),
        (pod("x"), True, False, ["lost"]),
        (deployment("x", 1, volumes=[{"name": "cache", "emptyDir": {}}]), False, False, ["data-lost"]),
    ],
)
def test_what_a_drain_does_with_each_sort_of_pod(obj, force, stays, found):
    cluster = all_on_a(obj).drain("a", force=force)
    assert ("a" in homes(cluster), [finding.rule for finding in cluster.plan().findings]) == (stays, found)


@pytest.mark.parametrize(("at_a_time", "evictions"), [(1, [0, 30, 60]), (2, [0, 0, 30])])
def test_nodes_are_drained_so_many_at_a_time(at_a_time, evictions):
    cluster = Cluster([*nodes(3, labels={"pool": "old"}), deployment("web", 3, "3")]).add_nodes("1x16cpu,16Gi")
    assert times(cluster.drain("pool=old", at_a_time=at_a_time), "evicted") == pytest.approx(evictions)


def test_a_surge_node_lets_a_full_pool_be_replaced():
    full = [
        *nodes(3, labels={"pool": "old"}),
        deployment("web", 3, "3"),
        daemon_set("agent"),
        budget("web", maxUnavailable=1),
    ]
    cluster = Cluster(full).drain("pool=old", at_a_time=2, surge=1)
    assert failures(cluster) == [] and times(cluster, "evicted")[0] == 120
    assert homes(cluster, "web") == homes(cluster, "agent") == {"n1-new-1": 1, "n2-new-1": 1, "n3-new-1": 1}


@pytest.mark.parametrize(
    ("taint", "toleration", "deleted"),
    [
        ("x:NoSchedule", None, []),
        ("x:NoExecute", None, [0]),
        ("x:NoExecute", {"key": "x", "operator": "Exists"}, []),
        ("x:NoExecute", {"key": "x", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 90}, [90]),
    ],
)
def test_only_no_execute_moves_a_running_pod(taint, toleration, deleted):
    cluster = all_on_a(pod("x", tolerations=[toleration] if toleration else [])).taint("a", taint)
    assert times(cluster, "deleted") == deleted


def test_a_label_change_leaves_running_pods_alone():
    cluster = Cluster([node("a", labels={"disk": "ssd"}), pod("x", nodeSelector={"disk": "ssd"})])
    assert homes(cluster.label("a", "disk-")) == {"a": 1}


def test_an_outage_ignores_budgets_after_the_grace_period_and_the_toleration():
    cluster = all_on_a(deployment("web", 2), budget("web", maxUnavailable=0)).fail("a")
    assert times(cluster, "deleted") == [350, 350] and homes(cluster) == {"b": 2}
    assert [(taint["key"], taint["effect"]) for taint in cluster.get("node/a")["spec"]["taints"]] == [
        ("node.kubernetes.io/unreachable", "NoSchedule"),
        ("node.kubernetes.io/unreachable", "NoExecute"),
    ]


def test_a_short_outage_evicts_nothing():
    cluster = all_on_a(deployment("web", 2)).play(Fail("a"), Wait(200)).restore("a")
    assert [(one.node, one.ready) for one in pods(cluster)] == [("a", True)] * 2


@pytest.mark.parametrize(
    "remedy",
    [
        lambda cluster: cluster.delete("node/a"),
        lambda cluster: cluster.taint("a", "node.kubernetes.io/out-of-service:NoExecute"),
        lambda cluster: cluster.restore("a"),
    ],
)
def test_a_stateful_pod_is_not_replaced_while_its_node_is_merely_unreachable(remedy):
    cluster = all_on_a(stateful_set("db", 1)).fail("a")
    assert not homes(cluster) and failures(cluster) == ["short"]
    assert [one.ready for one in pods(remedy(cluster))] == [True]


@pytest.mark.parametrize(("policy", "pending"), [("Ignore", 1), ("Honor", 0)])
def test_dead_nodes_still_count_for_spread(policy, pending):
    web = deployment("web", 3, topologySpreadConstraints=[spread("web", nodeTaintsPolicy=policy)])
    assert homes(Cluster([*(node(zone, zone=zone) for zone in "abc"), web]).fail(f"{ZONE}=b"))[""] == pending


def test_no_pod_is_evicted_when_every_node_is_down():
    assert not moments(Cluster([*nodes(2), deployment("web", 2)]).fail("n1,n2"), "deleted")


@pytest.mark.parametrize(("count", "failed"), [(2, "n1,n2"), (4, "n1,n2,n3")])
def test_evictions_begin_once_new_nodes_make_the_zone_healthy(count, failed):
    cluster = Cluster([*nodes(count), deployment("web", count)]).fail(failed)
    assert set(homes(cluster.apply([node(name) for name in "abc"]))).isdisjoint(failed.split(","))


def test_a_fork_goes_its_own_way():
    cluster = all_on_a(deployment("web", 2))
    assert homes(cluster.fork().drain("a")) == {"b": 2} and homes(cluster) == {"a": 2}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda cluster: cluster.drain("aa"), "the closest are a"),
        (lambda cluster: cluster.taint("a", "x=y"), "the taint has no effect"),
        (lambda cluster: cluster.label("a", "x"), "the label has no value"),
        (lambda cluster: cluster.scale("deploy/wbe", 1), "deploy/default/web"),
        (lambda cluster: cluster.wait("5"), "not a duration"),
    ],
)
def test_a_wrong_change_says_how_to_mend_it(change, words):
    with pytest.raises(InputError, match=words):
        change(all_on_a(deployment("web", 1)))


def test_a_cluster_that_never_settles_is_doubted_with_its_cause():
    """The victim comes back beside the nominated node, and so into its preemptor's way again."""
    shy = deployment("shy", 1, "2", affinity=apart_from("urgent", ZONE))
    objects = [node("a", zone="z"), node("b", zone="z"), priority_class("high", 9), shy]
    cluster = Cluster(objects, assumptions=Assumptions(horizon=600))
    doubts = cluster.apply(pod("urgent", "3", priorityClassName="high")).plan().doubts
    assert [doubt.message.rpartition("; ")[2] for doubt in doubts] == [
        "pods keep going: preempted by Pod default/urgent"
    ]
