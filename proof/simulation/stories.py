"""What the users do meanwhile."""

import asyncio
from collections import Counter
from random import Random

from proof.generate.case import new
from proof.simulation.cluster import CPUS, Cluster
from proof.simulation.invariants import Invariants


class Churn:
    """Pods of every sort come, go and come back under their old names, and so do nodes."""

    gates: tuple[str, ...] = ()
    survives_anything = True

    def __init__(self, cluster: Cluster, random: Random) -> None:
        self.cluster, self.random = cluster, random
        self.nodes = [f"node-{i}" for i in range(random.randint(2, 6))]
        for name in self.nodes:
            cluster.add_node(name)

    async def play(self) -> None:
        cluster, random = self.cluster, self.random
        sorts = random.sample(["", "", "solitude", "gpu", "disk"], 3)
        for _ in range(400):
            await self.pause()
            needs, node = random.choice(sorts), random.choice(self.nodes)
            name = f"{needs or 'plain'}-{random.randrange(2 * len(self.nodes))}"
            if random.random() < 0.05:
                cluster.server.remove(cluster.nodes[node]) if node in cluster.nodes else cluster.add_node(node)
            elif name in cluster.pods:
                random.choice([cluster.server.delete, cluster.server.remove])(cluster.pods[name])
            if name not in cluster.pods and random.random() < 0.8:
                cluster.add_pod(name, random.choice([1, 1, 2, 3]), random.choice([0, 0, 10, 20]), needs)

    async def pause(self) -> None:
        await asyncio.sleep(self.random.choice([0, 0.001, 0.01, 0.1, 1.5]))
        objects = self.cluster.server.objects[self.random.choice(["Pod", "Pod", "ResourceClaim", "PersistentVolume"])]
        if objects:
            self.cluster.touch(self.random.choice(list(objects.values())))

    def check(self, invariants: Invariants) -> None:
        invariants.check_at_rest()


class Preemption(Churn):
    """Full nodes, and urgent pods that each need exactly one victim."""

    async def play(self) -> None:
        for node in self.nodes:
            for seat in range(2):
                self.cluster.add_pod(f"{node}-low-{seat}", CPUS // 2, nodeName=node)
        self.urgent = self.random.randint(1, 2 * len(self.nodes) - 1)
        for number in range(self.urgent):
            self.cluster.add_pod(f"urgent-{number}", CPUS // 2, priority=10)
            for _ in range(self.random.choice([0, 0, 5, 25])):
                await self.pause()

    def check(self, invariants: Invariants) -> None:
        super().check(invariants)
        invariants.expect(invariants.victims == self.urgent, f"{invariants.victims} victims for {self.urgent} pods")


class Gangs(Churn):
    """More gangs than there is room for."""

    gates = "GenericWorkload", "GangScheduling"
    survives_anything = False  # binds are separate writes, so a leader that dies between two leaves part of a gang

    async def play(self) -> None:
        self.sizes = {f"gang-{number}": self.random.randint(2, 6) for number in range(2 * len(self.nodes))}
        members = [(gang, f"{gang}-{i}") for gang, size in self.sizes.items() for i in range(size)]
        for gang, size in self.sizes.items():
            spec = {"schedulingPolicy": {"gang": {"minCount": size}}}
            self.cluster.server.create(new("scheduling.k8s.io/v1alpha2", "PodGroup", gang, "default", spec=spec))
        for gang, name in self.random.sample(members, len(members)):
            self.cluster.add_pod(name, schedulingGroup={"podGroupName": gang})
            await self.pause()

    def check(self, invariants: Invariants) -> None:
        specs = [pod["spec"] for pod in self.cluster.pods.values()]
        bound = Counter(spec["schedulingGroup"]["podGroupName"] for spec in specs if "nodeName" in spec)
        room = CPUS * len(self.nodes) - bound.total()
        for gang, size in self.sizes.items():
            invariants.expect(
                bound[gang] == size or (not bound[gang] and size > room), f"{gang}: {bound[gang]} of {size}"
            )


STORIES = Churn, Churn, Churn, Preemption, Gangs
