import pytest
from builders import node, pod, priority_class

import moorage
from moorage.answers.flags import applying
from moorage.engine.changes import Cordon


def dump(*objects):
    """As if our own engine had been the cluster's scheduler."""
    return moorage.Cluster([node("a"), *objects]).objects("Pod")


@pytest.mark.parametrize(
    ("nodes", "verdict", "status"),
    [([node("a")], "same", 0), ([node("a"), node("b")], "reworded", 0), ([node("a", "16")], "different", 1)],
)
def test_comparisons(nodes, verdict, status):
    result = moorage.verify([*nodes, *dump(pod("big", "8"), pod("small", "1"))])

    assert ([(one.name, one.verdict) for one in result.pods], result.exit_status) == ([("big", verdict)], status)


def test_each_pod_is_judged_alone():
    result = moorage.verify([node("a", "8"), *dump(pod("one", "8"), pod("two", "8"))])

    assert [one.ours for one in result.pods] == ["it fits on a"] * 2


def test_a_pod_that_waits_for_its_victims_keeps_its_nomination():
    cluster = moorage.Cluster([node("a"), pod("old", "4"), priority_class("high", 9)])
    cluster.begin(applying(pod("urgent", "4", priorityClassName="high")))

    assert moorage.verify([node("a"), *cluster.objects("Pod")]).pods[0].verdict != "different"


def test_nothing_to_compare_is_no_pass():
    assert moorage.verify([node("a"), pod("never-judged", "8")]).exit_status == 3


def test_changes_are_refused():
    with pytest.raises(moorage.InputError, match="no changes"):
        moorage.verify([node("a")], changes=[Cordon("a")])
