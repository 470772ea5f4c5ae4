"""Faults under load, on the real control plane. Each node has room for ten pods and two GPUs, and more want in."""

import json
import re
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import yaml
from builders import node, priority_class
from live_cluster import DRA, ours, with_gpu

from proof.controlplane import wait_for
from proof.kubelet import Kubelets

pytestmark = pytest.mark.real
NODES, SEATS, GPUS = 40, 10, 2


@pytest.fixture
def crowded(cluster):
    cluster.add_nodes(NODES, SEATS, GPUS)
    cluster.add(*(obj for i in range(NODES * GPUS + 20) for obj in with_gpu(f"gpu-{i}")))
    cluster.add(*(ours(f"plain-{i}") for i in range(NODES * SEATS)))
    return cluster


def in_mid_work(process, binds=30):
    wait_for(lambda: process.text.count('"msg":"bound"') >= binds, "binds", every=0.002)


def assert_full_and_no_more(cluster):
    def settled():
        pods = cluster.pods().values()
        waiting = [
            pod["status"].get("conditions", [{}])[0].get("reason") for pod in pods if "nodeName" not in pod["spec"]
        ]
        return len(pods) - len(waiting) >= NODES * SEATS and set(waiting) <= {"Unschedulable"}

    wait_for(settled, "a full cluster", every=0.3)
    assert cluster.loads() == {f"node-{i}": SEATS for i in range(NODES)}
    claims = {
        c["metadata"]["name"]: c["status"] for c in cluster.plane.call("GET", f"/apis/{DRA}/resourceclaims")["items"]
    }
    devices = {
        name: status["allocation"]["devices"]["results"][0] for name, status in claims.items() if "allocation" in status
    }
    assert max(Counter((device["pool"], device["device"]) for device in devices.values()).values()) == 1
    for name, home in cluster.homes().items():
        assert name not in claims or devices[name]["pool"] == home


def test_killed_and_restarted(crowded):
    for _ in range(2):
        process = crowded.start("--no-leader-elect", "-v")
        in_mid_work(process)
        process.popen.kill()
    assert len(crowded.homes()) < NODES * SEATS
    crowded.start("--no-leader-elect")
    assert_full_and_no_more(crowded)


def test_a_leader_that_is_stopped_hands_over_at_once(crowded):
    slow = {"leaseDuration": "300s", "renewDeadline": "200s", "retryPeriod": "250ms"}
    replicas = [crowded.start("-v", leaderElection=slow) for _ in range(2)]
    first = wait_for(
        lambda: next((one for one in replicas if one.said("took the lease")), None), "a leader", every=0.002
    )
    in_mid_work(first)
    assert first.stop() == 0
    assert_full_and_no_more(crowded)
    assert all(one.said("bound") for one in replicas)


def test_a_paused_leader_wakes_and_binds_nothing(crowded):
    sleeper = crowded.start("-v")
    in_mid_work(sleeper)
    sleeper.popen.send_signal(signal.SIGSTOP)
    in_mid_work(crowded.start("-v"), binds=100)
    sleeper.popen.send_signal(signal.SIGCONT)
    sleeper.until("lost the lease")
    assert_full_and_no_more(crowded)
    assert 'leader_election_master_status{name="moorage"} 0.0' in sleeper.get("/metrics")[1]


def test_the_api_server_restarts(crowded):
    plane, process = crowded.plane, crowded.start("-v")
    in_mid_work(process)
    plane.stop(plane.apiserver)
    process.until("cannot watch")
    plane.start_apiserver()
    assert_full_and_no_more(crowded)


def test_a_watch_expires(crowded):
    plane, process = crowded.plane, crowded.start("--no-leader-elect", "-v")
    in_mid_work(process)
    process.popen.send_signal(signal.SIGSTOP)
    for _ in range(2):  # the first server ends its watches, and the second is gone before it can tell what it saw
        for name in list(crowded.homes())[:10]:
            crowded.remove(name)
        plane.stop(plane.apiserver)
        plane.apiserver = plane.start_apiserver()
    process.popen.send_signal(signal.SIGCONT)
    crowded.add(*(ours(f"late-{i}") for i in range(20)))
    assert_full_and_no_more(crowded)
    assert any(line.get("code") == 410 for line in process.said("cannot watch"))


def test_pods_and_nodes_go_and_come_back_in_mid_bind(crowded):
    plane = crowded.plane
    before = plane.call("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
    in_mid_work(crowded.start("-v"), binds=1)

    def recreate(number):
        if number % 10 == 0:
            plane.call("DELETE", f"/api/v1/nodes/node-{number // 10}")
            plane.create(node(f"node-{number // 10}", str(SEATS)))
        crowded.remove(f"plain-{number}")
        plane.create(ours(f"plain-{number}"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(recreate, Random(0).sample(range(NODES * SEATS), 200)))
    assert_full_and_no_more(crowded)
    homes = {}
    for line in plane.raw("GET", f"/api/v1/pods?watch=1&timeoutSeconds=2&resourceVersion={before}")[1].splitlines():
        event = json.loads(line)
        home = event["object"]["spec"].get("nodeName") if event["type"] != "DELETED" else None
        homes[event["object"]["metadata"]["uid"]] = home
        assert home is None or list(homes.values()).count(home) <= SEATS
    assert len(homes) > NODES * SEATS


def test_no_victim_dies_needlessly_when_the_leader_is_killed(cluster):
    urgent = 100
    cluster.add_nodes(NODES, SEATS)
    cluster.add(
        priority_class("high", 100), *(ours(f"low-{i}", nodeName=f"node-{i % NODES}") for i in range(NODES * SEATS))
    )
    cluster.add(*(ours(f"urgent-{i}", priorityClassName="high") for i in range(urgent)))
    first = cluster.start()
    wait_for(lambda: first.said("preempted"), "a victim", every=0.002)
    first.popen.kill()
    cluster.leader()
    with Kubelets(cluster.plane, every=0.5):
        wait_for(lambda: sum(name.startswith("urgent") for name in cluster.homes()) == urgent, "binds", every=0.3)
    assert cluster.loads() == {f"node-{i}": SEATS for i in range(NODES)}
    assert not any("deletionTimestamp" in pod["metadata"] for pod in cluster.pods().values())


@pytest.mark.parametrize(
    ("role", "resource", "left"),
    [
        ("clusterroles/moorage-scheduler", "poddisruptionbudgets", ["get"]),
        ("clusterroles/moorage-scheduler", "poddisruptionbudgets", ["list"]),
        ("namespaces/moorage/roles/leader-election", "leases", ["list"]),
    ],
)
def test_a_missing_permission_is_named_until_it_is_granted(cluster, role, resource, left):
    path = f"/apis/rbac.authorization.k8s.io/v1/{role}"
    whole = cluster.plane.call("GET", path)
    rules = [rule | {"verbs": left} if resource in rule.get("resources", ()) else rule for rule in whole["rules"]]
    narrowed = cluster.plane.call("PUT", path, whole | {"rules": rules})
    process = cluster.start()
    told = process.until("a permission is missing")
    status, why = process.get("/readyz")
    assert (told["level"], status) == ("error", 503)
    assert resource[:5] in why
    rule = yaml.safe_load(re.search("{.*}", told["fix"])[0])
    cluster.plane.call("PUT", path, narrowed | {"rules": [*rules, rule]})
    process.until("read the cluster")
    wait_for(lambda: process.get("/readyz")[0] == 200, "readiness")
