"""What the scheduler writes to a real API server. Every test here also shows that the shipped role is enough."""

import pytest
from builders import HOST, container, manifest, node, pod, priority_class
from live_cluster import DRA, gpus, ours, shipped, with_gpu

from proof import controlplane
from proof.controlplane import wait_for
from proof.generate.case import DRIVER
from proof.generate.storage import NO_PROVISIONER, claim, free_volume, storage_class, within

pytestmark = pytest.mark.real
SELECTED = "volume.kubernetes.io/selected-node"


def mounting(name):
    return ours(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])


def test_binds_reports_retries_and_stops(cluster):
    leader = cluster.leader()
    follower = cluster.start()
    cluster.add(node("small", "2"), pod("foreign"), ours("fits"), ours("big", "3"))

    assert cluster.home_of("fits") == "small"
    assert cluster.events("fits", "Scheduled")[0]["message"] == "Successfully assigned default/fits to small"
    wait_for(lambda: "0/1 nodes are available: 1 Insufficient cpu." in cluster.condition("big")["message"], "a reason")
    assert cluster.events("big", "FailedScheduling")[0]["reportingComponent"] == "moorage"
    metrics = leader.get("/metrics")[1]
    assert 'scheduler_schedule_attempts_total{profile="moorage",result="scheduled"} 1.0' in metrics
    assert 'scheduler_pending_pods{queue="unschedulable"} 1.0' in metrics

    cluster.add(node("large", "4"))
    assert cluster.home_of("big") == "large"
    assert "foreign" not in cluster.homes()
    wait_for(lambda: follower.get("/readyz")[0] == 200, "a follower that is ready")
    assert (leader.get("/healthz")[0], leader.get("/readyz")[0]) == (200, 200)
    assert leader.said("started")[0]["gates"]["DRADeviceTaints"]
    assert not follower.said("took the lease")
    assert (follower.stop(), leader.stop()) == (0, 0)


def test_preemption_waits_for_its_victim_to_end(cluster):
    cluster.add(node("only", "2"), priority_class("high", 100), ours("low", "2", nodeName="only"))
    cluster.leader()
    cluster.add(ours("urgent", "2", priorityClassName="high"))

    assert cluster.condition("low", "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    assert cluster.events("low", "Preempted")[0]["message"].endswith("on node only")
    pods = cluster.pods()
    assert pods["low"]["metadata"]["deletionGracePeriodSeconds"] == 30
    assert (pods["urgent"]["status"]["nominatedNodeName"], pods["urgent"]["spec"].get("nodeName")) == ("only", None)

    cluster.add(ours("opportunist", "2"))
    cluster.remove("low")
    assert cluster.home_of("urgent") == "only"
    assert "opportunist" not in cluster.homes()


def test_volumes_and_devices_are_ready_before_the_bind(cluster):
    plane = cluster.plane
    cluster.add_nodes(2, 4, devices=1)
    disk = free_volume("disk", "local", "1Gi", ["ReadWriteOnce"], {"local": {"path": "/mnt"}}, **within(HOST, "node-1"))
    cluster.add(storage_class("local", NO_PROVISIONER), disk, claim("local", "local"), mounting("local"))
    gpu_claim, both = with_gpu("both")
    both["spec"]["volumes"] = mounting("both")["spec"]["volumes"]
    cluster.add(storage_class("fast", "disk.example.com"), claim("both", "fast"), gpu_claim, both)
    cluster.leader()

    # Neither waits for the other: the device is reserved while the volume is still to be made.
    path = plane.path(claim("both", "fast"))
    chosen = wait_for(lambda: plane.call("GET", path)["metadata"].get("annotations", {}).get(SELECTED), "a chosen node")
    status = wait_for(
        lambda: plane.call("GET", f"/apis/{DRA}/namespaces/default/resourceclaims/both")["status"], "a GPU"
    )
    assert status["allocation"]["devices"]["results"][0]["pool"] == chosen
    assert cluster.homes() == {}

    reference = {"namespace": "default", "name": "both", "uid": plane.call("GET", path)["metadata"]["uid"]}
    cluster.add(free_volume("made", "fast", "1Gi", ["ReadWriteOnce"], claimRef=reference))
    plane.start_controllers("persistentvolume-binder-controller")
    assert (cluster.home_of("local"), cluster.home_of("both")) == ("node-1", chosen)


@pytest.fixture
def alpha_gates(monkeypatch):
    more = ",DRAExtendedResource=true,DRADeviceBindingConditions=true"
    monkeypatch.setattr(controlplane, "GATES_FLAG", controlplane.GATES_FLAG + more)


def test_an_extended_resource_gets_a_claim_and_waits_for_its_device(alpha_gates, cluster):
    plane, devices = cluster.plane, gpus("only", 1)
    devices["spec"]["devices"][0] |= {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]}
    cluster.add(
        node("only"), devices, manifest(DRA, "DeviceClass", "any", spec={"extendedResourceName": "example.com/gpu"})
    )
    cluster.add(ours("job", containers=[container(limits={"example.com/gpu": "1"})]))
    cluster.leader()

    assert cluster.events("job", "BindingConditionsPending") and cluster.homes() == {}
    (made,) = plane.call("GET", f"/apis/{DRA}/resourceclaims")["items"]
    name = made["metadata"]["name"]
    assert cluster.pods()["job"]["status"]["extendedResourceClaimStatus"]["resourceClaimName"] == name
    attached = {"type": "Attached", "status": "True", "reason": "Done", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    state = {"driver": DRIVER, "pool": "only", "device": "gpu-0", "conditions": [attached | {"message": ""}]}
    plane.call(
        "PATCH", f"/apis/{DRA}/namespaces/default/resourceclaims/{name}/status", {"status": {"devices": [state]}}
    )
    assert cluster.home_of("job") == "only"


def test_a_claim_gives_up_a_device_that_its_pod_cannot_reach(cluster):
    cluster.add_nodes(2, 4, devices=1)
    held, job = with_gpu("job")
    result = {"request": "gpu", "driver": DRIVER, "pool": "node-0", "device": "gpu-0"}
    there = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-0"]}]}]}
    held["status"] = {"allocation": {"devices": {"results": [result]}, "nodeSelector": there}}
    cluster.add(held, ours("filler", "4", nodeName="node-0"), job)
    cluster.leader()
    assert cluster.home_of("job") == "node-1"


def test_a_bind_that_is_refused_frees_the_node_and_is_tried_again(cluster):
    api = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    check = {"expression": "request.name != 'barred'", "message": "not this one"}
    binding = manifest(
        api, "ValidatingAdmissionPolicyBinding", "bar", spec={"policyName": "bar", "validationActions": ["Deny"]}
    )
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    cluster.add(
        manifest(api, "ValidatingAdmissionPolicy", "bar", spec=policy), binding, node("only", "1"), ours("barred")
    )
    trial = manifest("v1", "Binding", "barred", target={"name": "only"})
    path = "/api/v1/namespaces/default/pods/barred/binding?dryRun=All"
    wait_for(lambda: cluster.plane.raw("POST", path, trial)[0] == 422, "the policy to take effect")
    cluster.leader()

    condition = cluster.condition("barred")
    assert condition["reason"] == "SchedulerError" and "not this one" in condition["message"]
    wait_for(lambda: cluster.events("barred", "FailedScheduling")[0].get("series"), "a series")
    assert len(cluster.events("barred", "FailedScheduling")) == 1
    cluster.add(ours("other"))
    assert cluster.home_of("other") == "only"
    cluster.plane.call("DELETE", cluster.plane.path(binding))
    cluster.remove("other")
    assert cluster.home_of("barred") == "only"


def test_the_shipped_pod_passes_the_restricted_level_of_its_namespace(cluster):
    template = next(obj for obj in shipped("scheduler.yaml") if obj["kind"] == "Deployment")["spec"]["template"]
    created = cluster.plane.create(manifest("v1", "Pod", "replica", "moorage", spec=template["spec"]))
    assert created["spec"]["securityContext"]["runAsNonRoot"]
