"""kube-scheduler's decisions, made for all nodes at once."""

from moorage.scheduler.core import Scheduler

__all__ = ["Scheduler"]
