"""Exit statuses, output forms, and what we cannot tell."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from builders import deployment, manifest, node, pod, priority_class
from click.testing import CliRunner

import moorage
from moorage.cli import moorage as command_line

PREEMPTING = [priority_class("high", 9), pod("old", "3", nodeName="a"), pod("new", "3", priorityClassName="high")]
HOOK = {
    "name": "inject.example.com",
    "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
}
HOSTILE = "<script>alert(1)</script>\x1b[2J|[x](y)"


def run(objects, *arguments, command="plan"):
    return CliRunner().invoke(
        command_line, [command, "-", *arguments], json.dumps([node("a"), *objects]), catch_exceptions=False
    )


@pytest.mark.parametrize(
    ("objects", "arguments", "status"),
    [
        ([pod("p")], [], 0),
        ([pod("p", "9")], [], 1),
        ([pod("p", priorityClassName="none")], [], 1),
        ([pod("p", "9GB")], [], 2),
        ([], ["--drain", "nowhere"], 2),
        ([], ["-f", os.devnull], 2),
        ([], ["--kubernetes-version", "1.20"], 2),
        (PREEMPTING, [], 0),
        (PREEMPTING, ["--fail-on", "preemption"], 1),
        (PREEMPTING, ["--fail-on", "preemptoin"], 2),
        ([pod("p", "9"), pod("q")], ["-l", "app=q"], 0),
        ([pod("p", "9")], ["--label", "a", "x=y"], 0),
        ([deployment("web", 2, "3")], ["--scale", "deploy/web=3"], 1),
        ([pod("p", schedulerName="volcano")], [], 3),
        (
            [
                pod("p"),
                manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "h", webhooks=[HOOK]),
            ],
            [],
            3,
        ),
        ([manifest("kafka.example.com/v1", "Kafka", "k", spec={"kafka": {"replicas": 3}})], [], 3),
        ([manifest("cert.example.com/v1", "Certificate", "c", spec={"dnsNames": ["a"]})], [], 0),
    ],
)
def test_exit_status(objects, arguments, status):
    assert run(objects, *arguments).exit_code == status


def test_json_is_to_dict_and_the_same_each_time():
    objects = [deployment("web", 3, "1"), *PREEMPTING]
    first, second = (run(objects, "-o", "json", "--details").stdout for _ in range(2))
    assert first == second
    assert json.loads(first)["pods"] == moorage.plan([node("a"), objects], details=True).to_dict()["pods"]
    assert json.loads(first)["schemaVersion"] == 1


def test_a_baseline_lets_only_new_findings_fail(tmp_path):
    baseline = tmp_path / "base.json"
    baseline.write_text(run([pod("p", "9")], "-o", "json").stdout)
    statuses = [
        run(pods, "--baseline", baseline).exit_code for pods in ([pod("p", "8")], [pod("p", "9"), pod("q", "9")])
    ]
    assert statuses == [0, 1]


def test_sarif_and_junit_name_the_file_and_line():
    def output(form):
        return (
            CliRunner()
            .invoke(command_line, ["plan", "examples/surprises/sidecar-stacks-on-init.yaml", "-o", form])
            .stdout
        )

    (result,) = json.loads(output("sarif"))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    case = ElementTree.fromstring(output("junit")).find("testsuite/testcase")
    assert (result["ruleId"], result["level"], case[0].tag) == ("pending", "error", "failure")
    assert (place["artifactLocation"]["uri"], str(place["region"]["startLine"])) == (case.get("file"), case.get("line"))


@pytest.mark.parametrize("form", ["text", "wide", "markdown", "junit", "csv"])
def test_users_text_stays_text(form):
    stored = pod(HOSTILE, "9")
    stored["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    small = pod("=" + HOSTILE)
    small["metadata"] |= {"uid": "2", "creationTimestamp": "2026-01-01T00:00:00Z"}
    text = run([stored, small], "-o", form).stdout
    assert "alert" in text
    assert "\x1b" not in text
    assert form not in ("markdown", "junit") or "<script>" not in text
    assert form != "markdown" or "[x](y)" not in text


def test_a_closed_pipe_is_no_error():
    arguments = [sys.executable, "-m", "moorage", "plan", "--nodes", "3000x4cpu,8Gi", "-o", "wide"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("name", command_line.list_commands(None))
def test_help_has_an_example(name):
    assert f"  moorage {name}" in CliRunner().invoke(command_line, [name, "--help"]).stdout.split("\n", 1)[1]


def test_the_shell_completes_commands():
    environment = {"_MOORAGE_COMPLETE": "bash_complete", "COMP_WORDS": "moorage ca", "COMP_CWORD": "1"}
    assert CliRunner().invoke(command_line, env=environment).stdout.strip() == "plain,capacity"


def test_the_report_does_not_overwrite_a_source(tmp_path):
    (tmp_path / "prod.json").write_text("{}")
    assert run([], "--html", tmp_path / "prod.json").exit_code == 2
    assert (tmp_path / "prod.json").read_text() == "{}"
    assert [run([], "--html", tmp_path / "report.html").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(("words", "said"), [("deploy web", "Deployment shop/web"), ("web", "write pod/web")])
def test_why_takes_its_target_as_kubectl_does(words, said):
    assert said in CliRunner().invoke(command_line, ["why", *words.split(), "examples/shop"]).output


def test_a_misspelt_command_gets_the_nearest():
    result = CliRunner().invoke(command_line, ["pln"])
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (
        2,
        "Error: No such command 'pln'. Did you mean 'plan'?",
    )
