import asyncio
import logging
from random import Random

import pytest

from moorage.live.dispatcher import Dispatcher
from moorage.model.versions import Features
from moorage.scheduler.placer import Placer
from proof.simulation.clock import VirtualLoop
from proof.simulation.cluster import Cluster
from proof.simulation.memory import blocks_while_pods_pass
from proof.simulation.network import Weather
from proof.simulation.replicas import Replicas
from proof.simulation.run import simulate
from proof.simulation.server import Server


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


@pytest.fixture
def scene():
    """Plays a story on two nodes, in fair weather."""

    async def around(story):
        random, server = Random(0), Server()
        cluster, replicas = Cluster(server, random), Replicas(server, Weather(), Features(), random)
        cluster.add_node("node-0")
        cluster.add_node("node-1")
        await story(cluster)
        await replicas.stop()

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        yield lambda story: runner.run(around(story))


def test_a_pod_that_trips_a_fault_of_ours_holds_up_no_other(scene, monkeypatch):
    place = Placer.place
    monkeypatch.setattr(Placer, "place", lambda s, profile, pod: 1 / 0 if pod.name == "odd" else place(s, profile, pod))

    async def story(cluster):
        cluster.add_pod("odd")
        cluster.add_pod("plain")
        await asyncio.sleep(5)
        assert "nodeName" in cluster.pods["plain"]["spec"]
        assert "ZeroDivisionError" in cluster.pods["odd"]["status"]["conditions"][0]["message"]
        monkeypatch.undo()
        await asyncio.sleep(15)
        assert "nodeName" in cluster.pods["odd"]["spec"]

    scene(story)


def test_churn_does_not_have_every_pending_pod_tried_at_every_change(scene, monkeypatch):
    place, tried = Placer.place, []
    monkeypatch.setattr(Placer, "place", lambda *arguments: tried.append(None) or place(*arguments))

    async def story(cluster):
        for number in range(500):
            cluster.add_pod(f"huge-{number}", cpus=99, priority=10)
        await asyncio.sleep(5)
        for _ in range(100):
            cluster.add_pod("brief")
            await asyncio.sleep(0.02)
            assert "nodeName" in cluster.pods["brief"]["spec"]
            cluster.server.remove(cluster.pods["brief"])
        assert len(tried) < 5 * 500

    scene(story)


def test_pods_that_have_gone_leave_nothing_behind():
    blocks = blocks_while_pods_pass(5000, samples=2)
    assert blocks[1] - blocks[0] < 2500  # one for each pod
