"""Families about what a node can attach, and what two pods cannot share."""

from proof.controlplane import Object
from proof.generate.case import ZONE, ZONES, Case, new
from proof.generate.storage import DISK_DRIVER, STORAGE, bind, claim, limit_nodes, mount, storage_class, within

EBS, GCE = "ebs.csi.aws.com", "pd.csi.storage.gke.io"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"


def volume_limits(c: Case) -> None:
    limit_nodes(c, DISK_DRIVER, EBS)
    c.extra.append(storage_class("old", "kubernetes.io/aws-ebs"))
    names = []
    for pod in [*c.pods, c.probe]:
        for index in range(c.randint(int(pod is c.probe), 2)):
            name = f"{pod['metadata']['name']}-{index}"
            if names and c.chance(0.2):
                mount(pod, c.choice(names))
            elif pod is c.probe and c.chance(0.2):
                c.extra.append(claim(name, "old"))
                mount(pod, name)
            else:
                in_tree = {"awsElasticBlockStore": {"volumeID": f"vol-{name}"}} if c.chance(0.3) else None
                bind(c, pod, name, source=in_tree)
                names.append(name)
                if not in_tree and c.chance(0.4):
                    node = pod["spec"].get("nodeName") if c.chance(0.6) else None
                    node = node or c.choice(c.nodes)["metadata"]["name"]
                    spec = {"attacher": DISK_DRIVER, "nodeName": node, "source": {"persistentVolumeName": name}}
                    c.extra.append(new(STORAGE, "VolumeAttachment", name, spec=spec))


def inline_disks(c: Case) -> None:
    def disk() -> Object:
        name, shared = c.choice("xxy"), {"readOnly": c.chance(0.4)}
        return c.choice([
            {"gcePersistentDisk": {"pdName": name} | shared},
            {"awsElasticBlockStore": {"volumeID": c.choice(["", "aws://a/"]) + f"vol-{name}"} | shared},
            {"iscsi": {"targetPortal": "192.0.2.1", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0} | shared},
            {"rbd": {"monitors": c.some(["m1", "m2", "m3"]), "image": name} | shared | c.choice([{}, {"pool": "rbd"}])},
        ])  # fmt: skip

    if c.chance(0.5):
        limit_nodes(c, EBS, GCE)
    for pod in [*c.pods, c.probe]:
        pod["spec"]["volumes"] = [{"name": f"disk{index}"} | disk() for index in range(c.randint(1, 3))]


def exclusive_claims(c: Case) -> None:
    """The probe wants ReadWriteOncePod claims that other pods hold."""
    for pod in c.some(c.pods) if c.pods else []:
        name = f"of-{pod['metadata']['name']}"
        bind(c, pod, name, "ReadWriteOncePod", **c.choice([{}, {}, within(ZONE, *c.some(ZONES))]))
        mount(c.probe, name)


def migrated_volumes(c: Case) -> None:
    """In-tree volumes with zone labels, on nodes of which some have moved to the CSI driver."""
    plugin, driver, key, source = c.choice([
        ("aws-ebs", EBS, "topology.ebs.csi.aws.com/zone", {"awsElasticBlockStore": {"volumeID": "vol-1"}}),
        ("gce-pd", GCE, "topology.gke.io/zone", {"gcePersistentDisk": {"pdName": "one"}}),
    ])  # fmt: skip
    for csi_node in limit_nodes(c, driver):
        if c.chance(0.6):
            migrated = {"storage.alpha.kubernetes.io/migrated-plugins": f"kubernetes.io/{plugin}"}
            csi_node["metadata"]["annotations"] = migrated
    for node in c.nodes:
        labels = node["metadata"]["labels"]
        labels |= {name: labels[ZONE] for name in (key, OLD_ZONE) if ZONE in labels and c.chance(0.6)}
    label, zones = c.choice([ZONE, OLD_ZONE]), c.some(ZONES)
    volume = bind(c, c.probe, "data", source=source, **(within(label, *zones) if c.chance(0.5) else {}))
    if c.chance(0.7):
        volume["metadata"]["labels"] = {label: "__".join(zones)}
