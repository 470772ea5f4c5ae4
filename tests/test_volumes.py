"""Claims over time. The recorded cases hold the filters against Kubernetes."""

import pytest
from builders import HOST, ZONE, manifest, node, pod

import moorage

NODES = [node("a", zone="a"), node("b", zone="b")]


def storage_class(mode="WaitForFirstConsumer", provisioner="disk.example.com", zones=()):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else None
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    fields = {"provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": allowed}
    return manifest("storage.k8s.io/v1", "StorageClass", "disk", annotations=default, **fields)


def claim_spec(size="1Gi", mode="ReadWriteOnce"):
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}}}


def claim(name="data", **options):
    return manifest("v1", "PersistentVolumeClaim", name, spec=claim_spec(**options))


def local(name, at, size):
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [at]}]}]
    spec = {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    spec |= {"local": {"path": "/mnt"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    return manifest("v1", "PersistentVolume", name, spec=spec)


def user(name, *claims, **spec):
    return pod(name, volumes=[{"name": one, "persistentVolumeClaim": {"claimName": one}} for one in claims], **spec)


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
def test_a_volume_is_provisioned_within_the_allowed_topologies(mode):
    cluster = moorage.Cluster([NODES, storage_class(mode, zones="b"), claim(), user("p", "data")])
    assert (cluster.placements(), cluster.get("pvc/data")["status"]["phase"]) == ({"default/p": "b"}, "Bound")


@pytest.mark.parametrize(("mode", "outcome"), [("ReadWriteOnce", "pending"), ("ReadWriteMany", "scheduled")])
def test_a_new_disk_stays_in_its_zone_unless_it_is_shared(mode, outcome):
    pods = [user(name, "data", nodeSelector={ZONE: name}) for name in "ab"]
    assert moorage.plan([NODES, storage_class(), claim(mode=mode), pods]).pod("b").outcome == outcome


def test_each_claim_takes_the_smallest_volume_that_is_left_on_the_node():
    volumes = [local("a1", "a", "9Gi"), local("b1", "b", "9Gi"), local("b2", "b", "2Gi"), local("b3", "b", "5Gi")]
    claims = [claim("x"), claim("y", size="2Gi"), claim("z", size="6Gi"), claim("none", size="1Ti")]
    pods = [user("p", "x", "y"), user("q", "z"), user("r", "none")]
    cluster = moorage.Cluster([NODES, storage_class(provisioner="kubernetes.io/no-provisioner"), volumes, claims, pods])
    assert [one["spec"].get("volumeName") for one in cluster.objects("pvc")] == ["b2", "b3", "a1", None]


def test_an_ephemeral_volume_comes_and_goes_with_its_pod():
    scratch = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]
    cluster = moorage.Cluster([NODES, storage_class(), pod("p", volumes=scratch)])
    assert cluster.get("pvc/p-tmp")["status"]["phase"] == "Bound"
    assert cluster.delete("pod/p").objects("pvc") == cluster.objects("pv") == []


def test_the_attachment_limit_counts_what_this_plan_placed():
    drivers = {"drivers": [{"name": "disk.example.com", "nodeID": "a", "allocatable": {"count": 2}}]}
    pods = [(claim(f"c{n}"), user(f"p{n}", f"c{n}")) for n in range(3)]
    cluster = moorage.Cluster(
        [NODES[0], manifest("storage.k8s.io/v1", "CSINode", "a", spec=drivers), storage_class(), pods]
    )
    assert "exceed max volume count" in cluster.plan().pod("p2").message
    assert cluster.delete("pod/p0").placements() == {"default/p1": "a", "default/p2": "a"}
