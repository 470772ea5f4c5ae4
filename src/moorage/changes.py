"""The changes that `changes=[...]` takes: one for each change flag of the command line."""

from moorage.answers.flags import adding_nodes, applying, node_group
from moorage.engine.changes import Cordon, Delete, Drain, Fail, Label, Restore, Scale, Taint, Uncordon, Wait

__all__ = [
    "Cordon",
    "Delete",
    "Drain",
    "Fail",
    "Label",
    "Restore",
    "Scale",
    "Taint",
    "Uncordon",
    "Wait",
    "adding_nodes",
    "applying",
    "node_group",
]
