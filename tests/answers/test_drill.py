import random

import pytest
from builders import ZONE, apart_from, budget, deployment, node, pod, spread, workload

import moorage
from benchmarks.workloads import owned_fleet
from moorage import report
from moorage.engine.changes import Drain, Fail

THREE = [node(zone, zone=zone) for zone in "abc"]
CASES = {
    "room to spare": ("lose", [deployment("web", 3, "1")], set()),
    "no room for the replacement": ("lose", [deployment("web", 3, "3")], {"pending"}),
    "pods are not each checked against the same free space": ("drain", [deployment("web", 9, "1")], {"pending"}),
    "a single replica is down for a while": ("lose", [deployment("web", 1, "1")], {"outage"}),
    "a bare pod is lost": ("lose", [pod("solo", "1")], {"lost"}),
    "a bare pod blocks a drain": ("drain", [pod("solo", "1")], {"stuck-drain"}),
    "a budget stalls a drain": ("drain", [deployment("web", 3), budget("web", minAvailable=3)], {"stuck-drain"}),
    "an outage ignores budgets": ("lose", [deployment("web", 3), budget("web", minAvailable=3)], set()),
    "a dead zone stays in the spread": (
        "lose",
        [deployment("web", 3, topologySpreadConstraints=[spread("web")])],
        {"pending"},
    ),
    "a StatefulSet waits for its dead node": (
        "lose",
        [workload("StatefulSet", "db", fields={"replicas": 3})],
        {"short"},
    ),
    "a DaemonSet's dead pod is no news": ("lose", [workload("DaemonSet", "logs")], set()),
    "what was Pending before is no news": ("lose", [deployment("huge", 2, "64"), deployment("web", 3)], set()),
    "a drain deletes scratch data": (
        "drain",
        [deployment("web", 3, volumes=[{"name": "tmp", "emptyDir": {}}])],
        {"data-lost"},
    ),
}


@pytest.mark.parametrize(("how", "objects", "rules"), CASES.values(), ids=CASES)
def test_what_breaks(how, objects, rules):
    result = moorage.drill(THREE + objects, how)

    assert len(result.scenarios) == 6
    assert {finding.rule for finding in result.findings if not finding.known} == rules
    assert result.exit_status == bool(rules - {"outage", "data-lost"})


def test_a_workload_that_was_short_is_still_told_when_it_loses_more():
    result = moorage.drill([*THREE, deployment("web", 5, "3")], each="node")

    assert [scenario.pending for scenario in result.scenarios] == [1, 1, 1]


def test_the_worst_comes_first():
    nodes = [node("small", "2"), node("large", "16")]
    result = moorage.drill([*nodes, deployment("web", 6, "1")])

    assert [scenario.name for scenario in result.scenarios] == ["lose node large", "lose node small"]
    assert result.scenarios[0].dips[0].after == 2


@pytest.mark.parametrize("how", ["lose", "drain"])
def test_the_spares_are_the_fewest_that_clear_it(how):
    cluster = [*(node(f"{zone}{n}", zone=zone) for zone in "ab" for n in range(4)), deployment("web", 24, "1")]
    worst = moorage.drill(cluster, how, "zone").scenarios[0]

    assert worst.spares == ("--add-nodes 2xlike:b0",)
    for count, status in ((2, 0), (1, 1)):
        grown = moorage.Cluster(cluster).add_nodes(f"{count}xlike:b0")
        assert (grown.fail if how == "lose" else grown.drain)(f"{ZONE}=a").plan().exit_status == status


def test_more_nodes_may_not_help():
    result = moorage.drill([*THREE, deployment("web", 3, affinity=apart_from("web", ZONE))], each="zone")

    assert result.scenarios[0].spares == ()


@pytest.mark.parametrize("how", ["lose", "drain"])
def test_each_scenario_is_what_a_fresh_plan_gives(how):
    objects = list(owned_fleet(12, random.Random(1)))
    objects += [deployment("tight", 8, "7"), budget("tight", maxUnavailable=1)]
    for scenario in moorage.drill(objects, how, "node").scenarios:
        change = (Fail if how == "lose" else Drain)(scenario.name.split()[-1])
        plan = moorage.plan(objects, changes=[change])
        lowest = {one.name: one.lowest_ready for one in plan.workloads}

        assert {dip.workload: dip.lowest for dip in scenario.dips}.items() <= lowest.items()
        assert {f.fingerprint for f in scenario.breaks if f.level == "error"} == {
            f.fingerprint for f in plan.failures()
        }


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("how", ["lose", "drain"])
def test_more_processes_give_the_same_answer(how):
    objects = [*owned_fleet(48, random.Random(2)), deployment("tight", 60, "11")]

    assert moorage.drill(objects, how, jobs=3).to_dict() == moorage.drill(objects, how).to_dict()


def test_pools_labels_and_only():
    nodes = [node(name, labels={"pool": name[0], "rack": name[1]}) for name in ("x1", "x2", "y1")]

    def names(**arguments):
        return [scenario.name for scenario in moorage.drill(nodes, **arguments).scenarios]

    assert names(each=["pool", "rack"]) == ["lose pool x", "lose pool y", "lose rack 1", "lose rack 2"]
    assert names(only="pool=x") == ["lose node x1", "lose node x2"]


@pytest.mark.parametrize("arguments", [{"how": "burn"}, {"each": "rack"}, {"only": "nothing"}])
def test_bad_arguments(arguments):
    with pytest.raises(moorage.InputError):
        moorage.drill(THREE, **arguments)


@pytest.mark.parametrize(
    ("objects", "row"),
    [
        ([deployment("web", 3, "1")], "lose node a,1,1,0,360.0,0,0,0,"),
        ([deployment("web", 3, "3")], "lose node a,1,0,1,350.0,0,1,0,default/web (pending)"),
        ([], "lose node a,1,0,0,0.0,0,0,0,"),
    ],
)
def test_a_scenario_settles_with_its_last_pod_and_is_one_row_of_csv(objects, row):
    assert report.render(moorage.drill(THREE + objects, each="node", only="a"), "csv").splitlines()[1:] == [row]
