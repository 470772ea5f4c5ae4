"""Remove the pods that no kubelet will: those of a deleted node, and terminating ones on a node out of service."""

from moorage.controllers import Effects
from moorage.controllers.memos import forget, recall, remember
from moorage.controllers.nodes.editing import PREFIX
from moorage.controllers.nodes.memos import REMOVED
from moorage.model.effects import Delete, WakeAt, Write
from moorage.model.objects import Key
from moorage.model.pod import Pod
from moorage.model.running import KILLED, ended
from moorage.store import World

OUT_OF_SERVICE = f"{PREFIX}out-of-service"
_QUARANTINE = 40.0  # upstream waits this long in case the node comes back


def reconcile(world: World, key: Key) -> Effects:
    name = key[2]
    node, memo = world.store.node(name), (REMOVED, "", name)
    if node is not None:
        yield from forget(world, memo)
        if not node.ready and any(taint.key == OUT_OF_SERVICE for taint in node.taints):
            for pod in world.store.pods_on(name):
                if pod.deleted is not None:
                    yield from _remove(world, pod, f"{name} is out of service")
        return
    pods, since = world.store.pods_on(name), recall(world, memo).get("since", world.now)
    if pods and world.now < since + _QUARANTINE:
        yield from remember(world, memo, since=since)
        yield WakeAt(since + _QUARANTINE)
        return
    for pod in pods:
        marked = pod if pod.finished else pod.disrupted("DeletionByPodGC", "PodGC: node no longer exists", world.now)
        yield from _remove(world, marked, f"its node {name} was deleted")
    yield from forget(world, memo)


def _remove(world: World, pod: Pod, cause: str) -> Effects:
    if not pod.finished:
        pod = yield Write(ended(pod, world.now, KILLED))
    yield Delete(pod, cause, grace=0)
