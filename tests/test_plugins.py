"""Python plugins, through `moorage.plan`."""

import sys

import pytest
from builders import container, node, pod, priority_class
from live_cluster import configuration, enabling

import moorage
from moorage.plugins import Plugin, Unschedulable, register

GPU = "nvidia.com/gpu"
NODES = [node("plain"), node("fast", labels={"disk": "ssd"})]


def planned(hooks, *objects, point="multiPoint", **options):
    register(type("Ours", (Plugin,), hooks))
    return moorage.plan([configuration(profiles=[enabling("Ours", point)]), *objects], **options)


def homes(plan):
    return {entry["name"]: entry.get("node") for entry in plan.to_dict()["pods"]}


def on_ssd(self, pod, nodes):
    return nodes.label("disk") == "ssd"


@pytest.mark.parametrize(
    ("hooks", "point", "home"),
    [
        ({"filter": on_ssd}, "multiPoint", "fast"),
        ({"filter": on_ssd}, "filter", "fast"),
        ({"filter": on_ssd}, "score", "plain"),
        ({"filter": lambda self, pod, nodes: ["disk" in node.labels for node in nodes]}, "filter", "fast"),
        ({"filter": lambda self, pod, nodes: None}, "filter", "plain"),
        ({"score": lambda self, pod, nodes: 100 * on_ssd(self, pod, nodes)}, "score", "fast"),
        ({"score": lambda self, pod, nodes: None}, "score", "plain"),
        ({"pre_bind": lambda self, pod, node: 1 / 0}, "preBind", "plain"),
    ],
)
def test_a_hook_counts_where_it_is_enabled(hooks, point, home):
    assert homes(planned(hooks, *NODES, pod("web"), point=point)) == {"web": home}


def test_its_scores_are_floored_and_weighted():
    plan = planned({"score": lambda self, pod, nodes: [7.9, 50]}, *NODES, pod("web"), details=True)
    assert {name: of["Ours"] for name, of in plan.pod("web").scores.items()} == {"plain": 70, "fast": 500}


def test_its_reason_is_in_the_message():
    plan = planned({"filter": on_ssd, "reason": "node(s) had no SSD"}, NODES[0], pod("web"))
    assert plan.pod("web").message.startswith("0/1 nodes are available: 1 node(s) had no SSD.")
    assert "had no SSD" in str(plan.why("pod/web").to_dict())


def test_order_decides_who_gets_the_room():
    largest_first = {"order": lambda self, pod: -pod.demand.requests["cpu"]}
    assert homes(planned(largest_first, NODES[0], pod("small", "1"), pod("big", "4"))) == {
        "big": "plain",
        "small": None,
    }


@pytest.mark.parametrize(
    "alone",
    [
        lambda self, pod, nodes: nodes.requested("pods") == 0,
        lambda self, pod, nodes: nodes.free("cpu") == 4000,
        lambda self, pod, nodes: [not node.pods for node in nodes],
        lambda self, pod, nodes: [node.free("cpu") == 4000 for node in nodes],
    ],
)
def test_preemption_makes_room_by_its_filter(alone):
    objects = NODES[0], priority_class("high", 9), pod("low", "1", nodeName="plain")
    urgent = planned({"filter": alone}, *objects, pod("urgent", priorityClassName="high")).pod("urgent")
    assert (urgent.node, list(urgent.victims)) == ("plain", ["default/low"])


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("hook", "bad", "good", "message"),
    [
        ("order", lambda: 1 / 0, 0, 'QueueSort plugin "Ours": ZeroDivisionError'),
        ("order", lambda: "first", 0, 'QueueSort plugin "Ours": TypeError'),
        ("filter", lambda: {}["rack"], None, "Filter plugin \"Ours\": KeyError: 'rack'"),
        ("filter", lambda: sys.exit(3), None, 'Filter plugin "Ours": SystemExit'),
        ("filter", lambda: True, None, "one value for each of the 2 nodes"),
        ("score", lambda: [0, 101], None, "not within 0 to 100"),
        ("score", lambda: [0, float("nan")], None, "not within 0 to 100"),
        ("reserve", lambda: 1 / 0, None, 'Reserve plugin "Ours"'),
        ("permit", lambda: 1 / 0, True, 'Permit plugin "Ours"'),
    ],
)
def test_a_fault_fails_one_pod_and_leaves_its_room_free(hook, bad, good, message):
    hooks = {hook: lambda self, pod, *_: bad() if pod.name == "bad" else good}
    plan = planned(hooks, *NODES, pod("bad", "1"), pod("good", "1"))
    assert plan.pod("bad").outcome == "error"
    assert plan.pod("good").node == "plain"  # the first of two that are equally empty
    assert message in plan.pod("bad").message


def test_a_refused_permit_is_unreserved():
    calls = []
    hooks = {
        "reserve": lambda self, pod, node: calls.append(("reserve", node)),
        "unreserve": lambda self, pod, node: calls.append(("unreserve", node)),
        "permit": lambda self, pod, node: fail(Unschedulable("no licence is free")),
    }
    web = planned(hooks, NODES[0], pod("web")).pod("web")
    assert (web.outcome, web.message) == ("pending", "0/1 nodes are available: 1 no licence is free.")
    assert calls[:2] == [("reserve", "plain"), ("unreserve", "plain")]


@pytest.mark.parametrize(("pods", "doubts"), [(1, 1), (2, 0)])
def test_a_permit_that_never_comes_is_a_doubt(pods, doubts):
    seen = set()
    hooks = {"reserve": lambda self, pod, node: seen.add(pod.name), "permit": lambda self, pod, node: len(seen) == 2}
    assert len(planned(hooks, *NODES, *(pod(f"web-{i}") for i in range(pods))).doubts) == doubts


def test_wrong_arguments_are_bad_input():
    with pytest.raises(moorage.InputError, match=r"the arguments of GpuPacking are wrong.*colour"):
        moorage.plan([configuration(profiles=[enabling("GpuPacking", colour="red")]), *NODES, pod("web")])


@pytest.mark.parametrize(("profile", "outcome"), [({}, "pending"), (enabling("GpuPacking"), "scheduled")])
def test_gpu_packing_keeps_a_whole_node_free(profile, outcome):
    def job(name, gpus):
        return pod(name, containers=[container(requests={"cpu": "100m"}, limits={GPU: str(gpus)})])

    nodes = [node(name, room={GPU: "4"}) for name in "ab"]
    plan = moorage.plan([configuration(profiles=[profile]), *nodes, job("one", 1), job("two", 1), job("large", 4)])
    assert plan.pod("large").outcome == outcome
