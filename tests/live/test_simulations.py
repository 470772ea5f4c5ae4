import logging

import pytest

from moorage.live.dispatcher import Dispatcher
from proof.simulation.memory import blocks_while_pods_pass
from proof.simulation.run import simulate


@pytest.fixture(autouse=True)
def _quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("seed", range(50))
def test_the_invariants_hold(seed):
    outcome = simulate(seed)
    assert outcome.broken == []
    assert outcome.binds


def test_a_scheduler_that_forgets_its_binds_is_caught(monkeypatch):
    dispatch = Dispatcher._dispatch

    def forgetful(self, decisions):
        dispatch(self, decisions)
        for decision in decisions:
            self.scheduler.table.remove(decision.pod.key)

    monkeypatch.setattr(Dispatcher, "_dispatch", forgetful)
    assert any("overcommits" in fault for seed in range(3) for fault in simulate(seed).broken)


def test_pods_that_have_gone_leave_nothing_behind():
    blocks = blocks_while_pods_pass(5000, samples=2)
    assert blocks[1] - blocks[0] < 2500  # one for each pod
