import pytest
from builders import manifest, node
from playing import claim_template, dump, failures, moments, next_version, nodes, pods, rolling, stateful_set, versions

from moorage import Cluster

PARALLEL = {"podManagementPolicy": "Parallel"}
STORAGE = manifest("storage.k8s.io/v1", "StorageClass", "disks", provisioner="disks.example.com")
CLAIMS = {"volumeClaimTemplates": [claim_template("data", storageClassName="disks")]}


@pytest.mark.parametrize(
    ("fields", "made", "removed"),
    [
        ({}, [(0, "db-0"), (10, "db-1"), (20, "db-2")], [(30, "db-2"), (60, "db-1")]),
        ({"minReadySeconds": 5}, [(0, "db-0"), (15, "db-1"), (30, "db-2")], [(45, "db-2"), (75, "db-1")]),
        (PARALLEL, [(0, "db-0"), (0, "db-1"), (0, "db-2")], [(10, "db-2"), (10, "db-1")]),
        (PARALLEL | {"ordinals": {"start": 5}}, [(0, "db-5"), (0, "db-6"), (0, "db-7")], [(10, "db-7"), (10, "db-6")]),
    ],
)
def test_pods_come_in_order_and_go_in_reverse(fields, made, removed):
    cluster = Cluster([node("a")]).apply(stateful_set("db", 3, fields=fields)).scale("sts/db", 1)
    assert (moments(cluster, "created"), moments(cluster, "deleted")) == (made, removed)


@pytest.mark.parametrize(("fields", "count"), [({}, 2), (PARALLEL, 4)])
def test_a_pending_pod_holds_up_the_rest_only_in_order(fields, count):
    assert len(pods(Cluster([node("a"), stateful_set("db", 4, "3", fields)]))) == count


@pytest.mark.parametrize("policy", [{}, PARALLEL])
@pytest.mark.parametrize(
    ("strategy", "replaced"),
    [
        (rolling(), [(0, "db-2"), (40, "db-1"), (80, "db-0")]),
        (rolling(partition=2), [(0, "db-2")]),
        (rolling(partition=3), []),
        ({"type": "OnDelete"}, []),
    ],
)
def test_an_update_goes_from_the_top_down_to_the_partition(policy, strategy, replaced):
    db = stateful_set("db", 3, fields=policy | {"updateStrategy": strategy})
    cluster = Cluster([node("a"), db]).apply(next_version(db))
    assert moments(cluster, "deleted") == replaced
    assert {name for name, version in versions(cluster).items() if version == "2"} == {name for _, name in replaced}
    status = cluster.get("sts/db")["status"]
    assert (status["currentRevision"] == status["updateRevision"]) == (len(replaced) == 3)
    assert failures(cluster) == []


def test_max_unavailable_replaces_several_at_once():
    db = stateful_set("db", 4, fields=PARALLEL | {"updateStrategy": rolling(maxUnavailable=2)})
    cluster = Cluster([node("a"), db], feature_gates={"MaxUnavailableStatefulSet": True}).apply(next_version(db))
    assert moments(cluster, "deleted") == [(0, "db-3"), (0, "db-2"), (40, "db-1"), (40, "db-0")]


def test_a_pod_below_the_partition_comes_back_as_it_was():
    db = stateful_set("db", 2, fields={"updateStrategy": rolling(partition=1)})
    assert versions(Cluster([node("a"), db]).apply(next_version(db)).delete("pod/db-0")) == {"db-0": "1", "db-1": "2"}


@pytest.mark.parametrize(("strategy", "version"), [({"type": "RollingUpdate"}, "1"), (rolling(), "2")])
def test_without_a_partition_the_pods_that_an_update_has_not_reached_come_back_as_they_were(strategy, version):
    db, too_large = (stateful_set("db", 3, cpu, {"updateStrategy": strategy}) for cpu in (None, "9"))
    assert versions(Cluster([node("a"), db]).apply(next_version(too_large)).delete("pod/db-0"))["db-0"] == version


def test_a_broken_update_stops_at_its_first_pod():
    cluster = Cluster([node("a"), stateful_set("db", 3)]).apply(next_version(stateful_set("db", 3, "9")))
    assert versions(cluster) == {"db-0": "1", "db-1": "1", "db-2": "2"}
    assert failures(cluster) == ["pending", "stuck-rollout"]


def test_going_back_renumbers_the_revision():
    db = stateful_set("db", 1)
    revisions = Cluster([node("a"), db]).apply(next_version(db)).apply(db).objects("controllerrevisions")
    assert [one["revision"] for one in revisions] == [3, 2]


@pytest.mark.parametrize(
    ("policy", "after_scaling", "after_deletion"),
    [({}, 2, 2), ({"whenScaled": "Delete"}, 1, 1), ({"whenDeleted": "Delete"}, 2, 0)],
)
def test_claims_follow_the_retention_policy(policy, after_scaling, after_deletion):
    db = stateful_set("db", 2, fields=CLAIMS | {"persistentVolumeClaimRetentionPolicy": policy})
    cluster = Cluster([node("a"), STORAGE, db])
    assert [claim["metadata"]["name"] for claim in cluster.objects("pvc")] == ["data-db-0", "data-db-1"]
    assert len(cluster.scale("sts/db", 1).objects("pvc")) == after_scaling
    assert len(cluster.delete("sts/db").objects("pvc")) == after_deletion


def test_claims_that_a_dump_lacks_are_doubted_when_their_pod_moves():
    cluster = Cluster(dump(Cluster([*nodes(2), STORAGE, stateful_set("db", 1, fields=CLAIMS)]), without=("pv", "pvc")))
    assert not cluster.plan().doubts
    assert [doubt.subject for doubt in cluster.delete("pod/db-0").plan().doubts] == [
        "PersistentVolumeClaim default/data-db-0"
    ]
