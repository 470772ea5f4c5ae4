import pytest
from builders import deployment, gpu_claimant, gpus, manifest, node, pod, taint

import moorage


def changes(result):
    return [(step.target, one.workload, one.what) for step in result.steps for one in step.differences]


def kubelet(name, version):
    made = node(name)
    made["status"]["nodeInfo"] = {"kubeletVersion": version}
    return made


def test_it_goes_one_minor_version_at_a_time():
    result = moorage.upgrade([kubelet("a", "v1.34.3"), deployment("web", 2, "1")], "1.36")

    assert [(step.source, step.target) for step in result.steps] == [("1.34", "1.35"), ("1.35", "1.36")]
    assert "DRADeviceTaints" in result.steps[1].gates
    assert (changes(result), result.exit_status) == ([], 0)


def test_a_devices_taint_becomes_active():
    result = moorage.upgrade([node("a"), gpus("a", 2, ["worn:NoSchedule"]), *gpu_claimant("train", 2)])

    assert changes(result) == [("1.36", "Deployment default/train", "pending")]
    assert (result.drivers, result.exit_status) == (["gpu.example.com"], 1)


def test_a_running_pod_is_evicted():
    running = moorage.Cluster([node("a"), gpus("a", 1), *gpu_claimant("train", 1)], kubernetes_version="1.34")
    kinds = ("Node", "DeviceClass", "ResourceClaimTemplate", "ResourceClaim", "Deployment", "ReplicaSet", "Pod")
    dump = [obj for kind in kinds for obj in running.objects(kind)]

    assert ("1.36", "Deployment default/train", "evicted") in changes(
        moorage.upgrade([*dump, gpus("a", 1, ["worn:NoExecute"])])
    )


# 1.35 looks at how balanced a node is with the pod; 1.36, at how much the pod improves it.
LOPSIDED = [
    node("even"),
    node("skewed"),
    pod("x", "1", "2Gi", nodeName="even"),
    pod("y", "2", "1Mi", nodeName="skewed"),
]


@pytest.mark.parametrize(("replicas", "what"), [(1, "placed"), (0, "next-pod")])
def test_the_new_balance_score(replicas, what):
    result = moorage.upgrade([*LOPSIDED, deployment("web", replicas, "10m", "1Gi")], kubernetes_version="1.35")

    assert changes(result) == [("1.36", "Deployment default/web", what)]
    assert (result.steps[0].differences[0].message[3:], result.exit_status) == ("skewed, not even", 0)


RULE = {"deviceSelector": {"deviceClassName": "gpu"}, "taint": taint("worn:NoSchedule")}
OBSTACLES = {
    "an API goes": (
        manifest("storage.k8s.io/v1alpha1", "VolumeAttributesClass", "fast", driverName="x", parameters={"a": "b"}),
        {"upgrade/api-removed": "use storage.k8s.io/v1"},
    ),
    "a field goes, and a gate is needed": (
        manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", "worn", spec=RULE),
        {"upgrade/field-removed": "remove the field", "upgrade/gate-needed": "turn the gate on"},
    ),
    "a kubelet is too old": (kubelet("old", "v1.32.1"), {"upgrade/kubelet-skew": "upgrade old first"}),
}


@pytest.mark.parametrize(("obj", "fixes"), OBSTACLES.values(), ids=OBSTACLES)
def test_obstacles(obj, fixes):
    findings = moorage.upgrade([kubelet("a", "v1.34.3"), obj]).findings

    assert {finding.rule: finding.fix.partition(",")[0] for finding in findings} == fixes


def test_a_slice_that_is_no_longer_valid_takes_its_devices_with_it():
    published = gpus("a", 1)
    published["spec"]["sharedCounters"] = [{"name": "gpu", "counters": {"memory": {"value": "80Gi"}}}]
    result = moorage.upgrade(
        [node("a"), published, *gpu_claimant("train", 1)], feature_gates={"DRAPartitionableDevices": True}
    )

    assert [finding.rule for finding in result.failures()] == ["upgrade/invalid", "upgrade/pending"]


def test_a_gate_that_was_off_is_locked_on():
    result = moorage.upgrade(node("a"), "1.35", feature_gates={"InPlacePodVerticalScaling": False})

    assert "InPlacePodVerticalScaling" in result.steps[0].gates


def test_a_cluster_is_upgraded_with_its_changes():
    cluster = moorage.Cluster([node("a"), gpus("a", 2, ["worn:NoSchedule"])], kubernetes_version="1.35")

    assert changes(moorage.upgrade(cluster.apply(gpu_claimant("train", 1)))) == [
        ("1.36", "Deployment default/train", "pending")
    ]


@pytest.mark.parametrize("to", ["1.34", "1.35", "1.99", "next"])
def test_bad_targets(to):
    with pytest.raises(moorage.InputError):
        moorage.upgrade(kubelet("a", "v1.35.0"), to)
