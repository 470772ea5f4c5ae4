from collections import Counter

import pytest
from builders import apart_from, deployment, node, pod
from playing import condition, dump, failures, homes, moments, next_version, nodes, pods, quota, rolling, versions

from moorage import Cluster
from moorage.engine import load
from moorage.engine.changes import Apply, Wait
from moorage.manifests import read


@pytest.mark.parametrize(
    ("replicas", "strategy", "most", "fewest"),
    [
        (10, rolling(), 13, 8),  # 25%: surge rounds up, unavailable down
        (3, rolling(), 4, 3),
        (4, rolling(maxSurge=0, maxUnavailable=1), 4, 3),
        (4, rolling(maxSurge="100%", maxUnavailable=0), 8, 4),
        (3, rolling(maxSurge=0, maxUnavailable="10%"), 3, 2),  # both round to 0, so one may be unavailable
        (4, {"type": "Recreate"}, 4, 0),
    ],
)
def test_a_rollout_stays_within_its_limits(replicas, strategy, most, fewest):
    web = deployment("web", replicas, fields={"strategy": strategy})
    cluster, sizes = Cluster([*nodes(2), web]), []
    cluster.engine.observers.append(lambda _: sizes.append(homes(cluster).total()))
    cluster.apply(next_version(web))
    assert Counter(versions(cluster).values()) == {"2": replicas}
    assert (max(sizes), cluster.plan().workloads[0].lowest_ready) == (most, fewest)
    assert condition(cluster.get("deploy/web"), "Progressing")["reason"] == "NewReplicaSetAvailable"


def test_recreate_waits_for_the_old_pods_to_go():
    web = deployment("web", 1, fields={"strategy": {"type": "Recreate"}}, terminationGracePeriodSeconds=45)
    assert [time for time, _ in moments(Cluster([node("a"), web]).apply(next_version(web)), "created")] == [45]


def test_min_ready_seconds_slow_each_step():
    web = deployment("web", 2, fields={"minReadySeconds": 20})
    assert [time for time, _ in moments(Cluster([node("a"), web]).apply(next_version(web)), "deleted")] == [30, 60]


def test_a_terminating_pod_holds_its_room():
    web = deployment("web", 1, "3", fields={"strategy": rolling(maxSurge=0, maxUnavailable=1)})
    assert [time for time, _ in moments(Cluster([node("a"), web]).apply(next_version(web)), "scheduled")] == [30]


@pytest.mark.parametrize(
    ("web", "more", "cause"),
    [
        (deployment("web", 2, affinity=apart_from("web")), [], "pending"),
        (deployment("web", 2), [quota(pods="2")], "rejected"),
    ],
)
def test_a_stuck_rollout_passes_its_deadline(web, more, cause):
    cluster = Cluster([*nodes(2), *more, web]).apply(next_version(web))
    assert failures(cluster) == [cause, "stuck-rollout"]
    assert condition(cluster.get("deploy/web"), "Progressing")["reason"] == "ProgressDeadlineExceeded"
    assert cluster.elapsed == 601


def test_a_paused_deployment_scales_but_does_not_roll():
    paused = next_version(deployment("web", 3, fields={"paused": True}))
    assert Counter(versions(Cluster([node("a"), deployment("web", 2)]).apply(paused)).values()) == {"1": 3}


def test_going_back_reuses_the_replica_set_under_a_new_revision():
    web = deployment("web", 2)
    sets = Cluster([node("a"), web]).apply(next_version(web)).apply(web).objects("rs")
    revision = "deployment.kubernetes.io/revision"
    assert [(one["metadata"]["annotations"][revision], one["spec"]["replicas"]) for one in sets] == [("3", 2), ("2", 0)]


def test_scaling_in_mid_rollout_is_proportional():
    """The example of the Kubernetes docs."""
    fields = {"strategy": rolling(maxSurge=3, maxUnavailable=2)}
    cluster = Cluster([node("a"), deployment("web", 10, fields=fields)])
    cluster.apply(deployment("web", 10, fields=fields, nodeSelector={"no": "where"})).scale("deploy/web", 15)
    assert [one["spec"]["replicas"] for one in cluster.objects("rs")] == [11, 7]


def test_omitted_replicas_keep_the_running_count():
    web = deployment("web", 1)
    del web["spec"]["replicas"]
    cluster = Cluster([node("a"), web]).scale("deploy/web", 3).apply(next_version(web))
    assert Counter(versions(cluster).values()) == {"2": 3}


def test_scale_down_takes_pending_pods_then_those_on_crowded_nodes():
    cluster = Cluster([node("a", "3"), node("b", "1"), deployment("web", 5, "1")])
    assert homes(cluster.scale("deploy/web", 4)) == {"a": 3, "b": 1}
    assert homes(cluster.scale("deploy/web", 2)) == {"a": 1, "b": 1}


def test_a_replica_set_adopts_a_pod_that_matches():
    cluster = Cluster([node("a"), deployment("web", 2) | {"kind": "ReplicaSet"}, pod("stray", app="web", nodeName="a")])
    assert [one.controller.name for one in pods(cluster)] == ["web", "web"]


def test_a_wait_cuts_the_change_before_it_short():
    web = deployment("web", 3)
    cluster = Cluster([node("a"), web]).play(Apply(tuple(read([next_version(web)]))), Wait(15))
    assert Counter(versions(cluster).values()) == {"1": 2, "2": 2}


def test_a_replica_set_is_stored_as_if_it_had_been_applied_by_hand():
    cluster = Cluster([node("a"), deployment("web", 2, "0.5", fields={"minReadySeconds": 5})])
    for step in (deployment("web", 2, "0.5"), next_version(deployment("web", 3, "0.5"))):
        for made in cluster.objects("rs"):
            written = made | {"metadata": {"name": "copy"}, "status": {}}
            assert Cluster([written]).get("rs/copy")["spec"] == made["spec"]
        cluster.apply(step)


def test_the_replica_set_of_a_deployment_that_admission_never_saw_is_validated():
    web = deployment("web", 1, restartPolicy="Never") | {"status": {"replicas": 1}}
    web["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    progress = condition(Cluster([node("a"), web]).get("deploy/web"), "Progressing")
    assert progress["reason"] == "ReplicaSetCreateError" and "restartPolicy" in progress["message"]


@pytest.mark.parametrize(
    ("recorded", "same"),
    [
        ({"volumes": [], "nodeSelector": None}, True),
        ({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": []}}}, True),
        ({"nodeSelector": {"disk": ""}}, False),
        ({"terminationGracePeriodSeconds": 0}, False),
    ],
)
def test_only_a_real_difference_from_the_dumped_template_starts_a_rollout(recorded, same):
    objects = dump(Cluster([node("a"), deployment("web", 1)]), without=("pods",))
    replica_set = next(obj for obj in objects if obj["kind"] == "ReplicaSet")
    replica_set["metadata"] |= {"name": "web-old", "labels": {"app": "web"}}
    replica_set["spec"]["template"]["spec"] |= recorded
    assert len(Cluster(objects).objects("rs")) == (1 if same else 2)


def test_a_dumped_workload_gets_its_new_status_and_keeps_all_else():
    stored = deployment("web", 2)
    stored["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z", "generation": 3}
    stored["metadata"] |= {
        "managedFields": [{"manager": "helm"}],
        "annotations": {"deployment.kubernetes.io/revision": "1"},
    }
    engine = load(read([node("a"), stored | {"status": {"observedGeneration": 3}}]))
    engine.run()
    raw = engine.store.find("Deployment", "web", "default").raw
    assert (raw["metadata"], raw["spec"], raw["status"]["readyReplicas"]) == (stored["metadata"], stored["spec"], 2)
