"""One seed: a story in bad weather, then calm, and then the cluster must have come to rest."""

import asyncio
from random import Random

from moorage.live.replica import Replica
from moorage.model.versions import VERSIONS, Features
from proof.simulation.clock import VirtualLoop
from proof.simulation.cluster import Cluster
from proof.simulation.invariants import Invariants
from proof.simulation.network import Weather
from proof.simulation.replicas import Replicas
from proof.simulation.server import Server
from proof.simulation.stories import STORIES

_CALM = 150  # seconds; too few for the retry of all pods, which would hide a pod that a change failed to wake


def simulate(seed: int) -> Invariants:
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(_simulate(seed))


async def _simulate(seed: int) -> Invariants:
    random, server = Random(seed), Server()
    invariants, story = Invariants(server), STORIES[seed % len(STORIES)](Cluster(server, random), random)
    features = Features(VERSIONS[-1] if story.gates else random.choice(VERSIONS), dict.fromkeys(story.gates, True))
    lost, unanswered, refused = (random.choice([0, 0.02, 0.15]) for _ in range(3))
    weather = Weather(lost, unanswered, refused, random.choice([0.002, 0.05, 0.3]), random.choice([0.002, 0.1, 2]))
    replicas = Replicas(server, weather, features, random)
    misfortunes = [replicas.expire_watches]
    if story.survives_anything:
        misfortunes += random.sample([replicas.crash, replicas.roll, replicas.isolate, replicas.restart_server], 2)
    else:
        weather.lost, weather.unanswered, weather.refused = min(lost, 0.02), min(unanswered, 0.02), 0

    async def harass() -> None:
        while True:
            await asyncio.sleep(random.expovariate(1 / 20))
            random.choice(misfortunes)()

    harassing = asyncio.create_task(harass())
    await story.play()
    await asyncio.sleep(10)
    harassing.cancel()
    weather.clear()
    await asyncio.sleep(_CALM)
    story.check(invariants)
    _check_leftovers(replicas.leader, invariants)
    await replicas.stop()
    return invariants


def _check_leftovers(leader: Replica, invariants: Invariants) -> None:
    if leader.dispatcher is None:
        invariants.broken.append("nobody leads")
        return
    invariants.expect(not leader.dispatcher.desk.errands, f"errands never end: {list(leader.dispatcher.desk.errands)}")
    try:
        leader.dispatcher.scheduler.check()
    except AssertionError:
        invariants.broken.append("the scheduler's arrays differ from a rebuild")
