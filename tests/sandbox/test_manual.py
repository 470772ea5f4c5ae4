"""The guide and the pytest example of docs/sandbox.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from proof.controlplane import BIN
from proof.labs.admin import pattern, tidy

pytestmark = pytest.mark.real
PAGE = (Path(__file__).parents[2] / "docs" / "sandbox.md").read_text()
STEP = re.compile(r"^\$ (.*<<EOF\n(?s:.*?)\nEOF|.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]]))


def shell(command):
    return subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def test_the_guide(moorage_sandbox):
    steps = STEP.findall("".join(re.findall(r"```shell-session\n(.*?)```", PAGE, re.DOTALL)))
    assert len(steps) == PAGE.count("\n$ ") > 30
    for command, expected in steps:
        printed = shell(command)
        assert pattern(expected).fullmatch(tidy(printed)), f"$ {command}\n{printed}"
    assert "cpu" in shell("moorage why pod/giant --live")


def test_the_pytest_example(tmp_path):
    (tmp_path / "test_example.py").write_text(re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--strict-markers"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout
