import json

import pytest
from click.testing import CliRunner
from live_cluster import configuration

from moorage.cli import moorage
from moorage.live.settings import read_settings

URL = {"urlPrefix": "http://127.0.0.1:1"}


@pytest.fixture
def written(tmp_path):
    def write(**fields):
        (tmp_path / "config.json").write_text(json.dumps(configuration(**fields)))
        return tmp_path / "config.json"

    return write


@pytest.mark.parametrize(
    ("fields", "flags", "names", "lease"),
    [
        ({}, {}, ["moorage"], "moorage"),
        ({}, {"name": "default-scheduler"}, ["default-scheduler"], "kube-scheduler"),
        ({}, {"shadow": "cases", "elect": True}, ["default-scheduler"], None),
        ({"profiles": [{"schedulerName": "a"}, {"schedulerName": "b"}]}, {}, ["a", "b"], "a"),
        ({"leaderElection": {"resourceName": "ours"}}, {}, ["moorage"], "ours"),
        ({"leaderElection": {"leaderElect": False}}, {}, ["moorage"], None),
        ({"leaderElection": {"leaderElect": False}}, {"elect": True}, ["moorage"], "moorage"),
    ],
)
def test_names_and_leases(written, fields, flags, names, lease):
    settings = read_settings(written(**fields), **flags)
    assert [profile["schedulerName"] for profile in settings.config["profiles"]] == names
    assert (settings.election and settings.election.name) == lease


@pytest.mark.parametrize(
    ("fields", "flags", "complaint"),
    [
        ({}, [], "there is no such kubeconfig"),
        ({}, ["--health-address=10251"], "write HOST:PORT"),
        ({"leaderElection": {"renewDeadline": "20s"}}, [], "leaseDuration > renewDeadline"),
        ({"leaderElection": {"retryPeriod": "soon"}}, [], "is not a duration"),
        ({"profiles": [{"schedulerName": "a"}, {"schedulerName": "b"}]}, ["--scheduler-name=c"], "several profiles"),
        ({"extenders": [{"urlPrefix": "file:///x"}]}, [], "must start with http"),
        ({"extenders": [URL | {"preemptVerb": "preempt"}]}, [], "preemptVerb is not supported"),
        ({"extenders": [URL | {"prioritizeVerb": "score"}]}, [], "positive weight"),
        ({"extenders": [URL | {"tlsConfig": {"caFile": "absent.pem"}}]}, [], "tlsConfig cannot be loaded"),
    ],
)
def test_bad_input(written, tmp_path, fields, flags, complaint):
    arguments = ["scheduler", f"--kubeconfig={tmp_path / 'absent'}", f"--config={written(**fields)}", *flags]
    result = CliRunner().invoke(moorage, arguments)
    assert result.exit_code == 2
    assert complaint in result.stderr
