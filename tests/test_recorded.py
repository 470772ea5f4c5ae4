"""Every answer that real Kubernetes gave, through `moorage.plan`. `python -m proof.check --show NAME` prints a case."""

import collections

import pytest

from proof import check
from proof.generate import FAMILIES

CASES = collections.defaultdict(list)
for recorded in check.read(check.RECORDINGS):
    CASES[recorded["name"].split("-")[0], recorded["version"]].append(recorded)


@pytest.mark.parametrize(("family", "version"), CASES)
def test_plan_gives_the_recorded_answer(family, version):
    disagreements = {case["name"]: found for case in CASES[family, version] if (found := check.judge(case))}

    assert disagreements == {}


def test_every_family_of_the_generator_has_recordings():
    assert set(FAMILIES) <= {family for family, _ in CASES}


@pytest.mark.parametrize(
    ("outcome", "field", "wrong"),
    [("scheduled", "best", ["elsewhere"]), ("scheduled", "victims", ["default/other"]), ("pending", "message", "?")],
)
def test_the_check_notices_a_wrong_answer(outcome, field, wrong):
    case = next(case for case in CASES["resources", "1.34"] if case["expect"]["outcome"] == outcome)

    assert check.judge(case) == []
    assert check.judge(case | {"expect": case["expect"] | {field: wrong}}) != []
