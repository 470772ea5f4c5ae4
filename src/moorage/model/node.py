"""A node, as far as placement reads it."""

from moorage.model.objects import Object
from moorage.model.taints import Taint

POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "karpenter.sh/nodepool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "machine.openshift.io/cluster-api-machineset",
    "nodepool",
    "pool",
)


class Node(Object, eq=False, gc=False):
    allocatable: dict[str, int]  # in scheduler units; shared by like nodes
    taints: tuple[Taint, ...]
    unschedulable: bool
    ready: bool  # a node without conditions is
    heartbeat: float | None
    images: tuple[tuple[str, int], ...]  # each name of each image, with its size
    declared_features: tuple[str, ...]
    kubelet_version: str

    @property
    def pool(self) -> str:
        """Its node group by the well-known labels, or "" if it has none."""
        return self.labels.get(next(filter(self.labels.__contains__, POOL_LABELS), ""), "")
