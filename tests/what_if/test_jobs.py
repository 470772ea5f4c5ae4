import pytest
from builders import node
from playing import condition, cron_job, dump, homes, job, moments, nodes, pods, scripted

from moorage import Cluster

INDEXED = {"completionMode": "Indexed"}
INDEX = "batch.kubernetes.io/job-completion-index"


def on_exit(code, action):
    return {"podFailurePolicy": {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [code]}}]}}


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({}, 1),
        ({"completions": 5, "parallelism": 2}, 2),
        ({"completions": 2, "parallelism": 5}, 2),
        ({"parallelism": 3}, 3),
        ({"parallelism": 3, "suspend": True}, 0),
        ({"activeDeadlineSeconds": 60}, 1),
    ],
)
def test_pods_that_just_run_fill_the_parallelism(fields, count):
    assert homes(Cluster([node("a"), job("work", fields=fields)])).total() == count


@pytest.mark.parametrize(
    ("fields", "exit_code", "starts", "ending", "reason"),
    [
        ({"completions": 3, "parallelism": 2}, "0", [0, 0, 70], "Complete", "CompletionsReached"),
        ({"parallelism": 2}, "0", [0, 0], "Complete", "CompletionsReached"),
        ({"backoffLimit": 3}, "1", [0, 80, 170, 280], "Failed", "BackoffLimitExceeded"),  # after 10, 20 and 40 s
        ({"activeDeadlineSeconds": 30}, "0", [0], "Failed", "DeadlineExceeded"),
        (on_exit(42, "FailJob"), "42", [0], "Failed", "PodFailurePolicy"),
        (
            INDEXED | {"completions": 2, "parallelism": 2, "backoffLimitPerIndex": 1},
            "1",
            [0, 0, 80, 80],
            "Failed",
            "FailedIndexes",
        ),
        (
            INDEXED | {"completions": 4, "parallelism": 1, "successPolicy": {"rules": [{"succeededCount": 2}]}},
            "0",
            [0, 70],
            "Complete",
            "SuccessPolicy",
        ),
    ],
)
def test_a_job_runs_to_its_end(fields, exit_code, starts, ending, reason):
    cluster = Cluster([node("a")]).apply(scripted(job("work", fields=fields), runs_for="1m", exit_code=exit_code))
    assert [time for time, _ in moments(cluster, "created")] == starts
    assert condition(cluster.get("job/work"), ending)["reason"] == reason
    assert not homes(cluster) and not any(pod.finalizers for pod in pods(cluster))


def test_restarts_count_against_the_backoff_limit():
    failing = scripted(job("work", restartPolicy="OnFailure"), runs_for="5s", exit_code="1")
    assert condition(Cluster([node("a"), failing]).get("job/work"), "Failed")["reason"] == "BackoffLimitExceeded"


def test_each_index_runs_once():
    work = scripted(job("work", fields=INDEXED | {"completions": 4, "parallelism": 3}), runs_for="1m")
    cluster = Cluster([node("a"), work])
    assert [(pod.labels[INDEX], pod.spec["hostname"]) for pod in pods(cluster)] == [
        (f"{n}", f"work-{n}") for n in range(4)
    ]
    assert cluster.get("job/work")["status"]["completedIndexes"] == "0-3"


@pytest.mark.parametrize(
    ("fields", "failed", "replaced_at"),
    [
        ({}, 1, [10]),
        ({"backoffLimit": 0}, 1, []),
        ({"podReplacementPolicy": "Failed"}, 1, [40]),
        (
            {"podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}},
            None,
            [40],
        ),
    ],
)
def test_an_evicted_pod_counts_as_failed(fields, failed, replaced_at):
    cluster = Cluster([*nodes(2), job("work", fields=fields)])
    cluster.drain(pods(cluster)[0].node)
    assert cluster.get("job/work")["status"].get("failed") == failed
    assert [time for time, _ in moments(cluster, "created")] == replaced_at


def test_suspending_removes_the_pods_without_a_failure():
    cluster = Cluster([node("a"), job("work")]).apply(job("work", fields={"suspend": True}))
    assert not pods(cluster) and "failed" not in cluster.get("job/work")["status"]
    assert homes(cluster.apply(job("work", fields={"suspend": False}))) == {"a": 1}


def test_a_finished_job_expires():
    cluster = Cluster([node("a"), scripted(job("work", fields={"ttlSecondsAfterFinished": 60}), runs_for="1s")])
    assert cluster.wait(59).objects("jobs")
    assert not cluster.wait(1).objects("jobs") and not pods(cluster)


@pytest.mark.parametrize(
    ("gates", "placed"), [({}, 2), (dict.fromkeys(["GenericWorkload", "GangScheduling", "WorkloadWithJob"], True), 0)]
)
def test_a_gang_is_placed_whole_or_not_at_all(gates, placed):
    cluster = Cluster(
        [node("a"), job("work", "2", INDEXED | {"completions": 3, "parallelism": 3})], feature_gates=gates
    )
    assert homes(cluster)["a"] == placed
    assert homes(cluster.add_nodes("1xlike:a"))[""] == 0


@pytest.mark.parametrize(("fields", "runs"), [({}, 1), ({"suspend": True}, 0)])
def test_a_cron_job_runs_once(fields, runs):
    cluster = Cluster([node("a"), cron_job("nightly", **fields)]).wait("48h")
    assert len(pods(cluster)) == len(cluster.get("cronjob/nightly").get("status", {}).get("active", ())) == runs


def test_after_a_success_a_work_queue_keeps_its_pods_whatever_the_parallelism():
    objects = dump(Cluster([node("a"), job("work", fields={"parallelism": 3})]))
    work = next(obj for obj in objects if obj["kind"] == "Job")
    work["status"]["succeeded"] = work["spec"]["parallelism"] = 1
    assert homes(Cluster(objects)) == {"a": 3}


@pytest.mark.parametrize(
    ("marks", "kept"),
    [
        (["0", "0", "2"], [True, False, True]),
        (["0", "1", "3"], [True, True, False]),
        (["0", "one", None], [True, False, False]),
        (["1", "1", "1"], [True, False, False]),
    ],
)
def test_an_indexed_job_keeps_one_pod_for_each_index_and_no_other(marks, kept):
    objects = dump(Cluster([node("a"), job("work", fields=INDEXED | {"completions": 3, "parallelism": 3})]))
    given = [obj for obj in objects if obj["kind"] == "Pod"]
    for restarts, (pod, mark) in enumerate(zip(given, marks, strict=True)):
        pod["metadata"]["annotations"] = {INDEX: mark} if mark else {}
        pod["status"]["containerStatuses"][0]["restartCount"] = restarts
    cluster = Cluster(objects)
    left = {pod.name: pod.annotations[INDEX] for pod in pods(cluster)}
    assert [pod["metadata"]["name"] in left for pod in given] == kept
    assert sorted(left.values()) == ["0", "1", "2"]
    assert "failed" not in cluster.get("job/work")["status"]
