"""Each story is played twice from one real dump: by `moorage.plan`, and by kubectl and the real control plane.

A story must end the same way however ties are broken, if the nodes of one pool are not told apart.
"""

from collections import Counter

import pytest
from builders import ZONE, apart_from, budget, deployment, manifest, node, pod, priority_class, spread
from playing import claim_template, daemon_set, job, next_version, quota, rolling, stateful_set

import moorage
from moorage.answers.flags import applying
from moorage.engine.changes import Delete, Drain, Fail, Label, Scale, Taint, Uncordon
from proof.stage import Stage


def pool(name, count=1, cpu="4", **fields):
    return [node(f"{name}{number}", cpu, labels={"pool": name}, **fields) for number in range(1, count + 1)]


def disk(name, zone):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    spec |= {"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    return manifest("v1", "PersistentVolume", name, spec=spec)


def rollout(workload, *others):
    return [*others, workload], [applying(next_version(workload))]


OLD, OPEN = pool("old"), Uncordon("pool=new")
NEW, SMALL = pool("new", unschedulable=True), pool("new", cpu="1", unschedulable=True)
ZONES = [*pool("a", zone="a"), *pool("b", zone="b"), *pool("c", zone="c")]
LOCAL = manifest(
    "storage.k8s.io/v1",
    "StorageClass",
    "local",
    provisioner="kubernetes.io/no-provisioner",
    volumeBindingMode="WaitForFirstConsumer",
)
DATABASE = [
    LOCAL,
    disk("disk", "a"),
    stateful_set("db", 1, fields={"volumeClaimTemplates": [claim_template("data", storageClassName="local")]}),
]
IMPATIENT = [
    {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
]
URGENT = [priority_class("high", 1000), deployment("urgent", 1, "3", priorityClassName="high")]
NO_SURGE = {"strategy": rolling(maxSurge=0, maxUnavailable=1)}

STORIES = {
    "drain with room": ([*OLD, *NEW, deployment("web", 3, "1"), daemon_set("agent")], [OPEN, Drain("old1")]),
    "drain without room": ([*OLD, *SMALL, deployment("web", 3, "1")], [OPEN, Drain("old1")]),
    "drain at a budget's pace": (
        [*OLD, *NEW, deployment("web", 2), budget("web", maxUnavailable=1)],
        [OPEN, Drain("old1")],
    ),
    "drain stalls behind a Pending pod": (
        [*OLD, *SMALL, deployment("web", 3, "1"), budget("web", minAvailable=2)],
        [OPEN, Drain("old1")],
    ),
    "drain against a full budget": (
        [*OLD, *NEW, deployment("web", 2), budget("web", minAvailable="100%")],
        [OPEN, Drain("old1")],
    ),
    "drain blocked by a bare pod": ([*OLD, *NEW, deployment("web", 1), pod("bare")], [OPEN, Drain("old1")]),
    "drain by force": ([*OLD, *NEW, deployment("web", 1), pod("bare")], [OPEN, Drain("old1", force=True)]),
    "drain against anti-affinity": ([*ZONES, deployment("web", 3, affinity=apart_from("web"))], [Drain("a1")]),
    "drain with a volume's zone gone": ([*pool("old", zone="a"), *pool("new", zone="b"), *DATABASE], [Drain("old1")]),
    "drain within a volume's zone": (
        [*pool("old", zone="a"), *pool("new", zone="a", unschedulable=True), *pool("far", zone="b"), *DATABASE],
        [OPEN, Drain("old1")],
    ),
    "drain returns to the cordoned node": (
        [*OLD, deployment("web", 1, tolerations=[{"operator": "Exists"}])],
        [Drain("old1")],
    ),
    "drain fails a job": ([*OLD, *NEW, job("work", fields={"backoffLimit": 0})], [OPEN, Drain("old1")]),
    "NoExecute moves the intolerant": (
        [*OLD, *NEW, deployment("web", 2), daemon_set("agent"), deployment("tough", 1, tolerations=[{"key": "x"}])],
        [OPEN, Taint("old1", "x:NoExecute")],
    ),
    "NoSchedule moves nothing": (
        [*OLD, *SMALL, deployment("web", 2, "1")],
        [OPEN, Taint("old1", "x:NoSchedule"), Scale("deploy/web", 4)],
    ),
    "a label moves only daemons": (
        [*OLD, deployment("web", 1, nodeSelector={"pool": "old"}), daemon_set("agent", nodeSelector={"pool": "old"})],
        [Label("old1", "pool=other")],
    ),
    "a dead zone counts for spread": (
        [*ZONES, deployment("web", 3, tolerations=IMPATIENT, topologySpreadConstraints=[spread("web")])],
        [Fail(f"{ZONE}=b")],
    ),
    "an outage strands a stateful pod": (
        [*OLD, *NEW, stateful_set("db", 1, tolerations=IMPATIENT), deployment("web", 1, tolerations=IMPATIENT)],
        [OPEN, Fail("old1")],
    ),
    "scale up into a quota": ([*OLD, quota(pods="3"), deployment("web", 1)], [Scale("deploy/web", 5)]),
    "scale down from the crowded node": (
        [*pool("a", cpu="3"), *pool("b", cpu="1"), deployment("web", 5, "1")],
        [Scale("deploy/web", 4), Scale("deploy/web", 2)],
    ),
    "scale a StatefulSet beyond its room": ([*OLD, stateful_set("db", 1, "2")], [Scale("sts/db", 5)]),
    "deletion makes room": (
        [*OLD, deployment("web", 2, "2")],
        [applying(deployment("next", 2, "2")), Delete("deploy/web")],
    ),
    "rollout finishes": rollout(deployment("web", 4, "500m"), *OLD),
    "rollout without surge on a full node": rollout(deployment("web", 2, "2", fields=NO_SURGE), *OLD),
    "rollout by Recreate": rollout(deployment("web", 2, "2", fields={"strategy": {"type": "Recreate"}}), *OLD),
    "rollout deadlocks on anti-affinity": rollout(deployment("web", 3, affinity=apart_from("web")), *ZONES),
    "rollout hits a quota": rollout(deployment("web", 2), *OLD, quota(pods="2")),
    "stuck rollout is scaled": (
        [*OLD, deployment("web", 8)],
        [applying(next_version(deployment("web", 8, "9"))), Scale("deploy/web", 12)],
    ),
    "StatefulSet stops at its partition": rollout(
        stateful_set("db", 3, fields={"updateStrategy": rolling(partition=1)}), *OLD
    ),
    "StatefulSet update does not fit": (
        [*OLD, stateful_set("db", 3)],
        [applying(next_version(stateful_set("db", 3, "9")))],
    ),
    "DaemonSet rolls": rollout(daemon_set("agent"), *ZONES),
    "DaemonSet surge does not fit": rollout(
        daemon_set("agent", "3", {"updateStrategy": rolling(maxSurge=1, maxUnavailable=0)}), *pool("a", 2)
    ),
    "manifests applied again": (
        SETTLED := [*OLD, deployment("web", 2), stateful_set("db", 2), daemon_set("agent"), job("work")],
        [applying(SETTLED[1:])],
    ),
    "victims return elsewhere": (
        [*OLD, *pool("new", cpu="2", unschedulable=True), deployment("web", 4, "1")],
        [OPEN, applying(URGENT)],
    ),
    "victims return when the preemptor goes": (
        [*OLD, deployment("web", 4, "1")],
        [applying(URGENT), Delete("deploy/urgent")],
    ),
}


def ending(objects):
    """Pods by workload, image, pool and state; and what the workloads and budgets say of themselves."""
    pools = {one["metadata"]["name"]: one["metadata"]["labels"]["pool"] for one in objects if one["kind"] == "Node"}
    found = Counter()
    for one in objects:
        kind, metadata, spec, status = one["kind"], one["metadata"], one.get("spec"), one.get("status", {})
        if kind == "Pod":
            name = metadata["name"] if "hostname" in spec else metadata["labels"]["app"]
            state = "Terminating" if "deletionTimestamp" in metadata else status["phase"]
            found[name, spec["containers"][0]["image"], pools.get(spec.get("nodeName")), state] += 1
        elif kind in COUNTS:
            name = metadata["labels"]["app"] if kind == "ReplicaSet" else metadata["name"]
            found[kind, name, *(status.get(count, 0) for count in COUNTS[kind].split())] += 1
    return found


COUNTS = {
    "Deployment": "replicas updatedReplicas availableReplicas unavailableReplicas",
    "ReplicaSet": "replicas",
    "StatefulSet": "replicas currentReplicas updatedReplicas",
    "DaemonSet": "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberAvailable",
    "Job": "active failed",
    "PodDisruptionBudget": "expectedPods currentHealthy desiredHealthy disruptionsAllowed",
}


def foreseen(plan):
    store = plan.engine.store
    return ending([obj.raw for kind in store.kinds() for obj in store.all(kind)])


@pytest.fixture(scope="module")
def stage():
    with Stage() as stage:
        yield stage


@pytest.mark.real
@pytest.mark.xdist_group("stories")
@pytest.mark.parametrize("title", STORIES)
def test_a_story_ends_as_it_really_does(stage, title):
    objects, changes = STORIES[title]
    stage.set_up(objects)
    expected = foreseen(moorage.plan(objects, stage.version))
    assert stage.settled(ending, expected) == expected
    dump = stage.dump()
    for played, change in enumerate(changes, 1):
        plan, succeeded = moorage.plan(dump, stage.version, changes=changes[:played]), stage.play(change)
        assert stage.settled(ending, foreseen(plan)) == foreseen(plan)
        assert succeeded == all(finding.rule != "stuck-drain" for finding in plan.findings)
