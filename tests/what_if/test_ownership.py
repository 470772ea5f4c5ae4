"""Garbage collection, and sources that hold only part of a cluster."""

import pytest
from builders import budget, deployment, manifest, node, pod
from playing import cron_job, daemon_set, dump, homes, job, next_version, nodes, pods, stateful_set, versions

import moorage
from moorage import Cluster, InputError
from moorage.engine import load
from moorage.manifests import read
from moorage.model.effects import Delete

WORKLOADS = [deployment("web", 3), stateful_set("db", 2), daemon_set("agent"), job("work"), cron_job("nightly")]
OWNERS = ("deploy", "rs", "sts", "ds", "jobs", "cronjobs", "controllerrevisions")


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda one: one["kind"])
def test_dependants_go_with_their_owner(workload):
    cluster = Cluster([*nodes(2), workload]).delete(f"{workload['kind']}/{workload['metadata']['name']}")
    assert [obj["kind"] for obj in dump(cluster)] == ["Node", "Node"]


@pytest.mark.parametrize(
    ("propagation", "at_once", "in_the_end"),
    [("Background", (0, 0, 2), (0, 0, 0)), ("Foreground", (1, 1, 2), (0, 0, 0)), ("Orphan", (0, 1, 2), (0, 1, 2))],
)
def test_the_three_cascades(propagation, at_once, in_the_end):
    cluster = Cluster([node("a"), deployment("web", 2)])
    cluster.engine.apply(Delete(cluster.engine.store.find("Deployment", "web", "default"), propagation=propagation))
    for wait, expected in ((0, at_once), (60, in_the_end)):
        assert tuple(len(cluster.wait(wait).objects(kind)) for kind in ("deploy", "rs", "pods")) == expected


def test_a_second_deletion_keeps_the_grace_period_of_the_first():
    cluster = Cluster([node("a"), pod("slow", nodeName="a")])
    first, second = (cluster.engine.apply(Delete(pods(cluster)[0], grace=grace)) for grace in (600, None))
    assert first.deleted == second.deleted == cluster.engine.now + 600


def test_a_dependant_stays_until_its_last_owner_goes():
    owners = [manifest("v1", "ConfigMap", name) for name in "ab"]
    shared = pod("shared", nodeName="n")
    for owner in owners:
        name = owner["metadata"]["uid"] = owner["metadata"]["name"]
        shared["metadata"].setdefault("ownerReferences", []).append(
            {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": name}
        )
    cluster = Cluster([node("n"), *owners, shared])
    assert pods(cluster.delete("cm/a")) and not pods(cluster.delete("cm/b"))


def test_a_namespace_takes_all_that_is_in_it():
    cluster = Cluster(
        [node("a"), manifest("v1", "Namespace", "shop"), deployment("web", 2, namespace="shop"), pod("other")]
    )
    assert list(cluster.delete("ns/shop").placements()) == ["default/other"]
    assert not cluster.objects("ns") and not cluster.objects("rs")


@pytest.mark.parametrize("without", [(), ("controllerrevisions", "rs"), OWNERS])
def test_a_settled_dump_yields_no_new_pod(without):
    original = Cluster([*nodes(2), *WORKLOADS])
    cluster = Cluster(dump(original, without))
    assert cluster.placements() == original.placements() and not cluster.plan().pods
    if without != OWNERS:
        assert not cluster.apply(WORKLOADS).plan().pods


@pytest.mark.parametrize("without", [(), ("controllerrevisions", "rs")])
def test_a_dump_rolls_to_a_new_version(without):
    cluster = Cluster(dump(Cluster([*nodes(2), *WORKLOADS[:3]]), without)).apply(next_version(WORKLOADS[:3]))
    assert list(versions(cluster).values()) == ["2"] * 7


def test_pods_come_back_although_the_sources_lack_their_owners():
    cluster = Cluster(dump(Cluster([*nodes(2), *WORKLOADS[:4]]), OWNERS)).taint("n1", "gone:NoExecute")
    assert {app: homes(cluster, app) for app in ("web", "db", "agent", "work")} == {
        "web": {"n2": 3},
        "db": {"n2": 2},
        "agent": {"n2": 1},
        "work": {"n2": 1},
    }
    assert all(pod.active for pod in pods(cluster))


def test_a_budget_holds_although_the_sources_lack_the_owner():
    original = Cluster([node("a"), deployment("web", 4), budget("web", maxUnavailable=1)]).add_nodes("1xlike:a")
    cluster = Cluster(dump(original, OWNERS)).drain("a")
    assert homes(cluster) == {"a-new-1": 4} and cluster.plan().workloads[0].lowest_ready == 3


def test_replacing_the_pods_of_an_operator_is_doubted():
    owned = pod("broker", nodeName="n1")
    reference = {"apiVersion": "example.com/v1", "kind": "Broker", "name": "main", "uid": "1", "controller": True}
    owned["metadata"]["ownerReferences"] = [reference]
    assert not moorage.plan([*nodes(2), owned]).doubts
    cluster = Cluster([*nodes(2), owned]).drain("n1")
    assert homes(cluster) == {"n2": 1} and cluster.plan().exit_status == 3


def test_defaults_that_a_revision_lacks_start_no_rollout():
    objects = dump(Cluster([*nodes(2), *WORKLOADS[1:3]]))
    for revision in (obj for obj in objects if obj["kind"] == "ControllerRevision"):
        del revision["data"]["spec"]["template"]["spec"]["dnsPolicy"]
    assert [entry.name for entry in Cluster(objects).scale("sts/db", 3).plan().pods] == ["db-2"]


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet"])
def test_defaults_that_a_trimmed_dump_lacks_start_no_rollout(kind):
    objects = dump(Cluster([*nodes(2), WORKLOADS[0]]))
    del next(obj for obj in objects if obj["kind"] == kind)["spec"]["template"]["spec"]["dnsPolicy"]
    assert not moorage.plan(objects).pods


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"])
@pytest.mark.parametrize("field", ["selector", "template"])
def test_a_dumped_workload_must_be_whole(kind, field):
    objects = dump(Cluster([*nodes(2), *WORKLOADS[:4]]))
    del next(obj for obj in objects if obj["kind"] == kind)["spec"][field]
    with pytest.raises(InputError, match=f"{kind} default/"):
        moorage.plan(objects)


@pytest.mark.parametrize(("complete", "left"), [(False, 1), (True, 0)])
def test_only_a_whole_cluster_knows_that_an_owner_does_not_exist(complete, left):
    orphan = manifest("v1", "ConfigMap", "orphan")
    orphan["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Secret", "name": "none", "uid": "1"}]
    assert len(Cluster.around(load(read([node("a")]), complete=complete)).apply(orphan).objects("cm")) == left


def test_a_pod_is_released_as_soon_as_its_nodes_labels_make_it_stray():
    web = deployment("web", 1, "3")
    away = {"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["east"]}
    web["spec"]["selector"]["matchExpressions"] = [away]
    first, second = pods(Cluster([node("a", zone="east"), web]))
    assert (first.node, first.owners, second.node) == ("a", (), "")
    assert second.created == first.created


def test_new_objects_take_no_uid_of_a_dump_that_came_from_us():
    cluster = Cluster(dump(Cluster([node("a"), deployment("web", 3)]), without=("pods",)))
    uids = [obj["metadata"]["uid"] for obj in dump(cluster)]
    assert len(set(uids)) == len(uids) == 6
