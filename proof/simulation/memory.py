"""Whether the scheduler forgets what has gone."""

import asyncio
import gc
import sys
from random import Random

from moorage.model.versions import Features
from proof.simulation.clock import VirtualLoop
from proof.simulation.cluster import CPUS, Cluster
from proof.simulation.network import Weather
from proof.simulation.replicas import Replicas
from proof.simulation.server import Server

_NODES, _WAVE = 25, 125  # so a fifth of the pods stay Pending


def blocks_while_pods_pass(pods: int, samples: int = 10) -> list[int]:
    """Python's live allocations, at even steps. Every pod has a name and a uid of its own."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(_churn(pods // _WAVE // samples, samples))


async def _churn(waves: int, samples: int) -> list[int]:
    random, server, blocks = Random(0), Server(), []
    cluster, replicas = Cluster(server, random), Replicas(server, Weather(), Features(), random)
    for number in range(_NODES):
        cluster.add_node(f"node-{number}")
    for sample in range(samples):
        for wave in range(waves):
            for number in range(_WAVE):
                cluster.add_pod(f"pod-{sample}-{wave}-{number}", needs="" if number % 10 else "solitude")
            await asyncio.sleep(5)
            assert sum("nodeName" in pod["spec"] for pod in cluster.pods.values()) == _NODES * CPUS
            for pod in list(cluster.pods.values()):
                server.remove(pod)
        await asyncio.sleep(450)  # until the last series of events has ended
        server.compact()
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    await replicas.stop()
    return blocks
