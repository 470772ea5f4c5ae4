import json

import pytest
from builders import container, deployment, manifest, node, pod

import moorage
from moorage.model.objects import LAST_APPLIED
from moorage.model.redaction import redact
from moorage.model.snapshots import Record

HIDDEN = "hunter2"


def running(**fields):
    return deployment("web", 1, containers=[container(**fields)])


def annotated(annotations):
    return pod("web", annotations=annotations)


HIDING = {
    "env": running(env=[{"name": "KEY", "value": HIDDEN}]),
    "command": running(command=["run", HIDDEN]),
    "args beside a heap flag": running(args=[f"-Xmx1g -Dkey={HIDDEN}"]),
    "a probe's path": running(livenessProbe={"httpGet": {"path": f"/{HIDDEN}"}}),
    "a probe's header": running(livenessProbe={"httpGet": {"httpHeaders": [{"name": "Key", "value": HIDDEN}]}}),
    "a hook": running(lifecycle={"postStart": {"exec": {"command": [HIDDEN]}}}),
    "an ephemeral container": pod("web", ephemeralContainers=[container(args=[HIDDEN])]),
    "an annotation": annotated({"note": HIDDEN}),
    "last-applied": annotated({LAST_APPLIED: json.dumps(running(args=[HIDDEN]))}),
    "last-applied that is no JSON": annotated({LAST_APPLIED: HIDDEN}),
    "a revision": manifest("apps/v1", "ControllerRevision", "web", data=running(args=[HIDDEN])),
    "volume attributes": pod("web", volumes=[{"name": "v", "csi": {"volumeAttributes": {"key": HIDDEN}}}]),
    "a class's parameters": manifest("storage.k8s.io/v1", "StorageClass", "fast", parameters={"key": HIDDEN}),
    "a webhook's URL": manifest("v1", "X", "x", webhooks=[{"clientConfig": {"url": f"https://{HIDDEN}@example.com"}}]),
    "a termination message": pod("web")
    | {"status": {"containerStatuses": [{"state": {"terminated": {"message": HIDDEN}}}]}},
}


@pytest.mark.parametrize("obj", HIDING.values(), ids=HIDING)
def test_what_is_hidden(obj):
    before, redacted = json.dumps(obj), redact(obj, "salt")

    assert HIDDEN not in json.dumps(redacted)
    assert json.dumps(obj) == before
    assert redact(redacted, "salt") == redacted


KEPT = {
    "labels that look like fields": pod("web", labels={"env": "prod", "url": "x"}, nodeSelector={"args": "x"}),
    "settings": annotated({"controller.kubernetes.io/pod-deletion-cost": "5", "sidecar.example.com/inject": "true"}),
    "a reference to a Secret": running(env=[{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]),
    "the scheduler's message": pod("web") | {"status": {"conditions": [{"type": "PodScheduled", "message": "0/3"}]}},
}


@pytest.mark.parametrize("obj", KEPT.values(), ids=KEPT)
def test_what_is_kept(obj):
    assert redact(obj, "salt") == obj


@pytest.mark.parametrize(("spec", "words"), [({"formatVersion": 2}, "has format 2"), ({"gates": 7}, "damaged")])
def test_a_record_that_cannot_be_read_is_refused(spec, words):
    with pytest.raises(moorage.InputError, match=words):
        moorage.plan([Record().as_object().raw | {"spec": spec}, node("a")])
