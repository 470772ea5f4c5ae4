"""Write a scheduler plugin in Python. The same one runs in `plan`, `why`, the sandbox and the live scheduler.

>>> @register
... class OnlySsd(Plugin):
...     reason = "node(s) had no SSD"
...
...     def filter(self, pod, nodes):
...         return nodes.label("disk") == "ssd"
"""

from moorage.model.pod import Pod
from moorage.scheduler.extensions import register
from moorage.scheduler.extensions.hooks import Plugin
from moorage.scheduler.extensions.nodes import NodeInfo, Nodes
from moorage.scheduler.plugin import Unschedulable

__all__ = ["NodeInfo", "Nodes", "Plugin", "Pod", "Unschedulable", "register"]
