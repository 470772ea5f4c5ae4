"""Each command in each format, and on bad arguments, as a user's shell would run it."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import pod
from click.testing import CliRunner

from moorage.cli import moorage

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMANDS = {
    "drill -j 1": 1,
    "drill --how drain --only a1": 0,
    "capacity": 0,
    "capacity --of deploy/api=3 --of 1cpu,1Gi --zone-loss --need 9": 1,
    "capacity --scale deploy/shop/worker=6 --fail a1 --buy like:c1@0.2": 0,
    "lint": 1,
    "lint --waive blocks-surge": 0,
    "lint --waive blocks-surge --fail-on warning": 1,
    "taints --taint c1 spot:NoSchedule": 0,
    "upgrade --to 1.35": 0,
    "verify": 3,
}
PARSERS = {"json": json.loads, "sarif": json.loads, "junit": ElementTree.fromstring}


def run(command, *more):
    return CliRunner().invoke(moorage, [*command.split(), *map(str, more)], catch_exceptions=False)


@pytest.mark.parametrize("form", ["text", "wide", "markdown", "csv", *PARSERS])
@pytest.mark.parametrize(("command", "status"), COMMANDS.items())
def test_every_format(command, status, form):
    result = run(command, EXAMPLES / "review", "-o", form)

    assert result.exit_code == status, result.output
    assert len(PARSERS.get(form, str)(result.stdout))


@pytest.mark.parametrize("command", ["drill -j 1", "lint"])
def test_a_baseline_lets_known_findings_pass(command, tmp_path):
    (baseline := tmp_path / "baseline.json").write_text(run(command, EXAMPLES / "review", "-o", "json").stdout)

    assert run(command, EXAMPLES / "review", "--baseline", baseline).exit_code == 0


@pytest.mark.parametrize("command", ["drill", "drill --how drain", "capacity --buy 8cpu,32Gi@1", "lint", "taints"])
def test_every_surprise_gets_an_answer(command):
    for path in sorted((EXAMPLES / "surprises").glob("*.yaml")):
        assert (run(command, path).exit_code == 2) == (run("plan", path).exit_code == 2), path.name


@pytest.mark.parametrize(
    "command", ["capacity --buy 8cpu,32Gi", "capacity --buy 8cpu,32Gi@cheap", "lint --waive x", "upgrade --to 2"]
)
def test_bad_arguments(command):
    assert run(command, EXAMPLES / "review").exit_code == 2


def test_fail_on_knows_every_rule_of_the_manual_and_no_other():
    rules = set()
    for page in ("ci.md", "checks.md"):
        tables = re.findall(
            r"^\| (?:Rule|Finding) \|.*\n((?:\|.*\n)+)", (EXAMPLES.parent / "docs" / page).read_text(), re.M
        )
        rules.update(re.findall("`(.*?)`", " ".join(row.split("|")[1] for row in "".join(tables).splitlines())))
    asked = ",".join([*rules, "verify/reworded", "upgrade/gate-needed"])

    assert len(rules) > 30
    assert run("verify", EXAMPLES / "review", "--fail-on", asked).exit_code == 3
    assert run("verify", EXAMPLES / "review", "--fail-on", "upgrade/gate-neded").exit_code == 2


def test_a_drill_takes_the_force_that_it_advises(tmp_path):
    (source := tmp_path / "solo.json").write_text(json.dumps(pod("solo")))
    blocked, forced, idle = (
        run(f"drill --nodes 2x4cpu,8Gi {flags}", source) for flags in ("--how drain", "--how drain --force", "--force")
    )

    assert "add --force" in blocked.stdout
    assert "stuck-drain" not in forced.stdout and "solo (lost)" in forced.stdout
    assert idle.exit_code == 2


def test_a_snapshot_needs_a_kubeconfig(tmp_path):
    result = run("snapshot --kubeconfig", tmp_path / "none", "--to", tmp_path / "prod.json")

    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])


def test_a_source_is_not_taken_for_the_name_after_a_kind():
    assert "write pods/NAME" in run("why pods", EXAMPLES / "review").output
