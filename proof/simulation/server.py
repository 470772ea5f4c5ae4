"""As much of an API server as a scheduler meets: versions, preconditions, pages, watches and graceful deletion."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import count
from urllib.parse import parse_qsl

from msgspec import json

from moorage.model.errors import Refusal
from moorage.model.kinds import KINDS
from moorage.model.objects import clone
from moorage.model.timestamps import timestamp
from proof.controlplane import Object
from proof.simulation.clock import now

SERVED = {
    "v1": ("Node", "Pod", "PersistentVolume", "PersistentVolumeClaim"),
    "storage.k8s.io/v1": ("StorageClass",),
    "resource.k8s.io/v1": ("DeviceClass", "ResourceClaim", "ResourceSlice"),
    "scheduling.k8s.io/v1alpha2": ("PodGroup",),
    "coordination.k8s.io/v1": ("Lease",),
    "events.k8s.io/v1": ("Event",),
}
_KIND_OF = {KINDS[kind].plural: kind for kinds in SERVED.values() for kind in kinds}
_PAGE, _HISTORY = 7, 2000
Observer = Callable[[str, Object | None, Object | None], None]  # who wrote, and the object before and after


class Server:
    """Names are unique within a kind, whatever the namespace. Stored objects are never changed in place."""

    def __init__(self) -> None:
        self.objects: dict[str, dict[str, Object]] = {kind: {} for kind in _KIND_OF.values()}
        self.observers: list[Observer] = []
        self.watches: dict[asyncio.Queue[bytes], str] = {}
        self._version, self._oldest, self._serial = 1, 0, count()
        self._history: deque[tuple[int, str, bytes]] = deque()
        self._pages: dict[str, tuple[int, list[Object]]] = {}

    def create(self, obj: Object, actor: str = "") -> Object:
        if obj["metadata"]["name"] in self.objects[obj["kind"]]:
            raise Refusal(409, "AlreadyExists", "it exists")
        identity = {"uid": f"uid-{next(self._serial)}", "creationTimestamp": timestamp(now()), "generation": 1}
        return self.write({"status": {}, **obj, "metadata": obj["metadata"] | identity}, actor)

    def write(self, obj: Object, actor: str = "") -> Object:
        stored, name = self.objects[obj["kind"]], obj["metadata"]["name"]
        old = stored.get(name)
        if obj != old:
            stored[name] = self._announce("MODIFIED" if old else "ADDED", obj)
            for observer in self.observers:
                observer(actor, old, stored[name])
        return stored[name]

    def remove(self, obj: Object, actor: str = "") -> Object:
        old = self.objects[obj["kind"]].pop(obj["metadata"]["name"])
        last = self._announce("DELETED", old)
        for observer in self.observers:
            observer(actor, old, None)
        return last

    def delete(self, obj: Object, actor: str = "") -> Object:
        if obj["kind"] != "Pod" or "nodeName" not in obj["spec"]:
            return self.remove(obj, actor)
        return self.write(obj | {"metadata": {"deletionTimestamp": timestamp(now() + 30)} | obj["metadata"]}, actor)

    def compact(self) -> None:
        self._history.clear()
        self._pages.clear()
        self._oldest = self._version

    def _announce(self, change: str, obj: Object) -> Object:
        self._version += 1
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(self._version)}}
        line = json.encode({"type": change, "object": obj}) + b"\n"
        self._history.append((self._version, obj["kind"], line))
        if len(self._history) > _HISTORY:
            self._oldest = self._history.popleft()[0]
        for queue, kind in self.watches.items():
            if kind == obj["kind"]:
                queue.put_nowait(line)
        return obj

    def watch(self, url: str) -> asyncio.Queue[bytes]:
        path, _, query = url.partition("?")
        kind, since = _KIND_OF[path.rpartition("/")[2]], int(dict(parse_qsl(query))["resourceVersion"])
        queue: asyncio.Queue[bytes] = asyncio.Queue()
        if since < self._oldest:
            queue.put_nowait(b'{"type":"ERROR","object":{"code":410,"reason":"Expired","message":"too old"}}\n')
            return queue
        for version, its_kind, line in self._history:
            if version > since and its_kind == kind:
                queue.put_nowait(line)
        self.watches[queue] = kind
        return queue

    def handle(self, actor: str, method: str, url: str, data: bytes | None) -> Object:
        path, _, query = url.partition("?")
        if path == "/apis":
            return {"groups": [{"name": v.partition("/")[0], "versions": [{"groupVersion": v}]} for v in SERVED]}
        parts = path.split("/")
        if (root := "/".join(parts[2:])) in SERVED:
            return {"resources": [{"name": KINDS[kind].plural, "kind": kind} for kind in SERVED[root]]}
        at = next(index for index, part in enumerate(parts) if part in _KIND_OF)
        kind, (name, subresource) = _KIND_OF[parts[at]], [*parts[at + 1 :], "", ""][:2]
        body = json.decode(data) if data else {}
        if kind == "Event":
            return {}
        if not name:
            return self.create(body, actor) if body else self._page(kind, dict(parse_qsl(query)).get("continue"))
        if (old := self.objects[kind].get(name)) is None:
            raise Refusal(404, "NotFound", "not found")
        given = body.get("preconditions") or body.get("metadata") or {}
        if any(
            given.get(field, old["metadata"][field]) != old["metadata"][field] for field in ("uid", "resourceVersion")
        ):
            raise Refusal(409, "Conflict", "the object has been modified")
        if method in ("GET", "DELETE"):
            return old if method == "GET" else self.delete(old, actor)
        return self.write(_changed(old, method, subresource, body), actor)

    def _page(self, kind: str, token: str | None) -> Object:
        if token and token not in self._pages:
            raise Refusal(410, "Expired", "the list is too old")
        version, items = self._pages.pop(token) if token else (self._version, list(self.objects[kind].values()))
        metadata = {"resourceVersion": str(version)}
        if items[_PAGE:]:
            metadata["continue"] = str(next(self._serial))
            self._pages[metadata["continue"]] = version, items[_PAGE:]
        return {"metadata": metadata, "items": items[:_PAGE]}


def _changed(old: Object, method: str, subresource: str, body: Object) -> Object:
    if method == "PUT":
        return old | {"status": body.get("status") or {}} if subresource else body | {"status": old["status"]}
    if subresource == "binding":
        if "nodeName" in old["spec"] or "deletionTimestamp" in old["metadata"]:
            raise Refusal(409, "Conflict", "the pod cannot be assigned")
        old = old | {"spec": old["spec"] | {"nodeName": body["target"]["name"]}}
        body = {"status": {"conditions": [{"type": "PodScheduled", "status": "True"}], "nominatedNodeName": None}}
    status = clone(old["status"]) | body["status"]
    conditions = [*old["status"].get("conditions", ()), *body["status"].get("conditions", ())]
    status["conditions"] = list({condition["type"]: condition for condition in conditions}.values())
    return old | {"status": {field: value for field, value in status.items() if value is not None}}
