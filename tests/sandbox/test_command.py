import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from builders import container, deployment, manifest, pod
from sandbox_api import CONFIG_MAPS, DEPLOYMENTS, NODES, PODS, config_map

from proof.sandbox import MOORAGE, Connection, sandbox


def run(*arguments, **environment):
    command = [MOORAGE, "sandbox", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


def names(kubeconfig, url):
    with closing(Connection(kubeconfig)) as client:
        return [item["metadata"]["name"] for item in client.call("GET", url)["items"]]


def test_a_command_gets_a_kubeconfig_that_goes_with_it():
    code = "import os, sys; path = os.environ['KUBECONFIG']; open(path).close(); print(path); sys.exit(7)"
    done = run("--", sys.executable, "-c", code)
    assert (done.returncode, done.stderr) == (7, "")
    assert not Path(done.stdout.strip()).parent.exists()


def test_the_view_shows_the_cluster_as_it_is_now(tmp_path):
    with sandbox(tmp_path / "config"), closing(Connection(tmp_path / "config")) as client:
        client.call("POST", PODS, pod("latecomer", "64"))
        page = client.send("GET", "/moorage/view")
        assert page.getheader("Content-Type").startswith("text/html")
        assert all(word in text for text in [page.read()] for word in (b"latecomer", b"kind-worker2"))


def test_state_is_saved_when_the_process_is_ended(tmp_path):
    kubeconfig, state = tmp_path / "kubeconfig", tmp_path / "state.json"
    with (
        sandbox(kubeconfig, "--nodes=2x4cpu,8Gi", f"--save={state}") as process,
        closing(Connection(kubeconfig)) as client,
    ):
        client.call("POST", CONFIG_MAPS, config_map("kept"))
        client.send("GET", f"{PODS}?watch=1")
    assert (process.returncode, kubeconfig.exists(), (tmp_path / "moorage.log").read_text()) == (0, False, "")
    with sandbox(kubeconfig, str(state)):
        assert (names(kubeconfig, NODES), names(kubeconfig, CONFIG_MAPS)) == (["node-1", "node-2"], ["kept"])


@pytest.mark.parametrize("content", ["clusters: [{name: production}]", "some notes", "{"])
@pytest.mark.parametrize("flag", ["--kubeconfig", "--save"])
def test_a_users_file_is_never_replaced(tmp_path, flag, content):
    (tmp_path / "mine").write_text(content)
    done = run(flag, tmp_path / "mine", "--", sys.executable, "-c", "")
    assert (done.returncode, (tmp_path / "mine").read_text()) == (2, content)
    assert "fix:" in done.stderr


def test_the_default_kubeconfig_is_never_created(tmp_path):
    (tmp_path / ".kube").mkdir()
    assert (
        run("--kubeconfig", tmp_path / ".kube/config", "--", sys.executable, "-c", "", HOME=str(tmp_path)).returncode
        == 2
    )


def test_a_missing_program_and_a_taken_port_are_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = [run("--", "no-such-program"), run("--port", taken.getsockname()[1])]
    assert [(one.returncode, "fix:" in one.stderr) for one in done] == [(2, True)] * 2


def test_a_source_that_admission_refuses_is_reported(tmp_path):

    (tmp_path / "pod.json").write_text(json.dumps(pod("a", priorityClassName="missing")))
    done = run(tmp_path / "pod.json", "--", sys.executable, "-c", "")
    assert "Pod default/a was not created" in done.stderr


SECRET_ENV = [container(env=[{"name": "PASSWORD", "value": "hunter2"}])]


@pytest.mark.moorage(deployment("web", 2, containers=SECRET_ENV), manifest("v1", "Secret", "login"))
def test_a_live_copy_has_the_pods_but_no_secrets_and_leaves_the_original(moorage_sandbox, tmp_path):
    original, copy = moorage_sandbox.kubeconfig, tmp_path / "copy"
    pods = names(original, PODS)
    with sandbox(copy, f"--live-kubeconfig={original}"), closing(Connection(copy)) as client:
        assert (names(copy, PODS), names(copy, "/api/v1/secrets")) == (pods, [])
        assert b"hunter2" not in client.send("GET", PODS).read()
        client.call("DELETE", f"{DEPLOYMENTS}/web")
        assert names(copy, PODS) == []
    assert names(original, PODS) == pods


@pytest.mark.parametrize("words", ["kubectl get nodes", "helm list -A"])
def test_a_command_without_the_dashes_gets_a_hint(words):
    done = run(*words.split())
    assert done.returncode == 2 and "put -- before" in done.stderr
