"""The random base cluster that every family starts from."""

from __future__ import annotations

import copy
import random
from typing import Any

from proof.controlplane import Object

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APPS, ZONES = ["web", "api", "db", "cache"], ["a", "b", "c"]
EFFECTS = ["NoSchedule", "NoSchedule", "PreferNoSchedule", "NoExecute"]
IMAGES = {"example.com/app:1": 900_000_000, "example.com/side:2": 120_000_000, "busybox:latest": 40_000_000}
DRIVER, DRA = "gpu.example.com", "resource.k8s.io/v1"
# A recording holds the scheduler's first answer, so what is being deleted must outlast the day that a plan plays.
GRACE, DEADLINE = 10 * 24 * 3600, "2026-01-11T00:00:00Z"


def new(version: str, kind: str, name: str, namespace: str | None = None, **fields: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


class Case(random.Random):
    """A base cluster that a family decorates."""

    def build(self) -> None:
        self.extra: list[Object] = []
        self.nodes = [self.node(f"n{i}") for i in range(self.randint(2, 8))]
        self.pods = [self.pod(f"p{i}", self.choice(self.nodes)) for i in range(self.randint(0, 2 * len(self.nodes)))]
        self.probe = self.pod("probe")
        self.spec = self.probe["spec"]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, items: list[Any], least: int = 1, most: int = 2) -> list[Any]:
        return self.sample(items, self.randint(least, min(most, len(items))))

    def node(self, name: str) -> Object:
        room = {
            "cpu": self.choice(["2", "3920m", "4", "7910m", "16"]),
            "memory": self.choice(["4Gi", "7950184Ki", "16Gi", "32G"]),
            "ephemeral-storage": "50Gi",
            "pods": "110",
        }
        node = new("v1", "Node", name, spec={}, status={"allocatable": room, "capacity": room})
        labels = {HOST: name, "disk": self.choice(["ssd", "hdd"]), "generation": str(self.randint(1, 9))}
        node["metadata"]["labels"] = labels | ({ZONE: self.choice(ZONES)} if self.chance(0.92) else {})
        return node

    def requests(self) -> Object:
        cpu = self.choice(["50m", "100m", "250m", "0.3", "500m"])
        return {"cpu": cpu, "memory": self.choice(["64Mi", "128Mi", "300M", "0.5Gi", "1e8"])}

    def container(self, name: str) -> Object:
        return {"name": name, "image": "example.com/app:1", "resources": {"requests": self.requests()}}

    def pod(self, name: str, node: Object | None = None) -> Object:
        pod = new("v1", "Pod", name, "default", spec={"containers": [self.container("main")]})
        pod["metadata"]["labels"] = {"app": self.choice(APPS), "revision": self.choice("12")}
        if node:
            pod["spec"]["nodeName"] = node["metadata"]["name"]
        return pod

    def selector(self) -> Object:
        if self.chance(0.7):
            return {"matchLabels": {"app": self.choice([self.probe["metadata"]["labels"]["app"], self.choice(APPS)])}}
        operator = self.choice(["In", "In", "NotIn", "Exists"])
        values = {} if operator == "Exists" else {"values": self.some(APPS)}
        return {"matchExpressions": [{"key": "app", "operator": operator, **values}]}

    def terminate(self, pod: Object) -> None:
        pod["spec"]["terminationGracePeriodSeconds"] = GRACE
        pod["metadata"] |= {"deletionTimestamp": DEADLINE, "deletionGracePeriodSeconds": GRACE}

    def own(self, kind: str, name: str, pods: list[Object]) -> Object:
        """Add a controller that has just these pods, so that it has nothing to do."""
        labels = {"owner": name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [self.container("main")]}}
        version, selector = ("v1", labels) if kind == "ReplicationController" else ("apps/v1", {"matchLabels": labels})
        spec = {"replicas": len(pods), "selector": selector, "template": template}
        owner = new(version, kind, name, "default", spec=spec)
        owner["metadata"]["uid"] = f"uid-of-{name}"
        reference = {"apiVersion": version, "kind": kind, "name": name, "uid": f"uid-of-{name}", "controller": True}
        for pod in pods:
            pod["metadata"]["labels"] |= labels
            pod["metadata"]["ownerReferences"] = [copy.copy(reference)]
        self.extra.append(owner)
        return owner

    def configure(self, *profiles: Object) -> None:
        version = "kubescheduler.config.k8s.io/v1"
        self.extra.append({"apiVersion": version, "kind": "KubeSchedulerConfiguration", "profiles": list(profiles)})

    def objects(self) -> list[Object]:
        return [*self.nodes, *self.extra, *self.pods, self.probe]
