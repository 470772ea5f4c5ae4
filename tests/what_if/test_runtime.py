"""The node's side. Expected values are from the Kubernetes docs page or the source file that each test names."""

from itertools import pairwise

import pytest
from builders import container, deployment, manifest, node, pod, priority_class
from playing import condition, daemon_set, dump, events, failures, moments, nodes, pods, scripted

from moorage import Cluster
from moorage.answers.flags import applying
from moorage.controllers.nodes.usage import current_usage
from moorage.model.decoding import revised

MI = 2**20


def user(name, usage, requests=None, limits=None, **spec):
    return scripted(pod(name, containers=[container(requests=requests, limits=limits)], **spec), usage=usage)


def state(cluster, name):
    return cluster.get(f"pod/{name}")["status"]["containerStatuses"][0]


def cpu(cluster):
    return [current_usage(cluster.engine.world, one)["main"]["cpu"] for one in pods(cluster)]


def test_a_status_that_names_another_container_is_replaced():
    greedy = user("x", "memory=2Gi", limits={"memory": "1Gi"}, nodeName="a")
    greedy["status"] = {"phase": "Running", "containerStatuses": [{"name": "other", "ready": True}]}
    shown = state(Cluster([node("a"), greedy]).wait("1m"), "x")
    assert (shown["name"], shown["lastState"]["terminated"]["reason"]) == ("main", "OOMKilled")


def test_a_pod_without_usage_just_runs():
    cluster = Cluster([node("a"), pod("x", containers=[container(limits={"memory": "1Mi"})])]).wait("24h")
    assert pods(cluster)[0].ready and current_usage(cluster.engine.world, pods(cluster)[0]) == {}


def test_cpu_is_throttled_at_its_limit():
    """tasks/configure-pod-container/assign-cpu-resource: it tries for 2 CPUs, and gets 1."""
    cluster = Cluster([node("a"), user("x", "cpu=2", {"cpu": "500m"}, {"cpu": "1"})])
    assert cpu(cluster) == [1000] and len(events(cluster, "CPUThrottled")) == 1 and failures(cluster) == []


@pytest.mark.parametrize(
    ("wants", "gets"), [(("1", "2"), [1000, 2000]), (("4", "4"), [1000, 3000]), (("4", "2"), [2000, 2000])]
)
def test_scarce_cpu_is_shared_by_requests(wants, gets):
    """concepts/configuration/manage-resources-containers: a request is a weight."""
    users = [user("x", f"cpu={wants[0]}", {"cpu": "500m"}), user("y", f"cpu={wants[1]}", {"cpu": "1500m"})]
    assert cpu(Cluster([node("a"), *users])) == gets


def test_a_container_above_its_memory_limit_is_killed_and_backs_off():
    """assign-memory-resource, and pod-lifecycle: at once, then after 10s, 20s, 40s... up to five minutes."""
    cluster = Cluster([node("a")]).apply(user("x", "memory=250M", limits={"memory": "100Mi"})).wait("20m")
    kills = [time for time, _ in moments(cluster, "OOMKilled")]
    assert [later - earlier for earlier, later in pairwise(kills[:9])] == [0, 10, 20, 40, 80, 160, 300, 300]
    last, waiting = state(cluster, "x")["lastState"]["terminated"], state(cluster, "x")["state"]["waiting"]
    assert (last["reason"], last["exitCode"], waiting["reason"]) == ("OOMKilled", 137, "CrashLoopBackOff")
    assert [(one.rule, one.phase) for one in cluster.plan().failures()] == [("runtime/OOMKilled", "runtime")]


def test_a_leak_is_killed_when_it_crosses_the_limit_and_ten_good_minutes_reset_the_back_off():
    """pod-lifecycle."""
    cluster = Cluster([node("a")]).apply(user("x", "memory=0..200Mi,over=40m", limits={"memory": "100Mi"}))
    assert [time for time, _ in moments(cluster, "OOMKilled")] == [1211, 2412, 3613]
    assert not events(cluster, "BackOff")


@pytest.mark.parametrize(
    ("policy", "exit_code", "phase"),
    [
        ("Never", "0", "Succeeded"),
        ("Never", "1", "Failed"),
        ("OnFailure", "0", "Succeeded"),
        ("OnFailure", "1", "Running"),
        ("Always", "0", "Running"),
    ],
)
def test_the_restart_policy_decides_what_follows_an_exit(policy, exit_code, phase):
    """pod-lifecycle."""
    ran = pods(Cluster([node("a"), scripted(pod("x", restartPolicy=policy), runs_for="1m", exit_code=exit_code)]))[0]
    assert (ran.phase, ran.restarts > 0) == (phase, phase == "Running")


def test_active_deadline():
    """pkg/kubelet/active_deadline.go."""
    cluster = Cluster([node("a"), pod("x", activeDeadlineSeconds=60)])
    assert pods(cluster.wait(59))[0].ready and cluster.wait(1).get("pod/x")["status"]["reason"] == "DeadlineExceeded"


@pytest.mark.parametrize(
    ("first", "second", "victim"),
    [
        (
            {"usage": "memory=5Gi", "requests": {"memory": "5Gi"}},
            {"usage": "memory=4Gi", "priorityClassName": "high"},
            "y",
        ),
        ({"usage": "memory=5Gi", "priorityClassName": "high"}, {"usage": "memory=4Gi"}, "y"),
        ({"usage": "memory=5Gi", "requests": {"memory": "2Gi"}}, {"usage": "memory=4Gi"}, "y"),
        ({"usage": "memory=5Gi"}, {"usage": "memory=4Gi"}, "x"),
        (
            {"usage": "memory=5Gi", "priorityClassName": "system-node-critical"},
            {"usage": "memory=4Gi", "requests": {"memory": "4Gi"}},
            "y",
        ),
    ],
)
def test_eviction_ranks_by_exceeded_request_then_priority_then_excess(first, second, victim):
    """concepts/scheduling-eviction/node-pressure-eviction."""
    cluster = Cluster([node("a"), priority_class("high", 1000), user("x", **first), user("y", **second)])
    assert [event.obj.name for event in events(cluster, "Evicted")] == [victim]
    assert cluster.get(f"pod/{victim}")["status"]["message"].startswith("The node was low on resource: memory. ")


@pytest.mark.parametrize(
    ("resource", "taint", "admitted"),
    [("memory", "memory-pressure", ["burstable"]), ("ephemeral-storage", "disk-pressure", [])],
)
def test_pressure_keeps_new_pods_away_for_five_minutes(resource, taint, admitted):
    """node-pressure-eviction; pkg/kubelet/eviction/eviction_manager.go."""
    cluster = Cluster([node("a", room={"ephemeral-storage": "8Gi"})])
    cluster.begin(applying(user("x", f"{resource}=9Gi"))).wait(10)
    assert [one["key"] for one in cluster.get("node/a")["spec"]["taints"]] == [f"node.kubernetes.io/{taint}"]
    cluster.begin(applying(pod("queued"), pod("best-effort", nodeName="a"), pod("burstable", "1", nodeName="a")))
    assert [one.name for one in pods(cluster.wait(299)) if one.ready] == admitted
    assert cluster.wait(1).placements()["default/queued"] == "a"


def test_a_container_above_its_disk_limit_is_evicted():
    """pkg/kubelet/eviction/helpers.go."""
    writer = user("x", "ephemeral-storage=2Gi", limits={"ephemeral-storage": "1Gi"})
    status = Cluster([node("a", room={"ephemeral-storage": "8Gi"}), writer]).get("pod/x")["status"]
    assert status["message"] == 'Container main exceeded its local ephemeral storage limit "1Gi". '


@pytest.mark.parametrize(
    ("spec", "reason", "message"),
    [
        (
            {"cpu": "2"},
            "OutOfcpu",
            "Node didn't have enough resource: cpu, requested: 2000, used: 3000, capacity: 4000",
        ),
        (
            {"nodeSelector": {"disk": "ssd"}},
            "NodeAffinity",
            "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector",
        ),
        (
            {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]},
            "NodePorts",
            "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
        ),
        ({"cpu": "1"}, None, None),  # NoSchedule is the scheduler's business
    ],
)
def test_the_kubelet_judges_a_pod_that_names_its_node(spec, reason, message):
    """pkg/kubelet/lifecycle/predicate.go."""
    resident = pod(
        "resident",
        containers=[container(requests={"cpu": "3"}, ports=[{"containerPort": 80, "hostPort": 80}])],
        nodeName="a",
    )
    status = (
        Cluster([node("a", taints=["x:NoSchedule"]), resident])
        .apply(pod("x", nodeName="a", **spec))
        .get("pod/x")["status"]
    )
    assert (status.get("reason"), status.get("message")) == (reason, message and f"Pod was rejected: {message}")


def test_a_static_pod_preempts_at_the_kubelet_and_outlives_its_mirror():
    """pkg/kubelet/preemption/preemption.go; tasks/configure-pod-container/static-pod."""
    guaranteed = pod("guaranteed", containers=[container(limits={"cpu": "2", "memory": "1Gi"})])
    static = pod("static", "2", annotations={"kubernetes.io/config.mirror": "1"}, nodeName="a")
    cluster = Cluster([node("a"), guaranteed, pod("burstable", "2")]).apply(static)
    assert [event.obj.name for event in events(cluster, "Preempting")] == ["burstable"]
    assert cluster.delete("pod/static").placements() == {"default/guaranteed": "a", "default/static": "a"}


@pytest.mark.parametrize(
    "workload",
    [
        deployment("x", 2, "9", nodeName="n1"),
        scripted(deployment("x", 3), usage="memory=9Gi"),
        scripted(deployment("x", 3), usage="memory=1Gi..9Gi,over=7m"),
        scripted(daemon_set("x"), usage="ephemeral-storage=9Gi"),
    ],
)
def test_a_loop_of_replacements_is_not_waited_for(workload):
    cluster = Cluster(nodes(40, room={"ephemeral-storage": "8Gi"})).apply(workload)
    assert cluster.elapsed < 1800 and not cluster.plan().doubts
    assert "runtime" in {finding.phase for finding in cluster.plan().failures()}


def test_new_pods_use_what_the_metrics_show_of_the_old_ones():
    original = Cluster([node("a"), deployment("web", 2)])
    metrics = [
        manifest(
            "metrics.k8s.io/v1beta1", "PodMetrics", one.name, containers=[{"name": "main", "usage": {"memory": used}}]
        )
        for one, used in zip(pods(original), ("100Mi", "300Mi"), strict=True)
    ]
    cluster = Cluster([*dump(original), *metrics]).scale("deploy/web", 3)
    assert [current_usage(cluster.engine.world, one)["main"]["memory"] // MI for one in pods(cluster)] == [
        100,
        300,
        200,
    ]
    cluster.apply(deployment("web", 3, containers=[container(limits={"memory": "150Mi"})]))
    assert failures(cluster) == ["runtime/OOMKilled", "stuck-rollout"]


@pytest.mark.parametrize("usage", ["memory=lots", "memory=1Gi..2Gi", "gpu=1", "cpu=-1", "cpu=1..2,over=soon"])
def test_an_annotation_that_makes_no_sense_is_doubted(usage):
    assert Cluster([node("a"), user("x", usage)]).plan().exit_status == 3


@pytest.mark.parametrize(
    ("size", "pending", "in_the_end"), [("2", None, "2"), ("3", "Deferred", "3"), ("5", "Infeasible", "1")]
)
def test_a_resize_is_granted_when_there_is_room(size, pending, in_the_end):
    """tasks/configure-pod-container/resize-container-resources."""
    cluster = Cluster([node("a"), pod("x", "1"), pod("other", "2")])
    raw = cluster.get("pod/x")
    raw["spec"]["containers"][0]["resources"]["requests"]["cpu"] = size
    cluster.engine.update(revised(pods(cluster)[0], raw), subresource="resize")
    assert condition(cluster.wait(1).get("pod/x"), "PodResizePending").get("reason") == pending
    assert state(cluster.delete("pod/other"), "x")["resources"]["requests"]["cpu"] == in_the_end
