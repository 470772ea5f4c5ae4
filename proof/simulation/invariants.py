"""What must hold whatever goes wrong. It is judged from the server's objects, with none of the scheduler's code."""

from collections import Counter

from proof.controlplane import Object
from proof.simulation.clock import now
from proof.simulation.cluster import CPUS, GPUS
from proof.simulation.server import Server

_STALENESS = 45.0  # how long ago a preemptor may have stopped needing its room: the longest outage, and its back-off


def _cpus(pod: Object) -> int:
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def _needs(pod: Object) -> str:
    return pod["metadata"]["labels"]["app"]


class Invariants:
    def __init__(self, server: Server) -> None:
        self.objects, self.broken = server.objects, []
        self.binds = self.victims = 0
        self._wanted: dict[tuple[str, int], float] = {}  # when a pod of some priority was last nominated to a node
        server.observers.append(self._observe)

    def _observe(self, actor: str, old: Object | None, new: Object | None) -> None:
        if old is None:
            return
        if old["kind"] == "ResourceClaim" and new:
            self._check_devices()
        if old["kind"] != "Pod":
            return
        if node := old["status"].get("nominatedNodeName"):
            self._wanted[node, old["spec"]["priority"]] = now()
        if actor and new and "nodeName" in new["spec"] and "nodeName" not in old["spec"]:
            self.binds += 1
            self._check_bind(new, new["spec"]["nodeName"])
        elif actor and (
            new is None or ("deletionTimestamp" in new["metadata"]) != ("deletionTimestamp" in old["metadata"])
        ):
            self.victims += 1
            self._check_victim(old)

    def expect(self, holds: object, what: str) -> None:
        if not holds:
            self.broken.append(what)

    def _on(self, node: str) -> list[Object]:
        return [pod for pod in self.objects["Pod"].values() if pod["spec"].get("nodeName") == node]

    def _devices(self) -> Counter[tuple[str, str]]:
        allocations = filter(
            None, (claim["status"].get("allocation") for claim in self.objects["ResourceClaim"].values())
        )
        return Counter(
            (result["pool"], result["device"]) for one in allocations for result in one["devices"]["results"]
        )

    def _check_devices(self) -> None:
        self.expect(max(self._devices().values(), default=0) <= 1, "a device is allocated twice")

    def _check_bind(self, pod: Object, node: str) -> None:
        name, here = pod["metadata"]["name"], self._on(node)
        self.expect(sum(map(_cpus, here)) <= CPUS, f"{name} overcommits {node}")
        self.expect(list(map(_needs, here)).count("solitude") <= 1, f"{name} breaks an anti-affinity on {node}")
        if _needs(pod) == "gpu":
            consumers = self.objects["ResourceClaim"][name]["status"].get("reservedFor", ())
            self.expect(pod["metadata"]["uid"] in [one["uid"] for one in consumers], f"{name} has no reservation")
        if _needs(pod) in ("gpu", "disk"):
            self.expect(self._anchor(pod) == node, f"{name} is on {node}, but its {_needs(pod)} is not")

    def _anchor(self, pod: Object) -> str:
        """The node of the pod's device or disk, if it has one."""
        name = pod["metadata"]["name"]
        if _needs(pod) == "disk":
            return self.objects["PersistentVolumeClaim"][name]["spec"].get("volumeName", "").partition(".")[0]
        allocation = self.objects["ResourceClaim"][name]["status"].get("allocation")
        return allocation["devices"]["results"][0]["pool"] if allocation else ""

    def _check_victim(self, victim: Object) -> None:
        name, node = victim["metadata"]["name"], victim["spec"].get("nodeName")
        priorities = [
            p["spec"]["priority"] for p in self.objects["Pod"].values() if p["status"].get("nominatedNodeName") == node
        ]
        priorities += [
            priority for (at, priority), time in self._wanted.items() if at == node and now() - time < _STALENESS
        ]
        self.expect(max(priorities, default=-1) > victim["spec"]["priority"], f"{name} died for nobody")
        marks = [one["type"] for one in victim["status"].get("conditions", ())]
        self.expect("DisruptionTarget" in marks, f"{name} was deleted without its condition")

    def check_at_rest(self) -> None:
        for name, pod in self.objects["Pod"].items():
            if "nodeName" not in pod["spec"] and "schedulingGroup" not in pod["spec"]:
                homes = [node for node in self.objects["Node"] if self._fits(pod, node)]
                self.expect(not homes, f"{name} is Pending, though it fits on {homes}")
                said = [one["reason"] for one in pod["status"].get("conditions", ())]
                self.expect(said == ["Unschedulable"], f"{name} is Pending, and its conditions say {said}")
                self.expect("nominatedNodeName" not in pod["status"], f"{name} keeps a nomination")

    def _fits(self, pod: Object, node: str) -> bool:
        """Also if it takes preemption."""
        here = [other for other in self._on(node) if other["spec"]["priority"] >= pod["spec"]["priority"]]
        if sum(map(_cpus, [pod, *here])) > CPUS:
            return False
        if _needs(pod) == "solitude":
            return "solitude" not in map(_needs, here)
        if _needs(pod) == "gpu":
            return self._anchor(pod) == node or sum(pool == node for pool, _ in self._devices()) < GPUS
        if _needs(pod) == "disk":
            free = [name for name, disk in self.objects["PersistentVolume"].items() if "claimRef" not in disk["spec"]]
            return node in ([self._anchor(pod)] if self._anchor(pod) else [name.partition(".")[0] for name in free])
        return True
