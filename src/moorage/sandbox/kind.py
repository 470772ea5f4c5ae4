"""Nodes as kind would make them, from its `Cluster` configuration."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert, field

from moorage.manifests import documents, read
from moorage.model.decoding import parse
from moorage.model.dotted import dig
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object, RawObject
from moorage.model.versions import minor_version

KIND_CLUSTER = "Cluster.kind.x-k8s.io"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_ROOM = {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "100Gi", "pods": "110"}


class _Node(Struct, rename="camel"):
    role: Literal["control-plane", "worker"] = "control-plane"
    image: str = ""
    labels: dict[str, str] = {}
    kubeadm_config_patches: list[str] = []


class Config(Struct, rename="camel"):
    name: str = "kind"
    nodes: Annotated[list[_Node], Meta(min_length=1)] = field(default_factory=lambda: [_Node()])
    feature_gates: dict[str, bool] = {}

    @property
    def version(self) -> str | None:
        return minor_version(self.nodes[0].image.partition("@")[0].rpartition(":")[2])


DEFAULT = Config(nodes=[_Node(), _Node("worker"), _Node("worker")])


def storage_class() -> Object:
    metadata = {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata}
    return parse(head | {"provisioner": "rancher.io/local-path", "volumeBindingMode": "WaitForFirstConsumer"})


def config_of(obj: Object) -> Config:
    try:
        return convert(obj.raw, Config)
    except ValidationError as error:
        raise InputError(Problem.about(obj, f"this is not a configuration of kind: {error}", "correct it")) from None


def nodes_of(config: Config) -> Iterator[Object]:
    counts = {"control-plane": 0, "worker": 0}
    for node in config.nodes:
        counts[node.role] += 1
        name = f"{config.name}-{node.role}{counts[node.role] if counts[node.role] > 1 else ''}"
        labels = {"kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        taints: Any = []
        if node.role == "control-plane":
            labels[_CONTROL_PLANE] = ""
            taints = [{"key": _CONTROL_PLANE, "effect": "NoSchedule"}] * (len(config.nodes) > 1)
        for patch in node.kubeadm_config_patches:
            for document in documents(patch.encode()):
                labels |= _kubelet_labels(dig(document, "nodeRegistration.kubeletExtraArgs"))
                taints = dig(document, "nodeRegistration.taints", taints)
        raw = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels | node.labels},
            "spec": {"taints": taints} if taints else {},
            "status": {"capacity": _ROOM, "allocatable": _ROOM},
        }
        yield from read([raw])


def _kubelet_labels(arguments: Any) -> RawObject:
    if isinstance(arguments, list):  # kubeadm's v1beta4
        arguments = {str(dig(one, "name")): dig(one, "value") for one in arguments}
    pairs = (pair.partition("=") for pair in str(dig(arguments, "node-labels", "")).split(",") if pair)
    return {key: value for key, _, value in pairs}
