from collections import Counter

import pytest
from builders import apart_from, budget, deployment, node, priority_class, spread
from playing import daemon_set, events, failures, homes, job, moments

from moorage import Assumptions, Cluster
from moorage.answers.flags import node_group

SMALL, LARGE = node("s", labels={"pool": "small"}), node("l", "16", "32Gi", labels={"pool": "large"})
CLOSED = [one | {"spec": {"unschedulable": True}} for one in (SMALL, LARGE)]


def scaled(*objects, groups=()):
    return Cluster(objects, assumptions=Assumptions(autoscale=True), changes=[node_group(text) for text in groups])


def added(cluster):
    names = [one["metadata"]["name"] for one in cluster.objects("nodes")]
    return Counter(name.partition("-new-")[0] for name in names if "-new-" in name)


@pytest.mark.parametrize(
    ("objects", "groups", "expected", "pending"),
    [
        ([SMALL, deployment("web", 4, "1")], [], {}, 0),
        ([SMALL, deployment("web", 41, "1")], [], {"small": 10}, 0),
        ([SMALL, daemon_set("agent", "1"), deployment("web", 12, "1")], [], {"small": 3}, 0),
        ([SMALL, deployment("web", 4, affinity=apart_from("web"))], [], {"small": 3}, 0),
        ([SMALL, deployment("web", 12, "1")], ["small=0:2"], {"small": 1}, 4),
        ([SMALL], ["small=3:5"], {"small": 2}, 0),
        ([SMALL, deployment("web", 2, "6")], ["big=0:5:8cpu,32Gi"], {"big": 2}, 0),
        ([*CLOSED, deployment("web", 1, "3")], [], {"small": 1}, 0),  # the least waste
        ([*CLOSED, deployment("web", 5, "3")], [], {"large": 1}, 0),
        (
            [*CLOSED, deployment("a", 1, "9"), deployment("b", 1, nodeSelector={"pool": "small"})],
            [],
            {"small": 1, "large": 1},
            0,
        ),
        ([SMALL, priority_class("spare", -11), deployment("web", 5, "1", priorityClassName="spare")], [], {}, 1),
    ],
)
def test_pending_pods_add_as_few_nodes_as_will_do(objects, groups, expected, pending):
    cluster = scaled(*objects, groups=groups)
    assert (added(cluster), homes(cluster, "web")[""]) == (expected, pending)


def test_a_pool_grows_in_the_zones_that_spread_needs():
    zones = [node(zone, zone=zone, labels={"pool": "main"}) for zone in "ab"]
    cluster = scaled(*zones, deployment("web", 4, "3", topologySpreadConstraints=[spread("web")]))
    assert added(cluster) == {"main": 2} and failures(cluster) == []


@pytest.mark.parametrize(
    ("objects", "groups", "why"),
    [
        ([SMALL, LARGE, deployment("web", 1, "20")], [], "2 Insufficient cpu"),
        ([SMALL, deployment("web", 2, "3")], ["small=0:1"], "1 max node group size reached"),
        ([node("a"), deployment("web", 2, "3")], [], "there is no node group"),
    ],
)
def test_a_pod_that_no_group_helps_is_named(objects, groups, why):
    told = events(scaled(*objects, groups=groups), "NotTriggerScaleUp")
    assert [event.message for event in told] == [f"pod didn't trigger scale-up: {why}"]


def test_a_drain_waits_for_the_new_node():
    cluster = scaled(SMALL, deployment("web", 2, "1"), budget("web", maxUnavailable=1)).drain("s")
    assert [time for time, _ in moments(cluster, "evicted")] == [0, 130] and homes(cluster) == {"small-new-1": 2}


def test_without_the_flag_an_autoscaler_in_the_sources_is_pointed_out():
    cluster = Cluster([SMALL, deployment("cluster-autoscaler", 1), deployment("web", 1, "9")])
    assert not added(cluster) and any("--autoscale" in note for note in cluster.plan().notes)


def test_a_gang_gets_all_its_nodes_at_once():
    gang = job("train", "3", {"completionMode": "Indexed", "completions": 4, "parallelism": 4})
    gates = dict.fromkeys(["GenericWorkload", "GangScheduling", "WorkloadWithJob"], True)
    cluster = Cluster([SMALL, gang], feature_gates=gates, assumptions=Assumptions(autoscale=True))
    assert (added(cluster), homes(cluster)[""]) == ({"small": 3}, 0)
