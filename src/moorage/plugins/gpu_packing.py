"""Fill GPU nodes one after another, so that whole ones stay free for large jobs, and strand as few GPUs as possible."""

import numpy as np

from moorage.plugins import Nodes, Plugin, Pod
from moorage.scheduler.arrays import Numbers


class GpuPacking(Plugin):
    def __init__(self, resource: str = "nvidia.com/gpu", model_label: str = "nvidia.com/gpu.product") -> None:
        self.resource, self.model_label = resource, model_label

    def score(self, pod: Pod, nodes: Nodes) -> Numbers:
        def share_left(resource: str) -> Numbers:
            left = nodes.free(resource) - pod.demand.requests.get(resource, 0)
            return (left / np.maximum(nodes.allocatable(resource), 1)).clip(0, 1)

        idle = share_left(self.resource)
        # A GPU is stranded if its share of the node's CPU or memory is taken.
        stranded = (idle - np.minimum(share_left("cpu"), share_left("memory"))).clip(0, 1)
        plenty = self._plenty(nodes) if self.resource in pod.demand.requests else 1
        scores: Numbers = 100 * (1 - idle / 2) * (1 - stranded) * plenty
        return scores

    def _plenty(self, nodes: Nodes) -> Numbers:
        """From 0 to 1, how many GPUs of each node's model are free. Scarce models are left to pods that insist."""
        code_of: dict[str | None, int] = {}
        models = [code_of.setdefault(model, len(code_of)) for model in nodes.label(self.model_label)]
        free = np.bincount(models, nodes.free(self.resource).clip(0))
        plenty: Numbers = free[models] / max(free.max(), 1)
        return plenty
