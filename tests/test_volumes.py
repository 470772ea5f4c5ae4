"""Claims over time. The recorded cases hold the filters against Kubernetes."""

import pytest
from builders import HOST, ZONE, manifest, node, pod
from playing import events

import moorage
from proof.controlplane import ControlPlane, wait_for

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


@pytest.mark.parametrize(
    ("provisioner", "mode", "outcome"),
    [
        ("disk.example.com", "ReadWriteOnce", "pending"),
        ("disk.example.com", "ReadWriteMany", "scheduled"),
        ("example.com/nfs-client", "ReadWriteOnce", "scheduled"),
    ],
)
def test_a_new_disk_stays_in_its_zone_unless_it_is_shared(provisioner, mode, outcome):
    pods = [user(name, "data", nodeSelector={ZONE: name}) for name in "ab"]
    assert (
        moorage.plan([NODES, storage_class(provisioner=provisioner), claim(mode=mode), pods]).pod("b").outcome
        == outcome
    )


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


@pytest.mark.parametrize(
    ("provisioner", "driver"), [("disk.example.com",) * 2, ("kubernetes.io/aws-ebs", "ebs.csi.aws.com")]
)
def test_the_attachment_limit_counts_what_this_plan_placed(provisioner, driver):
    drivers = {"drivers": [{"name": driver, "nodeID": "a", "allocatable": {"count": 2}}]}
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    csi_node = manifest("storage.k8s.io/v1", "CSINode", "a", annotations=migrated, spec=drivers)
    pods = [(claim(f"c{n}"), user(f"p{n}", f"c{n}")) for n in range(3)]
    cluster = moorage.Cluster([NODES[0], csi_node, storage_class(provisioner=provisioner), pods])
    assert "exceed max volume count" in cluster.plan().pod("p2").message
    assert cluster.delete("pod/p0").placements() == {"default/p1": "a", "default/p2": "a"}


def having(obj, **spec):
    return obj | {"spec": obj["spec"] | spec}


STATIC = storage_class("Immediate", "kubernetes.io/no-provisioner")
PROMISE = {"namespace": "default", "name": "data"}
# What is created, in this order; and the last word on the claim: its phase, or the reason of its event.
BINDINGS = [
    ([claim(), local("v", "a", "1Gi"), STATIC], "Bound"),
    ([having(claim(), storageClassName=""), local("v", "a", "1Gi"), STATIC], "FailedBinding"),
    ([STATIC, local("v", "a", "1Gi"), having(claim(), volumeName="v")], "Bound"),
    ([STATIC, having(local("v", "a", "1Gi"), storageClassName=""), having(claim(), volumeName="v")], "VolumeMismatch"),
    ([STATIC, local("v", "a", "1Mi"), having(claim(), volumeName="v")], "VolumeMismatch"),
    ([STATIC, having(local("v", "a", "1Mi"), claimRef=PROMISE), having(claim(), volumeName="v")], "Bound"),
    (
        [having(local("v", "a", "1Gi"), claimRef=PROMISE | {"name": "x"}), having(claim(), volumeName="v")],
        "FailedBinding",
    ),
]


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, ["v2", "v3"]),
        ({"matchLabels": {"tier": "b"}}, ["v3", "v4"]),
        ({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["a", "b"]}]}, ["v3", "v4"]),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["b"]}]}, ["v2", "v5"]),
        ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, ["v2", None]),
    ],
)
def test_a_claim_takes_the_smallest_volume_that_it_selects(mode, selector, expected):
    volumes = {size: local(f"v{size}", "a", f"{size}Gi") for size in (5, 4, 3, 2, 1)}
    for size, tier in {1: "a", 3: "b", 4: "b", 5: "a"}.items():
        volumes[size]["metadata"]["labels"] = {"tier": tier}
    users = [[having(claim(name, size="2Gi"), selector=selector), user(name, name)] for name in "xy"]
    cluster = moorage.Cluster([NODES, storage_class(mode, "kubernetes.io/no-provisioner"), volumes.values(), users])
    assert [one["spec"].get("volumeName") for one in cluster.objects("pvc")] == expected


@pytest.mark.parametrize(("objects", "word"), BINDINGS)
def test_which_claims_are_bound(objects, word):
    cluster = moorage.Cluster(NODES)
    for obj in objects:
        cluster.apply(obj)
    assert cluster.get("pvc/data")["status"]["phase"] == ("Bound" if word == "Bound" else "Pending")
    assert word == "Bound" or events(cluster, word)


@pytest.mark.real
@pytest.mark.parametrize(("objects", "word"), BINDINGS)
def test_kubernetes_binds_the_same_claims(objects, word):
    def said():
        told = [event["reason"] for event in plane.call("GET", "/api/v1/events")["items"]]
        return word in [*told, plane.call("GET", plane.path(claim()))["status"]["phase"]]

    with ControlPlane() as plane:
        for obj in objects:
            plane.create(obj)
        plane.start_controllers("persistentvolume-binder-controller", flags=["--pvclaimbinder-sync-period=1s"])
        assert wait_for(said, word)


def test_a_claim_with_a_selector_is_not_provisioned():
    picky = having(claim(), selector={"matchLabels": {"tier": "gold"}})
    assert moorage.plan([NODES, storage_class("Immediate"), picky, user("p", "data")]).pod("p").outcome == "pending"


def test_a_released_volume_serves_again_once_its_reference_is_removed():
    volume = local("v", "a", "1Gi") | {"status": {"phase": "Released"}}
    assert moorage.Cluster([NODES, STATIC, volume, claim(), user("p", "data")]).placements() == {"default/p": "a"}


def test_a_finished_pod_still_protects_its_claim():
    once = user("p", "data", restartPolicy="Never", annotations={"moorage/runs-for": "5s"})
    cluster = moorage.Cluster([NODES, storage_class()]).apply([claim(), once]).wait("1m")
    assert cluster.get("pod/p")["status"]["phase"] == "Succeeded"
    assert cluster.delete("pvc/data").objects("pvc") and not cluster.delete("pod/p").objects("pvc")
