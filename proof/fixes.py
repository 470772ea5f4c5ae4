"""How many recorded Pending cases get a fix other than a new node, and whether the real scheduler agrees with each.

python -m proof.fixes [--confirm 100]
"""

import argparse
import random
import sys

import jsonpatch

import moorage
from proof import check, record
from proof.controlplane import MINOR, ControlPlane, Object


def pending_cases() -> list[Object]:
    return [case for case in check.read(check.RECORDINGS) if case["expect"]["outcome"] == "pending"]


def fixes_for(case: Object) -> list:
    answer = moorage.why(case["objects"], "pod/probe", kubernetes_version=case["version"], feature_gates=case["gates"])
    return [fix for fix in answer.explanations[0].fixes if not fix.adds_nodes]


def fixed(case: Object, fix) -> list[Object]:
    """The case's objects after the fix. Patches are to objects as an API server holds them, with their defaults."""
    cluster = moorage.Cluster(case["objects"], kubernetes_version=case["version"], feature_gates=case["gates"])
    edits, objects = {(edit.kind, edit.name): edit for edit in fix.edits}, []
    for obj in case["objects"]:
        edit = edits.get((obj["kind"], obj.get("metadata", {}).get("name")))
        if edit is None:
            objects.append(obj)
        elif edit.verb != "delete":
            stored = obj if edit.verb == "edit" else cluster.engine.store.find(edit.kind, edit.name, edit.namespace).raw
            patched = jsonpatch.apply_patch(stored, edit.patch)
            patched["metadata"] = obj["metadata"] | {"labels": patched["metadata"].get("labels")}
            objects += provisioned(patched, case["objects"]) if edit.kind == "PersistentVolumeClaim" else [patched]
    return objects


def provisioned(claim: Object, objects: list[Object]) -> list[Object]:
    """No provisioner runs beside the real control plane, so this does its work for a class that binds at once."""
    spec, name = claim["spec"], f"for-{claim['metadata']['name']}"
    kind = next(o for o in objects if o["kind"] == "StorageClass" and o["metadata"]["name"] == spec["storageClassName"])
    if kind.get("volumeBindingMode") == "WaitForFirstConsumer":
        return [claim]
    volume = {field: spec[field] for field in ("accessModes", "storageClassName")}
    volume |= {"capacity": spec["resources"]["requests"], "csi": {"driver": kind["provisioner"], "volumeHandle": name}}
    volume["claimRef"] = {field: claim["metadata"][field] for field in ("namespace", "name")}
    metadata = claim["metadata"] | {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    bound = claim | {"metadata": metadata, "spec": spec | {"volumeName": name}, "status": {"phase": "Bound"}}
    made = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}
    return [made | {"status": {"phase": "Bound"}}, bound]


def unconfirmed(cases: list[Object]) -> list[str]:
    wrong = []
    with ControlPlane(record.WITHOUT_ADMISSION) as plane:
        for case in cases:
            for fix in fixes_for(case):
                answer = record.record(plane, fixed(case, fix))
                if answer["outcome"] != "scheduled":
                    wrong.append(f"{case['name']}: {fix.summary}: {answer.get('message')}")
    return wrong


def confirmable(cases: list[Object], count: int) -> list[Object]:
    return random.Random(0).sample([case for case in cases if case["version"] == MINOR], count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--confirm", type=int, default=0, metavar="N", help="ask the real scheduler about N cases")
    options = parser.parse_args()
    cases = pending_cases()
    without = [case["name"] for case in cases if not fixes_for(case)]
    print(f"{len(cases) - len(without)} of {len(cases)} cases have a fix; not so: {' '.join(without) or 'none'}")
    wrong = unconfirmed(confirmable(cases, options.confirm)) if options.confirm else []
    print(*wrong, f"{len(wrong)} fixes of {options.confirm} cases were not confirmed", sep="\n")
    sys.exit(bool(wrong))
