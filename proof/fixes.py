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
            objects.append(
                jsonpatch.apply_patch(stored, edit.patch) | {"metadata": obj["metadata"]}
                if not any(step["path"].startswith("/metadata") for step in edit.patch)
                else jsonpatch.apply_patch(obj, edit.patch)
            )
    return objects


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
