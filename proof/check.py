"""Hold moorage against recorded cases; by default, those in proof/cases.

    python -m proof.check [FILE...] [--only PREFIX] [--except PREFIX...] [--show NAME]

--show prints one case's objects as a List for `moorage plan -`, and its recorded answer on standard error.
"""

from __future__ import annotations

import argparse
import collections
import gzip
import json
import re
import sys
from pathlib import Path

import moorage
from proof.controlplane import GATES, MINOR, Object

RECORDINGS = sorted((Path(__file__).parent / "cases").glob("*.jsonl.gz"))
UNITS = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "k": 10**3, "M": 10**6, "G": 10**9, "e6": 10**6}


def read(paths: list[Path]) -> list[Object]:
    texts = (gzip.decompress(p.read_bytes()).decode() if p.suffix == ".gz" else p.read_text() for p in paths)
    return [json.loads(line) for text in texts for line in text.splitlines()]


def plan(objects: list[Object], version: str = MINOR, gates: Object = GATES, details: bool = False) -> list[Object]:
    return moorage.plan(objects, kubernetes_version=version, feature_gates=gates, details=details).to_dict()["pods"]


def words(message: str) -> list[str]:
    """Upstream sums a quota's use, and fills a [list of errors], in map order: allow for both."""
    message = re.sub(r"=(\d+)(Ki|Mi|Gi|k|M|G|e6)\b", lambda found: f"={int(found[1]) * UNITS[found[2]]}", message)
    found = re.findall(r"[\w./=-]+", message)
    return sorted(found) if ": [" in message else found


def nonzero(scores: Object) -> Object:
    return {node: {plugin: n for plugin, n in by_plugin.items() if n} for node, by_plugin in scores.items()}


def differences(expect: Object, got: Object) -> list[str]:
    outcome = expect["outcome"]
    if got["outcome"] != outcome:
        return [f"outcome {got['outcome']} ({got.get('message', got.get('node'))}), recorded {outcome}"]
    if outcome == "rejected":
        pairs = {"message": (words(got["message"]), words(expect["message"]))}
    else:
        pairs = {name: (got.get(name), expect[name]) for name in ("qosClass", "priority", "resources", "tolerations")}
    if outcome in ("pending", "gated", "error"):
        pairs["message"] = got["message"], expect["message"]
    if outcome == "scheduled":
        pairs["node among the best"] = got["node"] in expect["best"], True
        pairs["victims"] = sorted(got.get("victims") or []), expect.get("victims", [])
        if expect.get("scores"):
            pairs["scores"] = nonzero(got.get("scores", {})), nonzero(expect["scores"])
        if got["node"] in expect.get("devices", {}):
            pairs["devices"] = sorted(got.get("devices") or []), expect["devices"][got["node"]]
    return [f"{name}: {ours!r}, recorded {theirs!r}" for name, (ours, theirs) in pairs.items() if ours != theirs]


def judge(case: Object) -> list[str]:
    """A pod that can't be decoded or is invalid on its own may be refused with InputError, if it names the field."""
    try:
        pods = plan(case["objects"], case["version"], case["gates"], details=True)
    except moorage.InputError as error:
        field = re.search(r"spec\.[\w.\[\]]*?(\w+)(?:\[[^\]]*\])?(?::| of type)", case["expect"].get("message", ""))
        return [] if case["expect"]["outcome"] == "rejected" and field and field[1] in str(error) else [str(error)]
    if case["expect"]["outcome"] == "group":
        bound = sum(pod["outcome"] == "scheduled" for pod in pods)
        got = {"outcome": "group", "bound": bound, "victims": sorted({v for p in pods for v in p.get("victims") or []})}
        return [] if got == case["expect"] else [f"{got}, recorded {case['expect']}"]
    return differences(case["expect"], next(pod for pod in pods if pod["name"] == "probe"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--except", dest="skipped", nargs="*", default=[])
    parser.add_argument("--show")
    options = parser.parse_args()
    cases = read(options.files or RECORDINGS)
    cases = [
        c for c in cases if c["name"].startswith(options.only) and not c["name"].startswith(tuple(options.skipped))
    ]
    if options.show:
        case = next(case for case in cases if case["name"] == options.show)
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": case["objects"]}, indent=1))
        print(json.dumps(case["expect"], indent=1), file=sys.stderr)
        sys.exit()
    failed: collections.Counter[str] = collections.Counter()
    for case in cases:
        try:
            found = judge(case)
        except Exception as error:  # A crash fails this case and the rest still run.
            found = [repr(error)]
        if found:
            failed[f"{case['name'].split('-')[0]} {case['version']}"] += 1
            print(f"{case['name']}: {'; '.join(found)[:700]}")
    print("failures by family:", dict(failed))
    print(f"{len(cases) - failed.total()} passed, {failed.total()} failed")
    sys.exit(bool(failed) or not cases)
