"""Changes to a cluster, one for each flag of `moorage plan`, and the playing of what follows from them.

`change.play(engine)` plays one change to its end, and `play(engine, changes)` several in turn. Each costs only what it
touches, apart from one pass over the nodes to match a label selector.
"""

from moorage.engine.changes.applying import Apply
from moorage.engine.changes.draining import Drain
from moorage.engine.changes.nodes import AddNodes, Cordon, Fail, Label, NodeGroup, Restore, Taint, Uncordon
from moorage.engine.changes.objects import Delete, Scale
from moorage.engine.changes.playing import Change, Wait, play, play_out

__all__ = [
    "AddNodes",
    "Apply",
    "Change",
    "Cordon",
    "Delete",
    "Drain",
    "Fail",
    "Label",
    "NodeGroup",
    "Restore",
    "Scale",
    "Taint",
    "Uncordon",
    "Wait",
    "play",
    "play_out",
]
