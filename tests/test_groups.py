"""Pod groups of Kubernetes 1.36: gangs, topology and workload-aware preemption."""

import random

import pytest
from builders import budget, manifest, node, pod, priority_class

import moorage

TOPOLOGY, PREEMPTION = {"TopologyAwareWorkloadScheduling": True}, {"WorkloadAwarePreemption": True}
CLASSES = [priority_class(f"p{value}", value) for value in (5, 10, 100)]


def group(name, least=None, **spec):
    policy = {"gang": {"minCount": least}} if least else {"basic": {}}
    return manifest("scheduling.k8s.io/v1alpha2", "PodGroup", name, spec={"schedulingPolicy": policy} | spec)


def member(name, cpu, memory=None, of="g", **spec):
    return pod(name, cpu, memory, schedulingGroup={"podGroupName": of}, **spec)


def gang(size, least, cpu, memory=None, priority=None, **spec):
    ranked = {"priorityClassName": f"p{priority}"} if priority else {}
    return [group("g", least, **spec, **ranked), *(member(f"m{n}", cpu, memory, **ranked) for n in range(size))]


def play(*objects, gates=None):
    cluster = moorage.Cluster([CLASSES, objects], feature_gates=gates)
    result = cluster.plan()
    verdicts = cluster.get("podgroup/g").get("status", {}).get("conditions") or [{}]
    victims = sorted({victim.removeprefix("default/") for entry in result.pods for victim in entry.victims})
    return [entry.node for entry in result.pods if entry.node], victims, verdicts[0].get("message"), result


TWO = [node("n1"), node("n2")]


@pytest.mark.parametrize(
    ("least", "nodes", "message"), [(3, [], "pod group is unschedulable"), (2, ["n1", "n2"], ""), (4, [], None)]
)
def test_a_gang_starts_whole_or_not_at_all(least, nodes, message):
    assert play(TWO, gang(3, least, "3"))[:3] == (nodes, [], message)


def test_members_of_a_failed_gang_say_whether_they_fitted():
    messages = [entry.message for entry in play(TWO, gang(3, 3, "3"))[3].pods]
    assert [text.startswith("pod group is unschedulable, waiting for minCount") for text in messages] == [
        True,
        True,
        False,
    ]
    assert messages[2].startswith(
        "0/2 nodes are available: 2 Insufficient cpu. no new claims to deallocate, preemption"
    )


@pytest.mark.parametrize(("first", "nodes"), [("a", []), ("b", ["n1", "n2"])])
def test_members_are_placed_greedily_by_priority(first, nodes):
    members = [
        member(n, cpu, "1Gi", priorityClassName="p10" if n == first else "p5") for n, cpu in (("a", "2"), ("b", "4"))
    ]
    assert play(node("n1"), node("n2", "2"), group("g", 2), members)[0] == nodes


def test_a_topology_constraint_takes_the_fullest_rack_that_fits():
    racks = [node(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1", "b2", "c1")]
    racks.append(pod("old", "2", "2Gi", nodeName="b1"))
    same_rack = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    assert sorted(play(racks, gang(3, 3, "2", "2Gi", **same_rack), gates=TOPOLOGY)[0]) == ["b1", "b2", "b2"]
    message = "0/3 placements are available, first placement status: pod group is unschedulable"
    assert play(racks, gang(5, 5, "2", "2Gi", **same_rack), gates=TOPOLOGY)[:3] == ([], [], message)


@pytest.mark.parametrize(
    ("priority", "mode", "size", "victims"),
    [(10, "PodGroup", 2, ["s1", "s2"]), (5, "PodGroup", 1, ["v1", "v2"]), (5, "Pod", 1, ["v2"])],
)
def test_groups_are_spared_first_and_go_as_their_mode_says(priority, mode, size, victims):
    rank = {"priorityClassName": f"p{priority}"}
    running = [group("v", disruptionMode=mode, **rank)]
    for n in (1, 2):
        status = {"status": {"phase": "Running", "startTime": f"2026-01-01T00:0{n}:00Z"}}
        running.append(member(f"v{n}", "2", of="v", nodeName=f"n{n}", **rank) | status)
        running.append(pod(f"s{n}", "2", nodeName=f"n{n}", priorityClassName="p10") | status)
    nodes, preempted, _, _ = play(TWO, running, gang(size, size, "2", priority=100), gates=PREEMPTION)
    assert (len(nodes), preempted) == (size, victims)


@pytest.mark.parametrize(
    ("size", "priority", "guarded", "victims", "message"),
    [
        (1, 100, True, ["y"], ""),
        (1, 100, False, ["x"], ""),
        (2, 100, True, ["x", "y"], ""),
        (3, 100, True, [], "pod group is unschedulable, pod group is unschedulable"),
        (1, 5, True, [], "pod group is unschedulable, No preemption victims found for incoming preemptor"),
    ],
)
def test_group_preemption_keeps_budgets_if_it_can(size, priority, guarded, victims, message):
    running = [
        pod("x", "4", nodeName="n1", priorityClassName="p5"),
        pod("y", "4", nodeName="n2", priorityClassName="p10"),
    ]
    running += [budget("x", minAvailable=1)] * guarded
    assert play(TWO, running, gang(size, size, "4", priority=priority), gates=PREEMPTION)[1:3] == (victims, message)


@pytest.mark.parametrize("seed", range(40))
def test_no_gang_starts_below_its_count_and_no_victim_dies_for_nothing(seed):
    rng = random.Random(seed)
    nodes = [node(f"n{n}") for n in range(4)]
    running = [
        pod(f"o{n}", rng.choice("12"), nodeName=f"n{n % 4}", priorityClassName=rng.choice(["p5", "p100"]))
        for n in range(8)
    ]
    size, sizes = rng.randint(2, 7), rng.choice(["2", "123"])
    least = rng.randint(1, size)
    members = [member(f"m{n}", rng.choice(sizes), priorityClassName="p10") for n in range(size)]
    placed, victims, _, result = play(
        nodes, running, group("g", least, priorityClassName="p10"), members, gates=PREEMPTION
    )
    assert len(placed) >= least or not (placed or victims)
    assert all(use.requested.get("cpu", 0) <= 4000 for use in result.nodes)
    result.engine.scheduler.check()
