import pytest
from builders import container, deployment, manifest, pod, pod_spec
from sandbox_api import CLOCK, NODES, PODS, Api, collection

from moorage.model.timestamps import seconds, timestamp
from moorage.sandbox.cron import schedule_of

JOBS, METRICS = "/apis/batch/v1/namespaces/default/jobs", "/apis/metrics.k8s.io/v1beta1"


def cron_job(schedule, annotations=None):
    template = {"metadata": {"annotations": annotations or {}}, "spec": pod_spec(restartPolicy="Never")}
    return manifest(
        "batch/v1", "CronJob", "tick", spec={"schedule": schedule, "jobTemplate": {"spec": {"template": template}}}
    )


@pytest.mark.parametrize(
    ("commands", "passed"), [({}, 10), ({"speed": "60"}, 600), ({"speed": "0", "advance": "1h"}, 3600)]
)
def test_ten_real_seconds(api, commands, passed):
    start = seconds(api.get(CLOCK)["status"]["now"])
    api.annotate(CLOCK, **commands)
    api.seconds += 10
    assert seconds(api.get(CLOCK)["status"]["now"]) - start == passed


def test_pods_take_the_time_that_they_are_given():
    api = Api(pod("a"), ready_after=10, stop_after=5)
    seen = [api.rows(PODS)[0][2]]
    api.seconds += 11
    seen.append(api.rows(PODS)[0][2])
    api.call("DELETE", f"{PODS}/a")
    seen.append(api.rows(PODS)[0][2])
    api.seconds += 6
    assert (seen, api.rows(PODS)) == (["Pending", "Running", "Terminating"], [])


def test_a_failed_node_loses_its_pods_and_can_be_restored():
    api, worker = Api(deployment("web", 2)), f"{NODES}/kind-worker"

    def places():
        return sorted((row[2], row[6]) for row in api.rows(PODS))

    api.annotate(worker, **{"moorage/fail": "true"})
    assert api.rows(worker)[0][1] == "Ready"
    api.annotate(CLOCK, advance="1m")
    assert api.rows(worker)[0][1] == "NotReady"
    assert api.names(f"{METRICS}/nodes") == ["kind-control-plane", "kind-worker2"]
    api.annotate(CLOCK, advance="5m")
    assert places() == [("Running", "kind-worker2")] * 2 + [("Terminating", "kind-worker")]
    api.annotate(worker, **{"moorage/fail": None})
    assert (api.rows(worker)[0][1], places()) == ("Ready", [("Running", "kind-worker2")] * 2)


def test_logs_and_metrics_follow_a_container_to_its_limit():
    usage = {"moorage/usage": "cpu=250m,memory=100Mi..300Mi,over=200s"}
    api = Api(pod("a", annotations=usage, containers=[container(limits={"memory": "200Mi"})]), pod("quiet"))
    followed = api.send("GET", f"{PODS}/a/log?follow=true").body.chunks
    assert b"started example.com/app:1" in next(followed)
    assert next(followed) == b""
    api.seconds += 50
    used = api.get(f"{METRICS}/namespaces/default/pods/a")["containers"][0]["usage"]
    assert used["cpu"] == "250m"
    assert int(used["memory"].removesuffix("Ki")) == pytest.approx(150 * 1024, abs=1024)
    assert api.send("GET", f"{METRICS}/pods").warnings[0].startswith("1 pod(s) count as using nothing")
    api.seconds += 60
    last = api.send("GET", f"{PODS}/a/log?previous=true&tailLines=1").body
    assert last == b"".join(followed) == b"[moorage] ended with exit code 137 (OOMKilled)\n"


def test_events_expire_after_an_hour():
    api = Api(pod("a"))
    assert len(api.names("/api/v1/events")) == 1
    api.annotate(CLOCK, advance="61m")
    assert api.names("/api/v1/events") == []


@pytest.mark.parametrize(
    ("schedule", "zone", "expected"),
    [
        ("*/15 * * * *", None, "2026-01-01T10:30:00Z"),
        ("5/20 9-11 * * *", None, "2026-01-01T10:25:00Z"),
        ("0 3 * * MON", None, "2026-01-05T03:00:00Z"),
        ("0 0 13 * fri", None, "2026-01-02T00:00:00Z"),
        ("0 0 29 feb ?", None, "2028-02-29T00:00:00Z"),
        ("@daily", "Asia/Tokyo", "2026-01-01T15:00:00Z"),
        ("@every 90s", None, "2026-01-01T10:21:30Z"),
        ("0 0 31 2 *", None, None),
    ],
)
def test_the_next_run(schedule, zone, expected):
    due = schedule_of({"schedule": schedule, "timeZone": zone}).after(seconds("2026-01-01T10:20:00Z"))
    assert (due and timestamp(due)) == expected


@pytest.mark.parametrize("schedule", ["* * * *", "61 * * * *", "*/0 * * * *", "0 0 * * someday", "@every day"])
def test_a_bad_schedule_is_refused(api, schedule):
    assert api.send("POST", collection(cron_job(schedule)), cron_job(schedule)).code == 422


@pytest.mark.parametrize(
    ("annotations", "states"), [({"moorage/runs-for": "1m"}, ["Complete"] * 3), (None, ["Running"])]
)
def test_a_cron_job_follows_the_clock_and_never_piles_up(api, annotations, states):
    api.create(cron_job("@every 10m", annotations))
    assert api.rows(JOBS) == []
    api.annotate(CLOCK, advance="65m")
    assert [row[1] for row in api.rows(JOBS)] == states


def test_jobs_end_by_themselves_if_asked_to():
    api = Api(pod("service"), jobs_take=30)
    for name, annotations in (("plain", {}), ("own", {"moorage/runs-for": "1h"})):
        api.create(manifest("batch/v1", "Job", name, spec=cron_job("", annotations)["spec"]["jobTemplate"]["spec"]))
    api.annotate(CLOCK, advance="1m")
    assert [row[:2] for row in api.rows(JOBS)] == [["own", "Running"], ["plain", "Complete"]]
    assert api.rows(f"{PODS}/service")[0][2:4] == ["Running", "0"]


HOOK = {"helm.sh/hook": "test"}


@pytest.mark.parametrize(
    ("obj", "jobs_take", "status"),
    [
        (pod("x", annotations=HOOK, restartPolicy="Never"), None, "Completed"),
        (manifest("batch/v1", "Job", "x", annotations=HOOK, **cron_job("")["spec"]["jobTemplate"]), None, "Completed"),
        (pod("x", annotations=HOOK), None, "Running"),
        (pod("x", restartPolicy="Never"), None, "Running"),
        (pod("x", restartPolicy="OnFailure"), 5, "Completed"),
    ],
)
def test_hooks_and_one_off_pods_end(obj, jobs_take, status):
    api = Api(jobs_take=jobs_take)
    api.create(obj)
    api.annotate(CLOCK, advance="1m")
    assert api.rows(PODS)[0][2:4] == [status, "0"]
