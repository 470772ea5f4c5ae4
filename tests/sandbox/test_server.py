"""The guards of a sandbox that has a port, and the pytest fixture that starts one."""

import json
import re
import socket
import ssl
import stat
import subprocess
import sys
import tracemalloc
from contextlib import closing
from http.client import IncompleteRead

import pytest
from builders import deployment, node, pod
from sandbox_api import CLOCK, CONFIG_MAPS, MEDIA, NODES, PODS, Api, config_map

import moorage
from moorage.sandbox import history
from moorage.sandbox.server import Server
from moorage.sandbox.wire import LARGEST_BODY
from proof.controlplane import wait_for
from proof.sandbox import Connection


@pytest.fixture
def connect(moorage_sandbox):
    opened = []
    yield lambda: opened.append(Connection(moorage_sandbox.kubeconfig)) or opened[-1]
    for connection in opened:
        connection.close()


@pytest.mark.parametrize(
    "path", ["/version", "/healthz", NODES, "/moorage/view", "/moorage/view?key=", "/moorage/view?key=%FF"]
)
@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é"])
def test_nothing_is_served_without_the_token(connect, path, header):
    assert connect().send("GET", path, Authorization=header).status == 401


def test_it_speaks_tls_on_loopback_and_keeps_its_kubeconfig_private(moorage_sandbox):
    port = int(re.fullmatch(r"https://127\.0\.0\.1:(\d+)", moorage_sandbox.url)[1])
    assert stat.S_IMODE(moorage_sandbox.kubeconfig.stat().st_mode) == 0o600
    with socket.create_connection(("127.0.0.1", port)) as plain, pytest.raises(ssl.SSLCertVerificationError):
        ssl.create_default_context().wrap_socket(plain, server_hostname="127.0.0.1")


def test_a_strict_client_accepts_the_certificate(connect):
    client = connect()
    client.http._context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on
    assert client.send("GET", "/readyz").read() == b"ok"


def test_the_key_of_the_view_opens_nothing_else(tmp_path):
    sandbox = Api().sandbox
    sandbox.page = lambda engine: f"{len(engine.store.nodes())} nodes"
    with Server(sandbox) as server:
        server.access.write_kubeconfig(tmp_path / "config", server.url)
        key = server.access.view_key
        with closing(Connection(tmp_path / "config")) as client:
            assert client.send("GET", server.view_url.removeprefix(server.url), Authorization="").read() == b"3 nodes"
            assert client.send("GET", f"{NODES}?key={key}", Authorization=f"Bearer {key}").status == 401


def test_impersonation_is_refused_rather_than_ignored(connect):
    assert b"does not support --as" in connect().send("GET", NODES, Impersonate_User="guest").read()


def test_a_body_has_a_limit_and_so_has_an_object(connect):
    half, client = "x" * (LARGEST_BODY // 2), connect()
    assert connect().send("POST", CONFIG_MAPS, config_map("a", a=half, b=half)).status == 413
    client.call("POST", CONFIG_MAPS, config_map("a", a=half))
    assert client.send("PATCH", f"{CONFIG_MAPS}/a", {"data": {"b": half}}, Content_Type=MEDIA["merge"]).status == 413


def test_a_users_text_stays_inside_its_header(connect):
    reply = connect().send("POST", CONFIG_MAPS, config_map("a") | {'x"\r\nSet-Cookie: \x1b': 1})
    assert (reply.status, reply.getheader("Set-Cookie")) == (201, None)
    assert reply.getheader("Warning") == r'299 - "unknown field \"x\"  Set-Cookie:  \""'


@pytest.mark.parametrize("piece", [1, 2, 3])
def test_a_list_that_is_sent_in_pieces_is_whole(connect, monkeypatch, piece):
    client = connect()
    whole = client.call("GET", NODES)
    monkeypatch.setattr("moorage.sandbox.showing._PIECE", piece)
    assert client.call("GET", NODES) == whole
    assert len(whole["items"]) == 3


def test_a_watch_ends_at_its_timeout(connect):
    assert connect().send("GET", f"{PODS}?watch=1&timeoutSeconds=1").read() == b""


def test_a_watcher_that_never_reads_costs_little_and_holds_nobody_up(connect, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 5)
    monkeypatch.setattr(history, "MOST", 20)
    monkeypatch.setattr("moorage.sandbox.server.PATIENCE", 3600)
    stalled, client = connect().send("GET", f"{CONFIG_MAPS}?watch=1"), connect()
    client.call("POST", CONFIG_MAPS, config_map("a"))
    tracemalloc.start()
    try:
        for turn in range(600):  # 60 MB in all
            client.call("PUT", f"{CONFIG_MAPS}/a", config_map("a", text=f"{turn:100000}"))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 20_000_000
    assert json.loads(stalled.read().splitlines()[-1])["object"]["code"] == 410


def test_a_stalled_watcher_is_cut_off(connect, monkeypatch):
    monkeypatch.setattr("moorage.sandbox.server.PATIENCE", 0)
    stalled, client = connect().send("GET", f"{CONFIG_MAPS}?watch=1"), connect()
    for turn in range(30):
        client.call("POST", CONFIG_MAPS, config_map(f"c{turn}", text="x" * 1_000_000))
    with pytest.raises((IncompleteRead, OSError)):
        stalled.read()


@pytest.mark.moorage(pod("a"), ready_after=3600, speed=0)
def test_timers_fire_without_a_request(connect):
    events = connect().send("GET", f"{PODS}?watch=1&fieldSelector=status.phase%3DRunning")
    connect().call("PATCH", CLOCK, {"metadata": {"annotations": {"speed": "10000"}}}, Content_Type=MEDIA["merge"])
    assert json.loads(events.readline())["type"] == "ADDED"


@pytest.mark.moorage(node("a"), node("b"), deployment("web", 2), kubernetes_version="1.35")
def test_the_kubeconfig_and_the_cluster_are_one_cluster(moorage_sandbox, connect):
    client, cluster = connect(), moorage_sandbox.cluster
    events = connect().send("GET", f"{NODES}?watch=1&fieldSelector=spec.unschedulable%3Dtrue")
    client.call("POST", PODS, pod("huge", "64"))
    assert cluster.placements()["default/huge"] is None
    assert set(cluster.drain("a").placements().values()) == {"b", None}
    assert json.loads(events.readline())["object"]["metadata"]["name"] == "a"
    wait_for(lambda: not client.call("GET", f"{PODS}?fieldSelector=spec.nodeName%3Da")["items"], "empty node")


@pytest.mark.moorage(pod("huge", "64"), pod("picky", nodeSelector={"disk": "ssd"}))
def test_a_question_leaves_every_version_as_it_was(moorage_sandbox, connect):
    client = connect()
    before = [client.call("GET", url) for url in (NODES, PODS)]
    assert "Insufficient cpu" in str(moorage_sandbox.cluster.why().to_dict())
    assert len(moorage.plan(moorage_sandbox.cluster).to_dict()["pods"]) == 2
    assert [client.call("GET", url) for url in (NODES, PODS)] == before


def test_the_plugin_loads_nothing_heavy():
    code = "import sys, moorage.pytest_plugin; print([m for m in sys.modules if m.startswith(('moorage', 'numpy'))])"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded == "['moorage', 'moorage.pytest_plugin']\n"
