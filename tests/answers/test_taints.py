import pytest
from builders import deployment, gpu_claimant, gpus, manifest, node, pod, taint, workload

import moorage

NODES = [node("plain"), node("g", labels={"pool": "gpu"}, taints=["gpu=yes:NoSchedule"])]
TOLERATE = [{"key": "gpu", "operator": "Exists"}]
TRAIN = deployment("train", 1, tolerations=TOLERATE, nodeSelector={"pool": "gpu"})


def test_who_relies_on_a_taint():
    idle = deployment("idle", 0, tolerations=TOLERATE)
    (use,) = moorage.taints([*NODES, TRAIN, idle, deployment("web", 2), pod("old", nodeName="g")]).taints

    assert (use.taint, use.carriers) == ("gpu=yes:NoSchedule", ["g"])
    assert use.tolerated_by == ["Deployment default/idle", "Deployment default/train"]
    assert (use.relied_on_by, use.in_spite_of) == (["Deployment default/train"], ["Pod default/old"])


def test_who_relies_on_a_devices_taint():
    cluster = [node("a"), gpus("a", 2, ["gpu=worn:NoSchedule"]), *gpu_claimant("test", 1, tolerations=TOLERATE)]
    (use,) = moorage.taints(cluster + gpu_claimant("train", 1)).taints

    assert (use.on, use.carriers) == ("devices", ["gpu.example.com/a/gpu-0", "gpu.example.com/a/gpu-1"])
    assert use.tolerated_by == use.relied_on_by == ["Deployment default/test"]


RULE = {"deviceSelector": {"driver": "typo.example.com"}, "taint": taint("worn:NoSchedule")}
CASES = {
    "all is used": ([TRAIN], []),
    "no one tolerates it": ([], [("unused-taint", "note")]),
    "only a DaemonSet does": ([workload("DaemonSet", "logs", tolerations=TOLERATE)], [("unused-taint", "note")]),
    "no such taint": ([TRAIN, deployment("web", 1, tolerations=[{"key": "spot"}])], [("unused-toleration", "note")]),
    "the wrong value": (
        [TRAIN, deployment("web", 1, tolerations=[{"key": "gpu", "value": "true"}])],
        [("unused-toleration", "warning")],
    ),
    "it could not come back": ([TRAIN, pod("old", nodeName="g")], [("untolerated-taint", "warning")]),
    "a control plane is meant to be idle": (
        [TRAIN, node("cp", taints=["node-role.kubernetes.io/control-plane:NoSchedule"])],
        [],
    ),
    "a rule hits nothing": (
        [TRAIN, manifest("resource.k8s.io/v1beta2", "DeviceTaintRule", "worn", spec=RULE)],
        [("unused-taint", "note")],
    ),
}


@pytest.mark.parametrize(("objects", "found"), CASES.values(), ids=CASES)
def test_what_is_unused(objects, found):
    assert [(finding.rule, finding.level) for finding in moorage.taints(NODES + objects).findings] == found
