import json

import pytest
from builders import budget, deployment, manifest, pod
from sandbox_api import (
    CLAIM,
    CLOCK,
    CONFIG_MAPS,
    DEPLOYMENTS,
    NODES,
    PODS,
    SEQUENCES,
    TABLE,
    Api,
    collection,
    config_map,
    definition,
    outcome,
    path_of,
)

WEB = f"{DEPLOYMENTS}/web"
REFUSALS = [
    ("GET", "/nothing", b"", "", 404, "could not find the requested resource"),
    ("GET", "/api/v1/pods/solo", b"", "", 404, "could not find"),
    ("GET", "/api/v1/namespaces/default/nodes", b"", "", 404, "could not find"),
    ("GET", f"{PODS}/solo/scale", b"", "", 404, "could not find"),
    ("GET", f"{PODS}/lost", b"", "", 404, 'pods "lost" not found'),
    ("GET", f"{PODS}?limit=many", b"", "", 400, "not an integer"),
    ("GET", f"{PODS}?continue=abc", b"", "", 400, "continue key is not valid"),
    ("GET", f"{PODS}?continue=abc-1", b"", "", 410, "too old"),
    ("GET", f"{PODS}?resourceVersion=99999", b"", "", 504, "Too large resource version"),
    ("GET", f"{PODS}?resourceVersion=1&resourceVersionMatch=Exact", b"", "", 410, "too old"),
    ("GET", f"{PODS}?labelSelector=a in", b"", "", 400, ""),
    ("GET", f"{PODS}/solo/log?previous=true", b"", "", 400, 'previous terminated container "main" in pod "solo"'),
    ("GET", f"{PODS}/solo/log?container=x", b"", "", 400, "container x is not valid for pod solo"),
    ("POST", f"{PODS}/solo/exec", b"", "", 400, "does not support pods/exec: no container runs"),
    ("GET", f"{NODES}/kind-worker/proxy/stats/summary", b"", "", 400, "does not support nodes/proxy"),
    ("POST", "/version", b"", "", 405, "does not allow this method"),
    ("POST", "/api/v1/pods", pod("a"), "", 405, "does not allow this method"),
    ("DELETE", "/api/v1/namespaces", b"", "", 405, "does not allow this method"),
    ("POST", PODS, b"{", "", 400, "cannot be read"),
    ("POST", PODS, b"[]", "", 400, "not an object"),
    ("POST", PODS, b"[" * 100_000, "", 400, "nested too deeply"),
    ("POST", PODS, b"a: &a [*a]", "application/yaml", 400, "cannot be read"),
    ("POST", PODS, pod("a"), "text/plain", 415, "accepted media types"),
    ("POST", PODS, config_map("a"), "", 400, "does not match the expected kind (Pod)"),
    ("POST", PODS, pod("a", namespace="kube-system"), "", 400, "does not match the namespace sent on the request"),
    ("POST", PODS, pod("solo"), "", 409, 'pods "solo" already exists'),
    ("POST", f"{PODS}?dryRun=yes", pod("a"), "", 422, 'Unsupported value: "yes"'),
    ("PUT", f"{PODS}/solo", pod("other"), "", 400, "does not match the name on the URL"),
    ("PATCH", WEB, {}, "application/json", 415, "merge-patch+json"),
    ("PATCH", WEB, {"metadata": {"uid": "other"}}, "merge", 409, "Precondition failed"),
    ("PATCH", WEB, [{"op": "remove", "path": "/nothing"}], "json", 422, "rejected our request"),
    ("PATCH", WEB, deployment("web", 1), "apply", 422, "is required for apply patch"),
    ("PATCH", f"{WEB}/scale", {"spec": {"replicas": -1}}, "merge", 422, "must be greater than or equal to 0"),
    ("PATCH", f"{WEB}/scale", {"spec": {"replicas": 2**31 - 1}}, "merge", 403, "at most 200,000 pods"),
    ("DELETE", WEB, {"propagationPolicy": "Sideways"}, "", 422, 'Unsupported value: "Sideways"'),
    ("DELETE", WEB, {"propagationPolicy": "Orphan", "orphanDependents": True}, "", 422, "cannot be both set"),
    ("PATCH", f"{WEB}?force=true", {}, "merge", 422, "may not be specified for non-apply patch"),
    ("DELETE", WEB, {"preconditions": {"resourceVersion": "1"}}, "", 409, "might have been modified"),
    ("PATCH", CLOCK, {"metadata": {"annotations": {"advance": "soon"}}}, "merge", 400, "advance=5m"),
    ("PATCH", CLOCK, {"metadata": {"annotations": {"speed": "nan"}}}, "merge", 400, "speed is from 0"),
    ("PATCH", CLOCK, {"metadata": {"annotations": {"save": "/tmp/x"}}}, "merge", 400, "start it with --save"),
]


@pytest.mark.parametrize(("method", "url", "body", "media", "code", "words"), REFUSALS, ids=range(len(REFUSALS)))
def test_a_refusal_is_a_status_and_changes_nothing(method, url, body, media, code, words):
    api = Api(pod("solo"), deployment("web", 1))
    before = api.get(NODES)["metadata"]
    reply = api.send(method, url, body, media)
    status = json.loads(reply.body)
    assert (reply.code, status["code"], status["kind"]) == (code, code, "Status")
    assert words in status["message"]
    assert api.get(NODES)["metadata"] == before


@pytest.mark.parametrize("version", ["1.34", "1.35", "1.36"])
def test_all_that_discovery_names_can_be_listed_and_explained(version):
    api = Api(deployment("web", 1), kubernetes_version=version)
    assert api.get("/version")["minor"] == version[2:]
    for root in api.get("/openapi/v3")["paths"]:
        assert api.get(f"/openapi/v3/{root}")["openapi"] == "3.0.0"
        for resource in api.get(f"/{root}")["resources"]:
            if "list" in resource["verbs"]:
                url = f"/{root}/{resource['name']}"
                assert len(api.rows(url)) == len(api.names(url))


def test_a_field_of_a_later_version_is_unknown():
    wish = pod("a", schedulingGroup={"podGroupName": "g"})
    reply = Api(kubernetes_version="1.34").send("POST", PODS, wish)
    assert reply.warnings == ('unknown field "spec.schedulingGroup"',)


def test_a_dry_run_changes_nothing():
    api = Api(pod("solo"), pod("loose", schedulerName="none"), deployment("web", 1))
    before = api.get(NODES)["metadata"]
    binding = manifest("v1", "Binding", "loose", target={"name": "kind-worker"})
    for method, url, body, media in [
        ("POST", PODS, pod("new"), ""),
        ("PATCH", f"{WEB}/scale", {"spec": {"replicas": 3}}, "merge"),
        ("PATCH", f"{PODS}/solo/status", {"status": {"phase": "Failed"}}, "merge"),
        ("POST", f"{PODS}/solo/eviction", manifest("policy/v1", "Eviction", "solo"), ""),
        ("POST", f"{PODS}/loose/binding", binding, ""),
        ("DELETE", PODS, b"", ""),
    ]:
        api.call(method, f"{url}?dryRun=All", body, media)
    assert api.get(NODES)["metadata"] == before


@pytest.mark.parametrize(
    "obj", [pod("a", "1"), deployment("a", 1), config_map("a", b="c"), budget("a", minAvailable=1)]
)
def test_writing_back_what_was_read_is_no_change(api, obj):
    api.create(obj)
    read = api.get(path_of(obj))
    assert api.call("PUT", path_of(obj), read) == read
    if "status" in read:
        again = api.call("PUT", f"{path_of(obj)}/status", read)
        assert api.call("PUT", f"{path_of(obj)}/status", again) == again


def test_the_server_owns_identity_and_status(api):
    wish = pod("a", schedulerName="none") | {"status": {"phase": "Running"}}
    wish["metadata"] |= {"uid": "mine", "creationTimestamp": "2001-01-01T00:00:00Z", "generation": 7}
    made = api.create(wish)
    assert made["metadata"]["uid"] != "mine"
    assert (made["metadata"]["generation"], made["status"]["phase"]) == (1, "Pending")
    assert api.call("PATCH", f"{PODS}/a", {"status": {"phase": "Failed"}}, "merge")["status"] == made["status"]
    assert api.call("PATCH", f"{PODS}/a/status", {"spec": {"nodeName": "x"}}, "merge")["spec"] == made["spec"]


def test_metadata_alone_is_served_to_clients_that_ask(api):
    api.create(config_map("a", secret="value"))
    listed = api.get(CONFIG_MAPS, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
    assert listed["kind"] == "PartialObjectMetadataList"
    assert [set(item) for item in listed["items"]] == [{"apiVersion", "kind", "metadata"}]


def test_a_table_follows_the_clock_and_the_object():
    api = Api(pod("a"))
    assert api.rows(PODS)[0][:5] == ["a", "1/1", "Running", "0", "0s"]
    api.seconds += 200
    assert api.rows(PODS)[0][4] == "3m20s"
    changed = api.call("PATCH", f"{PODS}/a/status", {"status": {"phase": "Failed", "reason": "Evicted"}}, "merge")
    (row,) = api.get(PODS, TABLE)["rows"]
    assert (row["cells"][2], row["object"]["metadata"]) == ("Evicted", changed["metadata"])


def test_each_page_can_be_asked_for_again(api):
    token, pages = api.get(f"{NODES}?limit=1")["metadata"]["continue"], {}
    while token:
        pages[token] = api.get(f"{NODES}?limit=1&continue={token}")
        token = pages[token]["metadata"].get("continue")
    api.call("DELETE", NODES)
    assert len(pages) == 2
    assert {token: api.get(f"{NODES}?limit=1&continue={token}") for token in pages} == pages


def test_unread_lists_are_forgotten(api):
    tokens = [api.get(f"{NODES}?limit=1")["metadata"]["continue"] for _ in range(100)]
    assert [api.send("GET", f"{NODES}?continue={tokens[place]}").code for place in (0, -1)] == [410, 200]


def test_custom_resources_go_with_their_definition(api):
    crd = definition("Queue", {"type": "object"})
    api.create(crd)
    queue = manifest("example.com/v1", "Queue", "q", spec={})
    queue["metadata"]["finalizers"] = ["example.com/hold"]
    api.create(queue)
    api.call("DELETE", path_of(crd))
    assert api.send("GET", path_of(queue)).code == 404
    api.create(crd)
    assert api.send("GET", path_of(queue)).code == 404


def test_a_rule_that_we_cannot_evaluate_is_a_warning(api):
    api.create(definition("Queue", {"type": "object", "x-kubernetes-validations": [{"rule": "unheardOf(self)"}]}))
    queue = manifest("example.com/v1", "Queue", "q", spec={})
    reply = api.send("POST", collection(queue), queue)
    assert reply.code == 201
    assert reply.warnings[0].startswith("moorage cannot tell: spec: unheardOf(self)")


def test_a_claim_in_kinds_class_is_provisioned_and_stays_while_it_is_used(api):
    claim = manifest("v1", "PersistentVolumeClaim", "data", spec=CLAIM)
    api.create(claim)
    api.create(pod("db", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    assert api.rows(path_of(claim))[0][1] == "Bound"
    api.call("DELETE", path_of(claim))
    assert api.rows(path_of(claim))[0][1] == "Terminating"
    api.call("DELETE", f"{PODS}/db")
    assert api.names(collection(claim)) == api.names("/api/v1/persistentvolumes") == []


def test_a_stuck_namespace_can_be_finalized(api):
    url = path_of(api.create(manifest("v1", "Namespace", "stuck", spec={"finalizers": ["example.com/hold"]})))
    api.call("DELETE", url)
    assert api.get(url)["spec"] == {"finalizers": ["example.com/hold"]}
    api.call("PUT", f"{url}/finalize", api.get(url) | {"spec": {}})
    assert api.send("GET", url).code == 404


def test_a_signing_request_is_approved(api):
    spec = {"request": "YQ==", "signerName": "example.com/a"}
    request = api.create(manifest("certificates.k8s.io/v1", "CertificateSigningRequest", "bob", spec=spec))
    approved = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    api.call("PUT", f"{path_of(request)}/approval", request | approved)
    assert api.rows(path_of(request))[0][-1] == "Approved"


def test_a_webhook_is_not_called_and_the_client_is_told(api):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    hook = {"name": "a.example.com", "rules": [rule], "clientConfig": {"service": {"name": "a", "namespace": "b"}}}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    api.create(manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "inject", webhooks=[hook]))
    reply = api.send("POST", PODS, pod("a"))
    assert reply.code == 201
    assert reply.warnings[0].startswith("moorage cannot tell")


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=list(SEQUENCES))
def test_sequences_of_writes(sequence):
    api = Api(scheduler=False)
    for method, url, body, expected in sequence:
        reply = api.send(method, url, body or b"", "merge" if method == "PATCH" else "")
        assert outcome(reply.code, json.loads(reply.body), expected) == expected, (method, url)
