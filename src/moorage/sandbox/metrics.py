"""metrics.k8s.io, from the simulated usage."""

from moorage.sandbox.call import Call
from moorage.sandbox.showing import show_raw_list
from moorage.sandbox.wire import Reply


def serve(call: Call) -> Reply:
    return show_raw_list(call, [], {})
