"""The same requests to kube-apiserver and to the sandbox. They must answer alike."""

import json
import random
from contextlib import closing

import pytest
from builders import container, deployment
from sandbox_api import DEPLOYMENTS, MEDIA, OBJECTS, SEQUENCES, TABLE, Api, collection, outcome, path_of

from moorage.model.defaults import default_object
from moorage.model.versions import Features
from moorage.sandbox.protobuf import decode
from proof.controlplane import GATES, MINOR, ControlPlane
from proof.sandbox import Connection

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def real():
    with ControlPlane() as plane, closing(Connection(plane.kubeconfig)) as connection:
        yield connection


@pytest.fixture
def api():
    return Api(kubernetes_version=MINOR, feature_gates=GATES, scheduler=False)


def owners(obj):
    entries = obj["metadata"].get("managedFields", ())
    return {(e["manager"], e["operation"]): e["fieldsV1"] for e in entries if "subresource" not in e}


@pytest.mark.parametrize("obj", OBJECTS[:-1], ids=lambda obj: obj["kind"])
def test_protobuf_columns_and_managed_fields(real, api, obj):
    obj = obj | {"metadata": {"name": obj["metadata"]["name"]}}
    theirs, ours = (side.call("POST", f"{collection(obj)}?fieldManager=me", obj) for side in (real, api))
    try:
        if obj["kind"] == "DaemonSet":  # we leave out its deprecated annotation
            del theirs["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"]
        assert owners(ours) == owners(theirs)
        columns = [real.call("GET", path_of(obj), Accept=TABLE), api.get(path_of(obj), TABLE)]
        first, second = ([(c["name"], c["priority"]) for c in table["columnDefinitions"]] for table in columns)
        assert first == second
        decoded = decode(real.send("GET", path_of(obj), Accept=MEDIA["protobuf"]).read())
        first, second = (
            default_object(one, Features(MINOR)) | {"status": 0, "metadata": one["metadata"]["uid"]}
            for one in (decoded, theirs)
        )
        assert first == second
    finally:
        real.call("DELETE", path_of(obj))


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=list(SEQUENCES))
def test_the_sequences_end_as_written(real, sequence):
    for method, url, body, expected in sequence:
        reply = real.send(method, url, body, **({"Content_Type": MEDIA["merge"]} if method == "PATCH" else {}))
        assert outcome(reply.status, json.load(reply), expected) == expected, (method, url)


def some(rng, choices):
    return rng.sample(choices, rng.randint(0, len(choices)))


def wish(rng, name):
    def one(name):
        parts = {
            "env": [{"name": key, "value": rng.choice("12")} for key in some(rng, "ABC")],
            "ports": [{"containerPort": port} for port in some(rng, [80, 443])],
            "args": some(rng, ["-a", "-b"]),
            "resources": {"requests": {"cpu": rng.choice("12")}},
        }
        return container(name) | {key: parts[key] for key in some(rng, list(parts)) if parts[key]}

    spec = {"containers": [one(name) for name in some(rng, "xyz") or "x"]}
    spec |= {"nodeSelector": {rng.choice("ab"): "1"}} if rng.random() < 0.4 else {}
    obj = deployment(name, rng.randrange(2), **spec)
    obj["metadata"] |= {"labels": {rng.choice("kl"): rng.choice("12")}} if rng.random() < 0.5 else {}
    return obj


@pytest.mark.parametrize("seed", range(20))
def test_patches_and_applies_by_several_managers(real, api, seed):
    rng, name = random.Random(seed), f"web-{seed}"
    for turn in range(12):
        media, body = rng.choice(["apply", "apply", "strategic", "merge"]) if turn else "apply", wish(rng, name)
        if media == "strategic" and rng.random() < 0.4:
            body["spec"]["template"]["spec"]["containers"].append({"name": rng.choice("xyz"), "$patch": "delete"})
        url = f"{DEPLOYMENTS}/{name}?fieldManager={rng.choice('pq')}" + "&force=true" * (
            media == "apply" and rng.random() < 0.6
        )
        reply, answer = real.send("PATCH", url, body, Content_Type=MEDIA[media]), api.send("PATCH", url, body, media)
        theirs, ours = json.load(reply), json.loads(answer.body)
        assert answer.code == reply.status, (turn, theirs, ours)
        if answer.code < 300:
            assert ours["spec"] == theirs["spec"], turn
            assert ours["metadata"].get("labels") == theirs["metadata"].get("labels"), turn
            assert owners(ours) == owners(theirs), turn
        elif answer.code == 409:
            assert sorted(ours["message"].split()) == sorted(theirs["message"].split()), turn
