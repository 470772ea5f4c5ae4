"""PodDisruptionBudgets: their status, and the eviction API that spends it."""

from moorage.controllers.disruption.budgets import CONTROLLER
from moorage.controllers.disruption.evicting import budgets_of, eviction

__all__ = ["CONTROLLER", "budgets_of", "eviction"]
