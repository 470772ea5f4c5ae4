"""A sandbox without a port, on a clock that only the test moves, and objects of many kinds to send to it."""

import json
from urllib.parse import parse_qsl

from builders import apart_from, budget, container, deployment, manifest, node, pod, pod_spec, spread, workload

from moorage import manifests
from moorage.model.kinds import describe, qualified
from moorage.sandbox.core import Sandbox
from moorage.sandbox.founding import found
from moorage.sandbox.routes import handle
from moorage.sandbox.wire import Request

PODS, CONFIG_MAPS = (f"/api/v1/namespaces/default/{plural}" for plural in ("pods", "configmaps"))
DEPLOYMENTS, NODES = "/apis/apps/v1/namespaces/default/deployments", "/api/v1/nodes"
CLOCK = "/apis/sandbox.moorage/v1/clocks/sandbox"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
MEDIA = {
    "apply": "application/apply-patch+yaml",
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "protobuf": "application/vnd.kubernetes.protobuf",
    "strategic": "application/strategic-merge-patch+json",
}


def collection(obj):
    kind, version = describe(qualified(obj["apiVersion"], obj["kind"])), obj["apiVersion"]
    home = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" * kind.namespaced
    return f"/{'apis' if '/' in version else 'api'}/{version}{home}/{kind.plural}"


def path_of(obj):
    return f"{collection(obj)}/{obj['metadata']['name']}"


def config_map(name, labels=None, **data):
    return manifest("v1", "ConfigMap", name, labels=labels, data=data)


def definition(kind, spec, **version):
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema} | version]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    fields = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions}
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.example.com", spec=fields
    )


RULES = {"affinity": apart_from("web"), "topologySpreadConstraints": [spread("web", "kubernetes.io/hostname")]}
JOB = {"template": {"spec": pod_spec(restartPolicy="Never")}, "completions": 2}
SIZE = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1, "default": 1}}}
SIZE["x-kubernetes-validations"] = [{"rule": "self.size >= oldSelf.size", "messageExpression": "'it shrank'"}]
SCALE = {"status": {}, "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
OBJECTS = [
    node("extra", taints=["a=b:NoExecute"]),
    pod("solo", containers=[container(limits={"cpu": "1"}, ports=[{"containerPort": 80}])], **RULES),
    deployment("web", 2, "1", **RULES),
    workload("StatefulSet", "db", fields={"replicas": 2}),
    workload("DaemonSet", "agent"),
    manifest("batch/v1", "Job", "once", spec=JOB),
    manifest("batch/v1", "CronJob", "tick", spec={"schedule": "* * * * *", "jobTemplate": {"spec": JOB}}),
    budget("web", minAvailable=1),
    config_map("settings", a="b"),
    manifest("v1", "Secret", "login", stringData={"a": "b"}),
    manifest("v1", "Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}], "selector": {"app": "web"}}),
    manifest("v1", "ResourceQuota", "most", spec={"hard": {"pods": "50"}}),
    manifest("v1", "LimitRange", "least", spec={"limits": [{"type": "Container", "min": {"cpu": "1m"}}]}),
    manifest("v1", "PersistentVolumeClaim", "data", spec=CLAIM),
    manifest("v1", "Namespace", "other"),
    definition(
        "Queue", SIZE, subresources=SCALE, additionalPrinterColumns=[{"name": "a", "type": "date", "jsonPath": ".spec"}]
    ),
    manifest("example.com/v1", "Queue", "jobs", spec={"size": 2}),
]


def outcome(code, body, expected):
    return {name: code if name == "code" else body["metadata"].get(name) for name in expected}


def _binding(**metadata):
    return {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "late"} | metadata, "target": {"name": "x"}}


def _job_copy(**fields):
    labels = {"batch.kubernetes.io/controller-uid": "of-the-original"}
    template = JOB["template"] | {"metadata": {"labels": labels}}
    return manifest(
        "batch/v1", "Job", "copy", spec={"selector": {"matchLabels": labels}, "template": template} | fields
    )


_LEASE = manifest("coordination.k8s.io/v1", "Lease", "held", spec={"holderIdentity": "a"})
_ORPHANING = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "parent", "finalizers": ["orphan"]}}
_MARKS = {"metadata": {"labels": {"app": "other"}}}
# Requests, each with the code or the metadata that kube-apiserver answers.
SEQUENCES = {
    "an update makes a lease, and then needs its version": [
        ("PUT", "/apis/coordination.k8s.io/v1/namespaces/default/leases/held", _LEASE, {"code": code})
        for code in (201, 422)
    ],
    "a copy of a Job needs manualSelector": [
        ("POST", collection(copy), copy, {"code": code})
        for copy, code in ((_job_copy(), 422), (_job_copy(manualSelector=True), 201))
    ],
    "a binding names a version": [
        ("POST", PODS, pod("late"), {"code": 201}),
        ("POST", f"{PODS}/late/binding", _binding(resourceVersion="999999"), {"code": 409}),
        ("POST", f"{PODS}/late/binding", _binding(), {"code": 201}),
    ],
    "a status brings labels, but not to a Deployment": [
        ("POST", PODS, pod("marked"), {"code": 201}),
        ("PATCH", f"{PODS}/marked/status", _MARKS, {"labels": {"app": "other"}}),
        ("POST", DEPLOYMENTS, deployment("marked", 0), {"code": 201}),
        ("PATCH", f"{DEPLOYMENTS}/marked/status", _MARKS, {"labels": None}),
    ],
    "a deletion's policy outranks the finalizer": [
        ("POST", CONFIG_MAPS, _ORPHANING, {"code": 201}),
        ("DELETE", f"{CONFIG_MAPS}/parent", {"propagationPolicy": "Background"}, {"finalizers": None}),
        ("POST", CONFIG_MAPS, _ORPHANING, {"code": 201}),
        ("DELETE", f"{CONFIG_MAPS}/parent", None, {"finalizers": ["orphan"]}),
    ],
}


class Api:
    def __init__(self, *sources, **options):
        self.seconds = 0.0
        self.sandbox = Sandbox(found(manifests.read(sources), **options), timer=lambda: self.seconds)

    def send(self, method, url, body=b"", media="", accept=""):
        path, _, query = url.partition("?")
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = Request(method, path, dict(parse_qsl(query)), data, MEDIA.get(media, media), accept, "tests")
        return handle(self.sandbox, request)

    def call(self, *arguments, **keywords):
        reply = self.send(*arguments, **keywords)
        assert reply.code < 300, reply.body
        return json.loads(reply.body)

    def get(self, url, accept=""):
        return self.call("GET", url, accept=accept)

    def names(self, url):
        return [item["metadata"]["name"] for item in self.get(url)["items"]]

    def rows(self, url):
        return [row["cells"] for row in self.get(url, TABLE)["rows"]]

    def create(self, obj):
        return self.call("POST", collection(obj), obj)

    def annotate(self, url, **annotations):
        return self.call("PATCH", url, {"metadata": {"annotations": annotations}}, "merge")

    def watch(self, url, accept=""):
        """A function that returns the events since it was last called."""
        chunks = self.send("GET", f"{url}{'&' if '?' in url else '?'}watch=1", accept=accept).body.chunks

        def news():
            return [json.loads(line) for chunk in iter(lambda: next(chunks, b""), b"") for line in chunk.splitlines()]

        return news
