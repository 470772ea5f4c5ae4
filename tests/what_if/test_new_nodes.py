import pytest
from builders import ZONE, budget, deployment, node, spread
from playing import failures

import moorage
from moorage import Assumptions, Cluster
from moorage.answers.flags import node_group

REGION, DISK_ZONE = "topology.kubernetes.io/region", "topology.ebs.csi.aws.com/zone"
ZONED = [node(f"old-{z}", zone=f"eu-{z}", labels={REGION: "eu", DISK_ZONE: f"eu-{z}", "pool": "old"}) for z in "abc"]


def new_labels(cluster):
    nodes = [one["metadata"] for one in cluster.objects("nodes")]
    return [one["labels"] for one in nodes if "new" in one["name"] or not one["name"].startswith("old")]


@pytest.mark.parametrize("flag", ["--nodes", "--add-nodes"])
@pytest.mark.parametrize(
    ("nodes", "shape", "zones"),
    [
        (ZONED, "3x4cpu,8Gi,3zones", ["eu-a", "eu-b", "eu-c"]),
        (ZONED, "3x4cpu,8Gi,2zones", ["eu-a", "eu-b", "eu-a"]),
        (ZONED[:2], "3x4cpu,8Gi,3zones", ["eu-a", "eu-b", "zone-a"]),
        (ZONED, "2x4cpu,8Gi,zone=eu-b", ["eu-b", "eu-b"]),
        ([*ZONED, node("old-d", zone="eu-a")], "3x4cpu,8Gi", ["eu-b", "eu-c", "eu-a"]),
        ([node("old")], "2x4cpu,8Gi,2zones", ["zone-a", "zone-b"]),
        ([node("old")], "1x4cpu,8Gi", [None]),
    ],
)
def test_a_shape_takes_the_clusters_zones(flag, nodes, shape, zones):
    made = new_labels(Cluster(nodes, nodes=shape) if flag == "--nodes" else Cluster(nodes).add_nodes(shape))

    assert [labels.get(ZONE) for labels in made] == zones
    assert {labels.get(REGION) for labels in made} == {nodes[0]["metadata"]["labels"].get(REGION)}
    assert all(labels[DISK_ZONE] == labels[ZONE] for labels in made if labels.get(ZONE, "").startswith("eu"))


def test_a_zone_that_is_down_gets_no_new_node():
    cluster = Cluster(ZONED).fail("old-a").add_nodes("3x4cpu,8Gi")
    assert {labels[ZONE] for labels in new_labels(cluster)} == {"eu-b", "eu-c"}


@pytest.mark.parametrize("shape", ["4cpu,8Gi", "4cpu,8Gi,3zones"])
def test_groups_and_purchases_serve_a_spread_over_the_clusters_zones(shape):
    objects = [*ZONED, deployment("web", 6, "3", topologySpreadConstraints=[spread("web")])]
    changes = [node_group("old=0:3"), node_group(f"more=0:9:{shape}")]
    grown = Cluster(objects, assumptions=Assumptions(autoscale=True), changes=changes)
    purchase = moorage.capacity(objects, buy={shape: 1}).purchase

    assert sorted(labels[ZONE] for labels in new_labels(grown)) == ["eu-a", "eu-b", "eu-c"] and not failures(grown)
    assert (purchase.price, purchase.unplaced) == (3, [])


@pytest.mark.parametrize("at_a_time", [1, 2])
@pytest.mark.parametrize("surge", [0, 1, 2, 5])
@pytest.mark.parametrize("stalled", "abc")
def test_each_drained_node_has_a_successor_of_its_own_make(stalled, surge, at_a_time):
    stuck = [deployment("db", 1, nodeSelector={ZONE: f"eu-{stalled}"}), budget("db", minAvailable=1)]
    cluster = Cluster([*ZONED, *stuck]).drain("pool=old", surge=surge, at_a_time=at_a_time)
    zones = [labels[ZONE] for labels in new_labels(cluster)]

    assert failures(cluster) == ["stuck-drain"]
    assert sorted(zone for zone in zones if zone != f"eu-{stalled}") == [f"eu-{z}" for z in "abc" if z != stalled]
    assert len(cluster.objects("nodes")) <= 3 + surge
