import json
import os
import re
import subprocess

import pytest
from builders import apart_from, budget, deployment, manifest, node, pod, pod_spec, workload

import moorage
from moorage.changes import Drain, applying
from proof import fixes
from proof.controlplane import ControlPlane

SURPRISES = {
    "antiaffinity-of-neighbour": "the anti-affinity of default/backup-a",
    "antiaffinity-rollout-deadlock": "meets default/old-a",
    "dra-selector-missing-attribute": "has() that the attribute exists in DeviceClass",
    "drain-pdb-replacement-stuck": "the node is cordoned",
    "drain-returns-to-cordoned-node": "is cordoned, but the pod tolerates that",
    "hostnetwork-implies-hostport": "host port 80/TCP is held by edge/lb",
    "init-request-held-for-life": "held for the pod's whole life",
    "limitrange-default-below-request": "LimitRange defaults added it",
    "millibyte-memory": "a thousandth of a byte",
    "node-terms-are-ored": "terms are ORed",
    "preempt-pdb-outranks-priority": "keeping its budget ranks above that",
    "quota-blocks-surge-pod": "raise the quota team to limits.cpu=3",
    "sidecar-stacks-on-init": "cpu 2100m = sidecar proxy 600m + init migrate 1500m",
    "spread-counts-tainted-node": "only cp would do for its spread constraint",
    "spread-rollout-old-revision": "counts pods of other revisions",
    "volumes-in-two-zones": "which only reaches topology.kubernetes.io/zone=z2",
}


@pytest.mark.parametrize("name", SURPRISES)
def test_each_surprise_is_named_on_one_screen(name):
    text = str(moorage.why(f"examples/surprises/{name}.yaml", "pod/probe"))
    assert SURPRISES[name] in " ".join(text.split())
    assert len(text.splitlines()) <= 32


def summaries(answer):
    return [fix.summary for fix in answer.explanations[0].fixes]


def test_every_blocker_is_shown_and_near_misses_come_first():
    nodes = [node("far", "1", taints=["gpu:NoSchedule"]), node("near", "4"), pod("old", "2", nodeName="near")]
    blocked = moorage.why([nodes, pod("p", "3")], "pod/p").explanations[0].blocked
    assert [(group.nodes, [one.plugin for one in group.blockers]) for group in blocked] == [
        (["near"], ["NodeResourcesFit"]),
        (["far"], ["TaintToleration", "NodeResourcesFit"]),
    ]
    assert blocked[0].blockers[0].text == "1 cpu short: the pod needs 3, and 2 of 4 is free; held by default/old 2"


def test_the_control_plane_is_not_offered_while_a_safer_fix_exists():
    nodes = [node("cp", "64", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]), node("worker", "2")]
    assert summaries(moorage.why([nodes, pod("p", "3")])) == ["lower the cpu request of main to 2"]


def test_a_fix_must_place_every_replica():
    answer = moorage.why([node("a"), deployment("web", 3, "3")], "deploy/web")
    assert "add 2 nodes like a" in summaries(answer)
    assert "add 1 node like a" not in summaries(answer)


def test_a_stuck_rollout_gets_a_fix():
    def web(image):
        made = deployment("web", 3, affinity=apart_from("web"))
        made["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return made

    answer = moorage.why([*map(node, "abc"), web("v1")], changes=[applying(web("v2"))])
    assert "rounds to 0" in answer.explanations[0].causes[0]
    assert summaries(answer)[0] == "set maxUnavailable to 1"
    assert answer.explanations[0].fixes[0].commands[0].startswith("kubectl patch deployment/web -n default --type=json")


@pytest.mark.parametrize(
    ("objects", "fix"),
    [
        ([deployment("db", 2), budget("db", minAvailable=2)], "set maxUnavailable to 1 in the budget db"),
        ([pod("bare", nodeName="a")], "drain with --force, which deletes the pods without a controller"),
    ],
)
def test_a_stuck_drain_gets_a_fix(objects, fix):
    assert summaries(moorage.why([*map(node, "ab"), objects], changes=[Drain("a")]))[0] == fix


def test_a_quota_fix_covers_all_replicas():
    quota = manifest("v1", "ResourceQuota", "team", spec={"hard": {"requests.cpu": "1"}})
    assert summaries(moorage.why([node("a"), quota, deployment("web", 3, "1")])) == [
        "raise the quota team to requests.cpu=3"
    ]


def test_asking_leaves_the_cluster_as_it_was():
    cluster = moorage.Cluster([node("a"), deployment("web", 3, "3")])
    before = cluster.plan().to_dict()
    assert summaries(cluster.why())
    assert cluster.plan().to_dict() == before
    cluster.engine.scheduler.check()


def test_nearly_every_recorded_pending_pod_gets_a_fix_without_a_new_node():
    cases = fixes.pending_cases()
    assert sum(bool(fixes.fixes_for(case)) for case in cases) >= 0.95 * len(cases)


@pytest.mark.real
def test_the_real_scheduler_confirms_the_fixes():
    assert fixes.unconfirmed(fixes.confirmable(fixes.pending_cases(), 25)) == []


def stored(obj, minute=0, **status):
    obj["metadata"] |= {"uid": obj["metadata"]["name"], "creationTimestamp": f"2026-01-01T00:{minute:02}:00Z"}
    return obj | ({"status": status} if status else {})


PULLING = [{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]
REFUSED = [{"type": "ReplicaFailure", "status": "True", "message": "failed calling webhook"}]


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (
            stored(pod("p"), phase="Pending"),
            "would fit on a, but the cluster shows it Pending: no scheduler has answered",
        ),
        (stored(pod("p", nodeName="a"), phase="Pending", containerStatuses=PULLING), "main is in ImagePullBackOff"),
        (stored(workload("ReplicaSet", "p"), conditions=REFUSED), "but the cluster did: failed calling webhook"),
    ],
)
def test_what_the_cluster_recorded_comes_before_the_play(obj, words):
    sources = [stored(node("a"), minute=9), obj]
    for answer in (moorage.why(sources), moorage.why(sources, f"{obj['kind']}/p")):
        assert (answer.exit_status, answer.explanations[0].causes[0].endswith(words)) == (1, True)
    assert [(one.rule, one.level) for one in moorage.plan(sources).findings] == [("stuck-in-cluster", "warning")]


def test_only_what_has_pods_can_be_asked_about():
    with pytest.raises(moorage.InputError, match="name a pod or a workload"):
        moorage.why([node("a")], "node/a")


def test_a_misspelt_selector_is_corrected():
    sources = [node("a", labels={"pool": "general"}), pod("p", nodeSelector={"pool": "genral"})]
    assert summaries(moorage.why(sources))[0] == "correct the nodeSelector pool=genral to pool=general"


JOB = {"template": {"spec": pod_spec("6", restartPolicy="Never")}}


def test_a_cron_job_gets_a_fix():
    cron = manifest("batch/v1", "CronJob", "c", spec={"schedule": "* * * * *", "jobTemplate": {"spec": JOB}})
    assert summaries(moorage.why([node("a"), cron]))[0] == "lower the cpu request of main to 4"


@pytest.mark.real
@pytest.mark.parametrize(
    "obj", [manifest("batch/v1", "Job", "p", "default", spec=JOB), pod("p", "6", namespace="default")]
)
def test_a_printed_command_works_on_a_real_server(obj):
    with ControlPlane() as plane:
        made = plane.create(obj)
        (command,) = moorage.why([node("a"), made]).explanations[0].fixes[0].commands
        environment = {
            "PATH": f"{plane.bin}:{os.environ['PATH']}",
            "KUBECONFIG": str(plane.kubeconfig),
            "HOME": str(plane.dir),
        }
        subprocess.run(command, shell=True, env=environment, check=True)
        spec = plane.call("GET", plane.path(obj))["spec"]
    assert spec.get("template", {"spec": spec})["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "4"}


def test_a_pod_that_was_evicted_can_still_be_asked_about():
    answer = moorage.why([node("a"), pod("p", nodeName="a")], "pod/p", changes=[Drain("a", force=True)])
    assert answer.explanations[0].causes == ["no controller replaces it, and a is being drained"]


def test_a_page_gives_each_pod_the_scores_that_why_does():
    nodes, fact = [node(name) for name in "abc"], pod("fact", "1", nodeName="b")
    result = moorage.plan([*nodes, fact, *(pod(f"p{n}", f"{300 + 170 * (n * 3 % 7)}m") for n in range(7))])
    views = json.loads(re.search('json">(.*?)</script>', result.to_html())[1])["views"]

    assert len(views) == 8
    for view in views:
        (told,) = result.why(f"pod/{view['pod']}").explanations
        shown = {name: view["verdicts"][place][0] for name, place in zip("abc", view["of"], strict=True)}
        assert shown == {one.node: one.total for one in told.scores}


def test_no_nodes_are_bought_for_a_daemon():
    told = moorage.why([node("a", "1"), node("b", "1"), workload("DaemonSet", "logs", "2")]).explanations[0]
    assert told.fixes and not any(fix.adds_nodes for fix in told.fixes)


def test_fixes_are_sought_for_fewer_workloads_where_many_pods_wait(monkeypatch):
    monkeypatch.setattr("moorage.answers.why.explaining._MOST_RETRIED", 1)
    result = moorage.why([node("a", "1"), pod("p", "2"), pod("q", "2")])
    assert [one.searched for one in result.explanations] == [True, False]
    assert any("only the first got fixes" in note for note in result.notes)
