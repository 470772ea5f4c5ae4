"""What the node controllers keep in the store. Each memo is named after its node, zone or workload."""

from moorage.controllers.memos import memo_kind
from moorage.model.objects import Key

DOWN = memo_kind("DownNode")  # the lifecycle controller has seen that the node is not ready
DRAIN = memo_kind("Drain")  # how far the node's drain has come
JOINING = memo_kind("JoiningNode")  # a node that has been asked for
NODE_GROUP = memo_kind("NodeGroup")  # the autoscaler's limits and template for a group
OUTAGE = memo_kind("Outage")  # since when the node's kubelet has been silent
REMOVED = memo_kind("RemovedNode")  # since when the node has been gone
TAINTED = memo_kind("TaintedNode")  # when each pod must leave a node with NoExecute taints
TENDED = memo_kind("TendedNode")  # the node has pods that use, end or resize; and its pressure
TYPICAL_USAGE = memo_kind("TypicalUsage")  # what a workload's pods use, by its PodMetrics
TURNED_AWAY = memo_kind("TurnedAway")  # when a kubelet first refused or evicted a pod of this owner
UNHELPED = memo_kind("Unhelped")  # the Pending pods for which the autoscaler has no node
ZONE_PACE = memo_kind("ZonePace")  # how fast the zone's dead nodes are tainted
HEALTH = (ZONE_PACE, "", "*")  # written to ask for a new look at every zone's health


def node_key(name: str) -> Key:
    return "Node", "", name
