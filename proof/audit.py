"""Spot-check a long `moorage` plan: was each sampled decision one that kube-scheduler could have made then?

    python -m proof.audit [WORKLOAD...] [--seed 0] [--samples 5]

Single recorded cases can't catch a cache that goes stale after many placements; this can. It rebuilds the cluster
as it stood before a decision, without `details` so that the fastest path is the one judged, and asks the real thing.
"""

from __future__ import annotations

import argparse
import copy
import random
import sys

from benchmarks.workloads import build, is_pending
from proof.check import plan
from proof.controlplane import ControlPlane, Object
from proof.record import WITHOUT_ADMISSION, record, running

NODES = 60  # below 100, kube-scheduler scores every node
# In the others, a decision also changes claims or ends pods, or a controller makes the pods.
REBUILDABLE = (
    "basic", "node-affinity", "spread", "anti-affinity", "preferred-affinity", "distinct", "fleet", "owned-fleet",
    "namespaces", "selectors", "pending", "zonal-volumes",
)  # fmt: skip


def moment(objects: list[Object], earlier: list[Object], name: str) -> list[Object]:
    """The cluster after the `earlier` decisions, with the pod `name` as its probe."""
    homes = {decision["name"]: decision["node"] for decision in earlier if decision["outcome"] == "scheduled"}
    gone = {victim for decision in earlier for victim in decision.get("victims", [])}
    objects = copy.deepcopy(objects)
    probe = next(obj for obj in objects if obj["kind"] == "Pod" and obj["metadata"]["name"] == name)
    for obj in filter(is_pending, objects):
        if obj["metadata"]["name"] in homes:
            obj["spec"]["nodeName"] = homes[obj["metadata"]["name"]]
    probe["metadata"]["name"] = "probe"
    return [o for o in objects if not is_pending(o) and f"default/{o['metadata']['name']}" not in gone] + [probe]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = ["basic", "spread", "preferred-affinity", "distinct", "fleet"]
    parser.add_argument("workloads", nargs="*", default=usual)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=int, default=5)
    options = parser.parse_args()
    if unfit := set(options.workloads).difference(REBUILDABLE):
        parser.error(f"can't rebuild the moments of {', '.join(sorted(unfit))}")
    verdicts = []
    with ControlPlane(WITHOUT_ADMISSION) as plane:
        for workload in options.workloads:
            objects = build(workload, NODES, options.seed)
            decisions = plan(objects)
            for index in random.Random(options.seed).sample(range(len(decisions)), options.samples):
                ours = decisions[index]
                real = record(plane, running(moment(objects, decisions[:index], ours["name"])))
                agreed = ours["outcome"] == real["outcome"] and ours.get("node") in real.get("best", [None])
                verdicts.append(agreed)
                if not agreed:
                    print(f"{workload} #{index} {ours['name']}: {ours.get('node')}, real {real.get('best', real)}")
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    sys.exit(not all(verdicts))
