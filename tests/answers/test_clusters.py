"""snapshot, --live and verify against a real control plane, through a gateway that notes every request."""

import json
import ssl
import subprocess
import sys
import threading
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from builders import apart_from, budget, container, deployment, gpu_claimant, gpus, manifest, node, pod, quota, workload
from click.testing import CliRunner

import moorage
from moorage.answers.flags import applying
from moorage.cli import moorage as cli
from moorage.client import listing
from proof.controlplane import ControlPlane, wait_for
from proof.kubelet import Kubelets

pytestmark = pytest.mark.real
ROLE = yaml.safe_load((Path(__file__).parents[2] / "deploy" / "reader.yaml").read_text(encoding="utf-8"))
RBAC = "rbac.authorization.k8s.io/v1"
HIDDEN = "hunter2"
PENDING = {
    "huge": pod("huge", "64"),
    "picky": pod("picky", nodeSelector={"pool": "none"}),
    "lonely": pod("lonely", affinity=apart_from("logs")),
    "gated": pod("gated", schedulingGates=[{"name": "example.com/wait"}]),
    "no-claim": pod("no-claim", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "none"}}]),
}


def manifests(password=HIDDEN, debug=True):
    env = [{"name": "PASSWORD", "value": password}, {"name": "JAVA_OPTS", "value": f"-Dkey={HIDDEN} -Xmx2g"}]
    probe = {"httpGet": {"port": 80, "path": f"/?key={HIDDEN}", "httpHeaders": [{"name": "Key", "value": HIDDEN}]}}
    main = container(
        requests={"cpu": "0.1"},
        limits={"memory": "1Gi"},
        env=env + [{"name": "DEBUG", "value": "1"}] * debug,
        command=["serve", f"--key={HIDDEN}"],
        livenessProbe=probe,
        lifecycle={"preStop": {"exec": {"command": ["logout", HIDDEN]}}},
    )
    made = [
        deployment("web", 3, containers=[main]),
        workload("StatefulSet", "db", containers=[container(args=[HIDDEN])], fields={"replicas": 2}),
        workload("DaemonSet", "logs", containers=[container(args=[HIDDEN])]),
    ]
    for one in made:
        one["metadata"]["annotations"] = one["spec"]["template"]["metadata"]["annotations"] = {"note": HIDDEN}
    return [*made, *gpu_claimant("train", 3), budget("web", maxUnavailable=1), quota(pods="50")]


def kubectl(plane, *arguments, objects=()):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    command = [plane.bin / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.dir / "cache", *arguments]
    return subprocess.run(command, input=text, text=True, check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane, Kubelets(plane):
        for obj in (*(node(zone, zone=zone) for zone in "abc"), gpus("a", 2)):
            plane.create(obj)
        plane.create(manifest("v1", "Secret", "key", stringData={"key": HIDDEN}))
        plane.create(manifest("v1", "ConfigMap", "settings", data={"key": HIDDEN}))
        kinds = "deployment replicaset statefulset daemonset disruption resourcequota resourceclaim"
        plane.start_controllers(*(f"{kind}-controller" for kind in kinds.split()))
        scheduler = plane.start_scheduler()
        kubectl(plane, "apply", "-f", "-", objects=manifests())

        def statuses():
            return [one["status"] for one in plane.call("GET", "/api/v1/pods")["items"]]

        wait_for(lambda: sum(status["phase"] == "Running" for status in statuses()) == 10, "running pods")
        plane.stop(scheduler)
        for one in PENDING.values():
            plane.create(one)
        plane.start_scheduler()  # it judges every Pending pod anew, on the cluster as it now is

        def settled():
            waiting = [status.get("conditions") for status in statuses() if status["phase"] == "Pending"]
            owners = plane.call("GET", "/apis/apps/v1/deployments")["items"]
            ready = sum(owner["status"].get("readyReplicas", 0) for owner in owners)
            return len(waiting) == len(PENDING) + 1 and all(waiting) and ready == 5

        wait_for(settled, "verdicts")
        yield plane


class Gateway(ThreadingHTTPServer):
    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.plane, self.requests, self.busy = plane, [], 0


class Forwarder(BaseHTTPRequestHandler):
    def parse_request(self):
        understood = super().parse_request()
        self.server.requests.append((self.command, self.path))
        return understood

    def do_GET(self):
        gateway, status, body = self.server, 429, b"{}"
        if gateway.busy and "/pods" in self.path:
            gateway.busy -= 1
        else:
            tls = ssl.create_default_context(cafile=gateway.plane.dir / "certs" / "apiserver.crt")
            connection = HTTPSConnection("127.0.0.1", gateway.plane.port, context=tls)
            path = self.path.removeprefix(f"http://127.0.0.1:{gateway.server_port}")  # as a proxy is asked
            connection.request("GET", path, headers={"Authorization": self.headers.get("Authorization", "")})
            reply = connection.getresponse()
            status, body = reply.status, reply.read()
            connection.close()
        self.send_response(status)
        self.send_header("Retry-After", "0") if status == 429 else None
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway(plane):
    with Gateway(plane) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    assert {method for method, _ in server.requests} == {"GET"}
    assert [path for _, path in server.requests if "secrets" in path or "configmaps" in path] == []


@pytest.fixture
def account(plane, gateway, tmp_path):
    """A kubeconfig for the shipped role, less the resources that are named. An exec plugin gives its token."""

    def kubeconfig(*without):
        name = tmp_path.name.lower().replace("_", "-").strip("-")
        rules = [
            rule | {"resources": [one for one in rule["resources"] if one not in without]}
            if "resources" in rule
            else rule
            for rule in ROLE["rules"]
        ]
        plane.create(manifest(RBAC, "ClusterRole", name, rules=[rule for rule in rules if rule.get("resources") != []]))
        plane.create(manifest("v1", "ServiceAccount", name))
        kubectl(
            plane, "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount=default:{name}"
        )
        user = f"--as=system:serviceaccount:default:{name}"
        wait_for(lambda: "limitranges" in kubectl(plane, "auth", "can-i", "--list", user), "role")
        version, token = "client.authentication.k8s.io/v1", kubectl(plane, "create", "token", name).strip()
        credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
        plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({credential!r})"]}
        path = tmp_path / "kubeconfig"
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{gateway.server_port}"}}],
            "users": [{"name": "test", "user": {"exec": plugin}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(json.dumps(config))
        return path

    return kubeconfig


@pytest.fixture(scope="module")
def saved(plane, tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshot") / "prod.json"
    moorage.snapshot(path, plane.kubeconfig)
    return path


def test_the_shipped_role_is_enough_and_pages_and_429s_are_handled(account, gateway, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 4)
    gateway.busy = 2
    result = moorage.snapshot(tmp_path / "prod.json", account())

    assert (result.doubts, result.objects["Pod"], result.objects["Node"], gateway.busy) == ([], 16, 3, 0)
    assert any("continue=" in path for _, path in gateway.requests)


def test_the_kubeconfigs_proxy_is_used(account, gateway, tmp_path):
    config = json.loads((kubeconfig := account()).read_text())
    cluster = config["clusters"][0]["cluster"]
    cluster["proxy-url"] = cluster["server"]
    kubeconfig.write_text(json.dumps(config))

    assert moorage.snapshot(tmp_path / "prod.json", kubeconfig).objects["Node"] == 3
    assert all(path.startswith(cluster["server"]) for _, path in gateway.requests)


def test_the_kubeconfigs_impersonation_is_honoured(plane, tmp_path):
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "guest"
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))

    with pytest.raises(moorage.InputError, match='User "guest" cannot list'):
        moorage.plan(moorage.Live(kubeconfig))


def test_a_kind_that_is_forbidden_becomes_a_doubt(account, tmp_path):
    kubeconfig, path = account("poddisruptionbudgets"), tmp_path / "prod.json"
    results = moorage.snapshot(path, kubeconfig), moorage.verify(path), moorage.verify(moorage.Live(kubeconfig))

    for result in results:
        assert ([doubt.subject for doubt in result.doubts], result.exit_status) == (["every PodDisruptionBudget"], 3)


def test_without_nodes_there_is_no_answer_and_the_old_file_stays(account, tmp_path):
    (path := tmp_path / "prod.json").write_text("old")
    with pytest.raises(moorage.InputError, match=r"reader\.yaml"):
        moorage.snapshot(path, account("nodes"))

    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("plan --drain b --scale deploy/web=5", 0),
        ("why pod/huge", 1),
        ("capacity --of deploy/web", 0),
        ("drill", 1),
        ("lint", 1),
        ("taints", 0),
        ("upgrade", 0),
        ("verify", 0),
    ],
)
def test_every_command_only_reads_a_live_cluster(account, command, status):
    kubeconfig = account()
    before = kubeconfig.read_bytes()
    run = CliRunner().invoke(cli, [*command.split(), "--live", "--kubeconfig", str(kubeconfig), "-o", "json"])

    assert run.exit_code == status, run.output
    assert json.loads(run.stdout)["findings"] is not None
    assert (HIDDEN in run.output, kubeconfig.read_bytes()) == (False, before)


def test_a_snapshot_is_a_private_standard_list_without_secrets(plane, saved):
    assert HIDDEN in kubectl(plane, "get", "deploy,controllerrevisions", "-o", "json")
    assert HIDDEN not in saved.read_text()
    assert json.loads(saved.read_text())["kind"] == "List"
    assert saved.stat().st_mode & 0o077 == 0
    assert "was taken from the server's version" in moorage.plan(saved).notes[0]


def test_two_snapshots_share_no_digest(plane, saved, tmp_path):
    moorage.snapshot(other := tmp_path / "other.json", plane.kubeconfig)
    first, second = ({part[:12] for part in path.read_text().split("redacted:")[1:]} for path in (saved, other))

    assert first and first.isdisjoint(second)


def test_a_heap_flag_outlives_redaction(saved):
    assert "heap-above-limit" in {finding.rule for finding in moorage.lint(saved).findings}


@pytest.mark.parametrize("live", [False, True], ids=["snapshot", "live"])
@pytest.mark.parametrize(
    ("change", "rolled"), [({}, 0), ({"password": "other"}, 3), ({"debug": False}, 3)], ids=["same", "value", "dropped"]
)
def test_only_a_changed_template_rolls(plane, saved, live, change, rolled):
    plan = moorage.plan(moorage.Live(plane.kubeconfig) if live else saved, changes=[applying(manifests(**change))])
    made = [
        moment.workload for moment in plan.timeline if moment.what == "created" and moment.subject.startswith("Pod")
    ]

    assert (made, plan.exit_status) == (["Deployment default/web"] * rolled, 0)
    assert [one.workload for one in plan.pods if one.outcome == "scheduled"] == made


def test_verify_agrees_with_the_real_scheduler(saved):
    result = moorage.verify(saved)

    assert [one.ours for one in result.pods] == [one.recorded for one in result.pods]
    assert (len(result.pods), result.exit_status) == (len(PENDING) + 1, 0)


def test_verify_sees_a_disagreement(saved):
    result = moorage.verify(saved, nodes="1x128cpu,64Gi")
    verdicts = {one.name: one.verdict for one in result.pods}

    assert (verdicts["huge"], verdicts["picky"], verdicts["gated"]) == ("different", "reworded", "same")
    assert result.exit_status == 1
