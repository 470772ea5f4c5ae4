"""What a plugin's author fills in, and the guard around each call."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from moorage.model.pod import Pod
from moorage.scheduler.extensions.nodes import Nodes
from moorage.scheduler.plugin import SchedulerError, Unschedulable

T = TypeVar("T")


class Plugin:
    """Override the hooks that you need. The `args` of its `pluginConfig` entry are the constructor's keywords."""

    reason = ""  # how a pod's message names the nodes that `filter` refuses
    permit_seconds = 30.0  # how long `permit` may keep a pod waiting

    def order(self, pod: Pod) -> float | tuple[float, ...]:
        """The pod's place in the queue: smaller comes first."""
        raise NotImplementedError

    def filter(self, pod: Pod, nodes: Nodes) -> "Sequence[bool] | np.ndarray[Any, Any] | None":
        """For each node, whether the pod may run there. None lets all pass."""
        raise NotImplementedError

    def score(self, pod: Pod, nodes: Nodes) -> "Sequence[float] | np.ndarray[Any, Any] | None":
        """For each node, a number from 0 to 100; fractions are dropped. None prefers no node."""
        raise NotImplementedError

    def reserve(self, pod: Pod, node: str) -> None:
        """The node was chosen. Raise Unschedulable to give it up."""

    def unreserve(self, pod: Pod, node: str) -> None:
        """The pod will not be bound after all. This follows also a `reserve` that raised."""

    def permit(self, pod: Pod, node: str) -> bool:
        """True to go on, False to be asked again later. Raise Unschedulable to give the node up."""
        return True

    def pre_bind(self, pod: Pod, node: str) -> None:
        """Work that must precede the bind. It runs on a thread of its own, and only against a real cluster."""


def guarded(plugin: str, point: str, hook: Callable[..., T], *arguments: object) -> T:
    """Whatever goes wrong in a hook fails the attempt of one pod, in upstream's words."""
    try:
        return hook(*arguments)
    except (Exception, SystemExit) as error:
        if isinstance(error, Unschedulable) and point in ("Reserve", "Permit"):
            raise
        raise SchedulerError(f'running {point} plugin "{plugin}": {type(error).__name__}: {error}') from error
