import json
import stat

import pytest
from builders import container, deployment, manifest, node, pod
from sandbox_api import CLOCK, NODES, PODS, Api, definition, path_of

from moorage import InputError, plan
from moorage.sandbox import state

JOINING = "kind: JoinConfiguration\nnodeRegistration:\n  kubeletExtraArgs:\n    node-labels: ingress-ready=true\n"


def kind_config(**fields):
    return {"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster"} | fields


def taints(api):
    return {item["metadata"]["name"]: len(item["spec"].get("taints", ())) for item in api.get(NODES)["items"]}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([], {"kind-control-plane": 1, "kind-worker": 0, "kind-worker2": 0}),
        ([pod("a")], {"kind-control-plane": 1, "kind-worker": 0, "kind-worker2": 0}),
        ([node("own")], {"own": 0}),
        ([kind_config()], {"kind-control-plane": 0}),
        (
            [kind_config(name="lab", nodes=[{}, {}, {"role": "worker"}])],
            {"lab-control-plane": 1, "lab-control-plane2": 1, "lab-worker": 0},
        ),
    ],
)
def test_the_nodes_that_a_sandbox_starts_with(sources, expected):
    api = Api(*sources)
    assert taints(api) == expected
    assert {row[1] for row in api.rows(NODES)} == {"Ready"}


def test_kind_gives_labels_and_the_version():
    worker = {"role": "worker", "labels": {"disk": "ssd"}, "kubeadmConfigPatches": [JOINING]}
    api = Api(kind_config(nodes=[{"image": "kindest/node:v1.35.0@sha256:0"}, worker]))
    assert api.names(f"{NODES}?labelSelector=disk=ssd,ingress-ready=true") == ["kind-worker"]
    assert api.get("/version")["minor"] == "35"


@pytest.mark.parametrize("source", [kind_config(nodes=[{"role": "boss"}]), kind_config(nodes=[]), pod("Bad_Name")])
def test_a_bad_source_is_an_input_error(source):
    with pytest.raises(InputError):
        Api(source)


def test_sources_get_their_namespaces_addresses_and_definitions():
    service = manifest("v1", "Service", "web", "shop", spec={"ports": [{"port": 80}]})
    queue = manifest("example.com/v1", "Queue", "q", spec={})
    api = Api(deployment("web", 1, namespace="shop"), service, queue, definition("Queue", {"type": "object"}))
    assert api.rows("/api/v1/namespaces/shop")[0][:2] == ["shop", "Active"]
    assert api.rows("/api/v1/namespaces/shop/pods")[0][2] == "Running"
    assert api.names("/api/v1/namespaces/shop/serviceaccounts") == ["default"]
    assert api.get(path_of(service))["spec"]["clusterIP"].startswith("10.96.")
    assert api.get(path_of(queue))["metadata"]["namespace"] == "default"


def everything(api):
    found = {}
    for root in api.get("/openapi/v3")["paths"]:
        for resource in api.get(f"/{root}")["resources"]:
            for item in api.get(f"/{root}/{resource['name']}")["items"] if "watch" in resource["verbs"] else ():
                del item["metadata"]["resourceVersion"]
                found[root, item["kind"], item["metadata"]["uid"]] = item
    return found


@pytest.fixture
def saved(tmp_path):
    leak = {"moorage/usage": "memory=1Gi"}
    api = Api(deployment("web", 2), kubernetes_version="1.35", feature_gates={"DRADeviceTaints": True}, ready_after=3)
    api.create(
        pod("leaky", annotations=leak, containers=[container(limits={"memory": "1Mi"})], nodeName="kind-worker2")
    )
    api.create(manifest("v1", "Secret", "login", stringData={"password": "hunter2"}))
    api.create(definition("Queue", {"type": "object"}))
    api.create(manifest("example.com/v1", "Queue", "q", spec={}))
    api.annotate(CLOCK, advance="10s")
    api.annotate(f"{NODES}/kind-worker", **{"moorage/fail": "true"})
    api.sandbox.state_file = tmp_path / "state.json"
    api.annotate(CLOCK, advance="2m", save="now")
    return api, tmp_path / "state.json"


def test_a_saved_sandbox_goes_on_where_it_was(saved):
    api, path = saved
    twin = Api(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert [twin.get(url) for url in ("/version", CLOCK)] == [api.get(url) for url in ("/version", CLOCK)]
    assert everything(twin) == everything(api)
    for one in (api, twin):
        one.annotate(CLOCK, advance="10m")
    ours, theirs = (sorted(row[1:5] + row[6:7] for row in one.rows(PODS)) for one in (api, twin))
    assert ours == theirs
    assert {row[1] for row in ours} == {"CrashLoopBackOff", "Running", "Terminating"}


def test_a_saved_sandbox_is_a_source_for_a_plan(saved):
    pods = plan([saved[1], pod("late")]).to_dict()["pods"]
    assert [one["node"] for one in pods if one["name"] == "late"] == ["kind-worker2"]


@pytest.mark.parametrize(("change", "words"), [({"formatVersion": 2}, "has format 2"), ({"now": "then"}, "damaged")])
def test_a_state_that_we_cannot_read(saved, change, words):
    content = json.loads(saved[1].read_text())
    content["items"][0]["spec"] |= change
    saved[1].write_text(json.dumps(content))
    with pytest.raises(InputError, match=words):
        Api(saved[1])


def test_only_a_saved_sandbox_is_saved_over(saved, tmp_path):
    state.check_destination(saved[1])
    (tmp_path / "app.yaml").write_text("kind: Pod")
    for path in (tmp_path / "app.yaml", tmp_path / "missing" / "state.json"):
        with pytest.raises(InputError):
            state.check_destination(path)
