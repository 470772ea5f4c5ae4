"""Kubernetes pod placement: where each pod goes, or why it doesn't.

Each name is imported on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moorage.answers.capacity import capacity as capacity
    from moorage.answers.cluster import Cluster as Cluster
    from moorage.answers.drill import drill as drill
    from moorage.answers.lint import lint as lint
    from moorage.answers.plan import Plan as Plan
    from moorage.answers.plan import plan as plan
    from moorage.answers.snapshot import snapshot as snapshot
    from moorage.answers.sources import Live as Live
    from moorage.answers.taints import taints as taints
    from moorage.answers.upgrade import upgrade as upgrade
    from moorage.answers.verify import verify as verify
    from moorage.answers.why import why as why
    from moorage.model.assumptions import Assumptions as Assumptions
    from moorage.model.errors import InputError as InputError

_HOMES = {
    "Assumptions": "model.assumptions",
    "Cluster": "answers.cluster",
    "InputError": "model.errors",
    "Live": "answers.sources",
    "Plan": "answers.plan",
    "plan": "answers.plan",
    "drill": "answers.drill",
    "capacity": "answers.capacity",
    "lint": "answers.lint",
    "taints": "answers.taints",
    "upgrade": "answers.upgrade",
    "verify": "answers.verify",
    "snapshot": "answers.snapshot",
    "why": "answers.why",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'moorage' has no attribute '{name}'")
    return getattr(import_module(f"moorage.{_HOMES[name]}"), name)
