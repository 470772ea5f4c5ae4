"""Python plugins and HTTP extenders, live."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from builders import container, manifest, node
from live_cluster import enabling, ours

from proof.controlplane import wait_for

pytestmark = pytest.mark.real
FPGA = "example.com/fpga"


def test_every_hook_runs_and_a_fault_costs_one_attempt(cluster, tmp_path):
    package = cluster.plane.dir / "moody-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: moody\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[moorage.plugins]\nMoody = live_plugins:Moody\n")
    cluster.add(node("only", "8"), *map(ours, ["raises", "hangs", "unready", "waits", "plain"]))
    cluster.leader("--no-leader-elect", profiles=[enabling("Moody", folder=str(tmp_path))])

    assert cluster.home_of("plain") == (tmp_path / "plain").read_text() == "only"
    for name, message in {
        "raises": "running Filter plugin \"Moody\": KeyError: 'rack'",
        "hangs": 'running Filter plugin "Moody": TimeoutError: it did not return within 3s',
        "unready": 'running PreBind plugin "Moody": OSError: no network',
        "waits": "0/1 nodes are available: 1 rejected due to timeout after waiting 2s at plugin Moody.",
    }.items():
        assert cluster.events(name, "FailedScheduling")[0]["message"] == message
    assert {path.stem for path in tmp_path.glob("*.unreserved")} == {"unready", "waits"}
    cluster.add(ours("friend"))
    assert cluster.home_of("waits") == cluster.home_of("hangs") == "only"
    assert not {"raises", "unready"} & cluster.homes().keys()


def test_a_plugin_that_is_missing_stops_it_before_it_leads(cluster):
    process = cluster.start(profiles=[enabling("Absent")])
    assert process.popen.wait(60) == 2
    assert "plugin Absent" in process.text and not process.said("took the lease")


@pytest.fixture
def extender(cluster):
    """It refuses node-0, prefers node-2, and binds by itself. For the pod `broken` it fails."""
    calls = []

    def answer(verb, given):
        if verb == "bind":
            binding = manifest("v1", "Binding", given["PodName"], target={"name": given["Node"]})
            cluster.plane.call("POST", f"/api/v1/namespaces/default/pods/{given['PodName']}/binding", binding)
            return {"Error": "the reply was garbled" if given["PodName"] == "garbled" else ""}
        names = given["NodeNames"] or [item["metadata"]["name"] for item in given["Nodes"]["items"]]
        if verb == "prioritize":
            return [{"Host": name, "Score": 10 * (name == "node-2")} for name in names]
        if given["Pod"]["metadata"]["name"] == "broken":
            return {"error": "out of order"}
        passing = [name for name in names if name != "node-0"]
        nodes = {"items": [{"metadata": {"name": name}} for name in passing]}
        return {"FailedNodes": {"node-0": "no FPGA"}} | (
            {"nodenames": passing} if given["NodeNames"] else {"Nodes": nodes}
        )

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append((self.path[1:], given.get("PodName") or given["Pod"]["metadata"]["name"]))
            body = json.dumps(answer(self.path[1:], given)).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        verbs = {"filterVerb": "filter", "prioritizeVerb": "prioritize", "bindVerb": "bind", "weight": 5}
        managed = {"managedResources": [{"name": FPGA, "ignoredByScheduler": True}]}
        yield {"urlPrefix": f"http://127.0.0.1:{server.server_port}"} | verbs | managed, calls
        server.shutdown()


@pytest.mark.parametrize("lenient", [False, True])
def test_an_extender_filters_scores_and_binds_the_pods_that_it_manages(cluster, extender, lenient):
    def with_fpga(name, **spec):
        return ours(name, containers=[container(limits={FPGA: "1"})], **spec)

    entry, calls = extender
    cluster.add_nodes(3, 4)
    cluster.add(ours("plain"), *map(with_fpga, ["job", "garbled", "broken"]))
    cluster.add(with_fpga("pinned", nodeSelector={"kubernetes.io/hostname": "node-0"}))
    process = cluster.leader(extenders=[entry | {"nodeCacheCapable": lenient, "ignorable": lenient}])

    assert cluster.home_of("job") == cluster.home_of("garbled") == "node-2"
    assert [verb for verb, name in calls if name == "job"] == ["filter", "prioritize", "bind"]
    assert cluster.home_of("plain") and "plain" not in [name for _, name in calls]
    assert "1 no FPGA" in cluster.condition("pinned")["message"]
    assert cluster.events("garbled", "Scheduled")
    if lenient:
        assert cluster.home_of("broken")
    else:
        wait_for(lambda: cluster.condition("broken")["message"] == "out of order", "the extender's error")
    assert process.stop() == 0
