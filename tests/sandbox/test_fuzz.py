"""Whatever a client sends, it gets a Status, and the cluster carries on. The fixture in conftest fails on any crash."""

import copy
import json
import random

import pytest
from sandbox_api import CLOCK, OBJECTS, TABLE, Api, collection, path_of

from moorage.model.schema import type_of

ODD = [
    None,
    "",
    "a",
    "-1",
    "1Gi",
    "50%",
    "\x1b[2J\r\n",
    0,
    1,
    -1,
    3,
    2**31,
    2**70,
    1.5,
    True,
    [],
    [None],
    ["a"],
    [{}],
    {},
]
ODD += [
    {"a": None},
    {"$patch": "delete"},
    {"$patch": "replace"},
    [{"$patch": "x"}],
    {"$retainKeys": 1},
    "2030-01-01T00:00:00Z",
]


def places(value, path=()):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key != "managedFields":
            yield value, key, (*path, key)
            yield from places(part, (*path, key))


def mutated(rng, obj):
    obj = json.loads(json.dumps(obj))
    for _ in range(rng.choice([1, 1, 2])):
        holder, key, _ = rng.choice(list(places(obj)) or [({"a": 1}, "a", ())])
        if rng.random() < 0.25:
            del holder[key]
        else:
            alike = [value for value in ODD if type(value) is type(holder[key])]
            holder[key] = copy.deepcopy(rng.choice(rng.choice([ODD, alike or ODD])))
    return obj


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def entry(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def encoded(value, field):
    """Enough of protobuf for OBJECTS. A value of the wrong type gets the wrong wire type."""
    if isinstance(value, dict) and field.message:
        return message(value, field.message)
    if field.type == "quantity":
        return entry(1, str(value).encode())
    if field.type == "int-or-string":
        return entry(2, value) if isinstance(value, int) else entry(1, 1) + entry(3, str(value).encode())
    return value if isinstance(value, int) else str(value).encode()


def message(value, known):
    data = b""
    for name, part in value.items():
        if not (field := known.fields.get(name)) or not field.numbers:
            continue
        if field.layers and isinstance(part, dict):
            items = [entry(1, key.encode()) + entry(2, encoded(item, field)) for key, item in part.items()]
        else:
            items = [encoded(item, field) for item in (part if isinstance(part, list) else [part])]
        for item in items:
            for number in reversed(field.numbers):
                item = entry(number, item)
            data += item
    return data


def protobuf(obj, like):
    names = entry(1, like["apiVersion"].encode()) + entry(2, like["kind"].encode())
    return b"k8s\0" + entry(1, names) + entry(2, message(obj, type_of(like["apiVersion"], like["kind"])))


def answered(api, *request, **keywords):
    reply = api.send(*request, **keywords)
    assert json.loads(reply.body).get("reason") != "InternalError", request
    return reply


def carries_on(api):
    api.annotate(CLOCK, advance="10m")
    for obj in OBJECTS:
        for accept in ("", TABLE):
            assert answered(api, "GET", collection(obj), accept=accept).code in (200, 404)
    for url in ("/apis", "/openapi/v3/apis/example.com/v1", "/api/v1/events", "/apis/metrics.k8s.io/v1beta1/pods"):
        answered(api, "GET", url)


@pytest.mark.parametrize("obj", OBJECTS[:-2], ids=lambda obj: obj["kind"])
def test_protobuf_stores_what_json_does(api, obj):
    url = f"{collection(obj)}?dryRun=All"
    stored = [api.call("POST", url, obj), api.call("POST", url, protobuf(obj, obj), "protobuf")]
    first, second = (
        json.dumps(one | {"metadata": 0}, sort_keys=True).replace(one["metadata"]["uid"], "") for one in stored
    )
    assert first == second


@pytest.mark.parametrize("seed", range(8))
def test_odd_bodies(seed):
    rng, api = random.Random(seed), Api()
    codes = set()
    for obj in rng.choices(OBJECTS, k=250):
        body, media = mutated(rng, obj), ""
        if obj["kind"] != "Queue" and rng.random() < 0.5:
            body, media = bytearray(protobuf(body, obj)), "protobuf"
            for _ in range(rng.choice([0, 0, 1, 4])):
                body[rng.randrange(len(body))] = rng.randrange(256)
            body = bytes(body[: rng.choice([None, None, None, rng.randrange(len(body))])])
        answered(api, "DELETE", path_of(obj))
        codes.add(answered(api, "POST", collection(obj), body, media).code)
    assert {201, 400, 422} <= codes
    carries_on(api)


@pytest.mark.parametrize("seed", range(8))
def test_odd_patches(seed):
    rng, api = random.Random(seed), Api(*OBJECTS)
    codes = set()
    for obj in rng.choices(OBJECTS, k=250):
        url = path_of(obj) + rng.choice(["", "", "", "/status", "/status", "/scale", "/resize"])
        live = json.loads(answered(api, "GET", url).body)
        live["metadata"].pop("managedFields", None)
        media = rng.choice(["merge", "strategic", "json", "apply", ""])
        body = mutated(rng, live)
        if media == "json":
            source, target = ("/" + "/".join(map(str, rng.choice(list(places(live)))[2])) for _ in range(2))
            operation = rng.choice(["add", "remove", "replace", "move", "copy", "test"])
            body = [{"op": operation, "path": target, "from": source, "value": rng.choice(ODD)}]
            body = mutated(rng, body) if rng.random() < 0.2 else body
        codes.add(
            answered(
                api, "PATCH" if media else "PUT", f"{url}?fieldManager=m{rng.randrange(3)}&force=1", body, media
            ).code
        )
    assert {200, 400, 422} <= codes
    carries_on(api)
