from collections import Counter

import pytest
from builders import node
from playing import daemon_set, failures, homes, moments, next_version, nodes, rolling, versions

from moorage import Cluster

MIXED = [
    node("plain"),
    node("closed", unschedulable=True),
    node("gpu", labels={"gpu": "yes"}, taints=["gpu:NoSchedule"]),
]
ANY = [{"operator": "Exists"}]


@pytest.mark.parametrize(
    ("spec", "covered"),
    [
        ({}, {"plain", "closed"}),
        ({"tolerations": ANY}, {"plain", "closed", "gpu"}),
        ({"tolerations": ANY, "nodeSelector": {"gpu": "yes"}}, {"gpu"}),
        ({"nodeSelector": {"gpu": "yes"}}, set()),
    ],
)
def test_each_node_that_suits_gets_one_pod(spec, covered):
    cluster = Cluster([*MIXED, daemon_set("agent", **spec)])
    assert homes(cluster) == dict.fromkeys(covered, 1)
    assert cluster.get("ds/agent")["status"]["numberReady"] == len(covered)


@pytest.mark.parametrize(
    ("change", "covered"),
    [
        (lambda cluster: cluster.taint("n1", "x:NoSchedule"), {"n1", "n2"}),
        (lambda cluster: cluster.taint("n1", "x:NoExecute"), {"n2"}),
        (lambda cluster: cluster.label("n1", "agent-"), {"n2"}),
        (lambda cluster: cluster.drain("n1"), {"n1", "n2"}),
        (lambda cluster: cluster.fail("n1"), {"n1", "n2"}),
        (lambda cluster: cluster.delete("node/n1"), {"n2"}),
        (lambda cluster: cluster.add_nodes("1xlike:n1"), {"n1", "n2", "n1-new-1"}),
    ],
)
def test_pods_follow_the_nodes(change, covered):
    cluster = Cluster([*nodes(2, labels={"agent": "on"}), daemon_set("agent", nodeSelector={"agent": "on"})])
    assert homes(change(cluster)) == dict.fromkeys(covered, 1)


@pytest.mark.parametrize(
    ("strategy", "times", "fewest"),
    [
        (rolling(), [0, 40, 80, 120], 3),
        (rolling(maxUnavailable="30%"), [0, 0, 40, 40], 2),  # rounded up
        (rolling(maxSurge=2, maxUnavailable=0), [10, 10, 20, 20], 4),
    ],
)
def test_a_rolling_update_keeps_its_pace(strategy, times, fewest):
    agent = daemon_set("agent", fields={"updateStrategy": strategy})
    cluster = Cluster([*nodes(4), agent]).apply(next_version(agent))
    assert [time for time, _ in moments(cluster, "deleted")] == times
    assert Counter(versions(cluster).values()) == {"2": 4}
    assert cluster.plan().workloads[0].lowest_ready == fewest


def test_on_delete_waits_for_the_user():
    agent = daemon_set("agent", fields={"updateStrategy": {"type": "OnDelete"}})
    cluster = Cluster([*nodes(2), agent]).apply(next_version(agent))
    assert sorted(versions(cluster.delete(f"pod/{min(versions(cluster))}")).values()) == ["1", "2"]


def test_an_update_that_does_not_fit_stops_after_one_node():
    cluster = Cluster([*nodes(3), daemon_set("agent", "1")]).apply(next_version(daemon_set("agent", "9")))
    assert sorted(versions(cluster).values()) == ["1", "1", "2"]
    assert failures(cluster) == ["pending", "stuck-rollout"]
