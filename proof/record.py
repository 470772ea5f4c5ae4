"""Record what real Kubernetes does with the pod named `probe` in each case.

    python -m proof.record CASES.jsonl... > RECORDED.jsonl     cases as proof.generate prints them
    python -m proof.record CASE.yaml...   > RECORDED.jsonl     one case a file, its last document the probe

A case's other pods are bound already, wait on a nominated node, or belong to the probe's group. A fresh kube-scheduler
judges each case, so no state leaks. A controller runs only if the case needs it, and stops before the scheduler starts.
"""

from __future__ import annotations

import base64
import copy
import itertools
import json
import re
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import yaml

from proof.controlplane import GATES, MINOR, ApiError, ControlPlane, Object, wait_for

# Created after the bound pods, which are facts and must not be defaulted or refused.
POLICIES = re.compile(r"LimitRange|ResourceQuota|PodDisruptionBudget|.*AdmissionPolicy(Binding)?")
CONTROLLERS = {
    "ResourceQuota": "resourcequota-controller",
    "PodDisruptionBudget": "disruption-controller",
}
SCORE = re.compile(r'"Plugin scored node for pod" pod="\S+/probe" plugin="(\w+)" node="(\S+)" score=(\d+)')
# With claims still to bind, the scheduler would wait for a provisioner: its log tells which node it chose.
RESERVED = re.compile(r'"AssumePodVolumes".* pod="\S+/probe" node="(\S+)"')
ETCD_NAMES = {"Node": "minions", "ReplicationController": "controllers"}
WITHOUT_ADMISSION = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
WITHOUT_ADMISSION += ("PodGroupProtection",) if MINOR == "1.36" else ()


def record(plane: ControlPlane, objects: list[Object]) -> Object:
    *given, probe = (obj for obj in objects if obj["kind"] != "KubeSchedulerConfiguration")
    config = next(({"profiles": obj["profiles"]} for obj in objects if "profiles" in obj), {})
    created: list[Object] = []
    uids: dict[str, str] = {}
    kinds = {obj["kind"] for obj in given}

    def create(obj: Object) -> Object:
        obj = copy.deepcopy(obj)
        for owner in obj["metadata"].get("ownerReferences", []):
            owner["uid"] = uids.get(owner["uid"], owner["uid"])
        written_uid = obj["metadata"].pop("uid", None)
        deleted = obj["metadata"].pop("deletionTimestamp", None)
        obj["metadata"].pop("deletionGracePeriodSeconds", None)
        stored = plane.create(obj)
        created.append(obj)
        if deleted:
            plane.call("DELETE", plane.path(obj))
        if written_uid:
            uids[written_uid] = stored["metadata"]["uid"]
        return stored

    try:
        classes = [o for o in given if o["kind"] in ("Namespace", "PriorityClass", "RuntimeClass")]
        policies = [o for o in given if POLICIES.fullmatch(o["kind"])]
        for obj in classes:
            create(obj)
        time.sleep(0.1 if classes else 0)
        for obj in [o for o in given if o not in classes and o not in policies] + policies:
            create(obj)
        settle_policies(plane, policies, kinds)
        if any(obj["kind"] == "PersistentVolume" and "status" not in obj for obj in given):
            bind_claims(plane)
        try:
            admitted = create(probe)
        except ApiError as refusal:
            return {"outcome": "rejected", "message": str(refusal)}
        make_ephemeral_claims(plane, created)
        if "schedulingGroup" in probe["spec"]:
            return schedule_group(plane, created)
        return describe(admitted) | schedule(plane, probe, config)
    finally:
        claims = plane.call("GET", "/apis/resource.k8s.io/v1/resourceclaims")["items"]
        claims = [claim | {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim"} for claim in claims]
        erase(plane, [obj for obj in created if obj["kind"] != "ResourceClaim"] + claims)
        time.sleep(1.5 if any("Admission" in kind for kind in kinds) else 0.05)


def settle_policies(plane: ControlPlane, policies: list[Object], kinds: set[str]) -> None:
    if names := [name for kind, name in CONTROLLERS.items() if kind in kinds]:
        manager = plane.start_controllers(*names)
        try:
            for obj in policies:
                if obj["kind"] in CONTROLLERS:
                    wait_for(lambda obj=obj: reconciled(plane.call("GET", plane.path(obj))), "status", 20)
            time.sleep(0.3)
        finally:
            plane.stop(manager)
    if policies:
        time.sleep(2.2 if any("Admission" in kind for kind in kinds) else 0.15)


def bind_claims(plane: ControlPlane) -> None:
    def phases() -> set[str]:
        return {volume["status"]["phase"] for volume in plane.call("GET", "/api/v1/persistentvolumes")["items"]}

    def verdicts() -> bool:
        """Each claim is bound, or has an event that says why it is not."""
        claims = plane.call("GET", "/api/v1/persistentvolumeclaims")["items"]
        events = plane.call("GET", "/api/v1/events?fieldSelector=involvedObject.kind%3DPersistentVolumeClaim")["items"]
        told = {event["involvedObject"]["uid"] for event in events}
        return all(claim["status"]["phase"] == "Bound" or claim["metadata"]["uid"] in told for claim in claims)

    manager = plane.start_controllers("persistentvolume-binder-controller", flags=["--pvclaimbinder-sync-period=1s"])
    try:
        wait_for(lambda: "Pending" not in phases() and verdicts(), "binding", 30)
        time.sleep(1.5)  # A claim that came before its volume was Available is tried again.
    finally:
        plane.stop(manager)


def make_ephemeral_claims(plane: ControlPlane, created: list[Object]) -> None:
    """Run their controller, and add the claims that it makes to `created`."""

    def claims() -> dict[str, Object]:
        listed = plane.call("GET", "/api/v1/persistentvolumeclaims")["items"]
        return {c["metadata"]["name"]: c | {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} for c in listed}

    pods = [obj for obj in created if obj["kind"] == "Pod"]
    wanted = [
        [f"{p['metadata']['name']}-{v['name']}" for v in p["spec"].get("volumes", []) if "ephemeral" in v] for p in pods
    ]
    if not any(wanted):
        return
    before = claims()
    # The controller gives up on a pod at the first claim that is not its own.
    awaited = {name for names in wanted for name in itertools.takewhile(lambda name: name not in before, names)}
    manager = plane.start_controllers("ephemeral-volume-controller")
    try:
        wait_for(lambda: awaited <= claims().keys(), "ephemeral claims", 30)
    finally:
        plane.stop(manager)
        created += [claim for name, claim in claims().items() if name not in before]


def reconciled(obj: Object) -> bool:
    return bool({"used", "observedGeneration"} & obj.get("status", {}).keys())


def describe(pod: Object) -> Object:
    spec = pod["spec"]
    containers = spec.get("initContainers", []) + spec["containers"]
    return {
        "qosClass": pod["status"]["qosClass"],
        "priority": spec["priority"],
        "resources": {container["name"]: container["resources"] for container in containers},
        "tolerations": spec.get("tolerations", []),
    }


def schedule_group(plane: ControlPlane, created: list[Object]) -> Object:
    """Run until nothing has changed for two backoff periods, ending victims as a kubelet would."""
    scheduler = plane.start_scheduler(podInitialBackoffSeconds=1, podMaxBackoffSeconds=1)
    victims: set[str] = set()
    bound: dict[str, str] = {}
    quiet_from = time.monotonic()
    try:
        while time.monotonic() < quiet_from + 3.5:
            time.sleep(0.15)
            pods = {pod["metadata"]["name"]: pod for pod in plane.call("GET", "/api/v1/pods")["items"]}
            ending = {name for name, pod in pods.items() if "deletionTimestamp" in pod["metadata"]}
            for name in ending:
                plane.call("DELETE", f"/api/v1/namespaces/default/pods/{name}?gracePeriodSeconds=0")
            members = {n: p["spec"] for n, p in pods.items() if n == "probe" or n.startswith("member-")}
            now_bound = {name: spec["nodeName"] for name, spec in members.items() if "nodeName" in spec}
            if ending or now_bound != bound:
                victims, bound, quiet_from = victims | ending, now_bound, time.monotonic()
    finally:
        plane.stop(scheduler)
    created[:] = [obj for obj in created if obj["kind"] != "Pod" or obj["metadata"]["name"] not in victims]
    return {"outcome": "group", "bound": len(bound), "victims": sorted(f"default/{name}" for name in victims)}


def schedule(plane: ControlPlane, probe: Object, config: Object) -> Object:
    def judged() -> Object | None:
        pod = plane.call("GET", plane.path(probe))
        if "volumes" in pod["spec"] and (reserved := RESERVED.search(plane.log("kube-scheduler").read_text())):
            pod["spec"]["nodeName"] = reserved[1]
        return pod if pod["spec"].get("nodeName") or pod["status"].get("conditions") else None

    def ending() -> set[str]:
        everyone = [pod["metadata"] for pod in plane.call("GET", "/api/v1/pods")["items"]]
        return {f"{m['namespace']}/{m['name']}" for m in everyone if "deletionTimestamp" in m}

    ending_before = ending()
    scheduler = plane.start_scheduler("--vmodule=schedule_one=10,binder=4", podInitialBackoffSeconds=10, **config)
    try:
        pod = wait_for(judged, "decision", 30, every=0.02)
        if pod["status"].get("nominatedNodeName"):
            seen = None
            while seen != (seen := ending()):  # Victims are deleted asynchronously.
                time.sleep(0.4)
    finally:
        plane.stop(scheduler)
    if node := pod["spec"].get("nodeName"):
        scores: dict[str, dict[str, int]] = {}
        for plugin, name, score in SCORE.findall(plane.log("kube-scheduler").read_text()):
            scores.setdefault(name, {})[plugin] = int(score)
        totals = {name: sum(by_plugin.values()) for name, by_plugin in scores.items()} or {node: 0}
        best = sorted(name for name, total in totals.items() if total == max(totals.values()))
        return {"outcome": "scheduled", "best": best, "scores": scores, "devices": {node: devices(plane, pod)}}
    if (node := pod["status"].get("nominatedNodeName")) and (victims := ending() - ending_before):
        return {"outcome": "scheduled", "best": [node], "victims": sorted(victims)}
    condition = pod["status"]["conditions"][0]
    outcome = {"Unschedulable": "pending", "SchedulingGated": "gated"}.get(condition["reason"], "error")
    return {"outcome": outcome, "message": condition["message"]}


def devices(plane: ControlPlane, pod: Object) -> list[str]:
    claims = f"/apis/resource.k8s.io/v1/namespaces/{pod['metadata']['namespace']}/resourceclaims"
    found = []
    generated = [status] if (status := pod["status"].get("extendedResourceClaimStatus")) else []
    for reference in pod["spec"].get("resourceClaims", []) + generated:
        allocation = plane.call("GET", f"{claims}/{reference['resourceClaimName']}")["status"]["allocation"]
        found += [f"{r['driver']}/{r['pool']}/{r['device']}" for r in allocation["devices"]["results"]]
    return sorted(found)


def erase(plane: ControlPlane, objects: list[Object]) -> None:
    """Delete in etcd itself: no kubelet or controller is there to lift finalizers."""
    for obj in reversed(objects):
        if obj["kind"] == "Service":
            plane.call("DELETE", plane.path(obj))
            continue
        parts = plane.path(obj).split("/")
        plural = ETCD_NAMES.get(obj["kind"], parts[-2])
        scope = [parts[-3]] if len(parts) > 4 and parts[-4] == "namespaces" else []
        key = base64.b64encode("/".join(["/registry", plural, *scope, parts[-1]]).encode()).decode()
        url = f"http://127.0.0.1:{plane.etcd_port}/v3/kv/deleterange"
        with urllib.request.urlopen(url, json.dumps({"key": key}).encode()) as reply:
            if json.load(reply).get("deleted") != "1":
                raise RuntimeError(f"{plane.path(obj)} was not erased")


def running(objects: list[Object]) -> list[Object]:
    """Give bound pods a Ready status and distinct start times, which preemption and budgets read."""
    for index, obj in enumerate(objects):
        if obj["kind"] == "Pod" and obj["spec"].get("nodeName"):
            started = f"2026-01-01T{index // 60:02}:{index % 60:02}:00Z"
            ready = [{"type": "Ready", "status": "True"}]
            obj["status"] = {"phase": "Running", "startTime": started, "conditions": ready} | obj.get("status", {})
    return objects


def cases(paths: list[Path]) -> Iterator[Object]:
    for path in paths:
        if path.suffix == ".jsonl":
            yield from map(json.loads, path.read_text().splitlines())
        else:
            objects = [doc for doc in yaml.safe_load_all(path.read_text()) if doc]
            yield {"name": path.stem, "objects": json.loads(json.dumps(objects, default=str))}


if __name__ == "__main__":
    with ControlPlane(WITHOUT_ADMISSION) as plane:
        for case in cases([Path(argument) for argument in sys.argv[1:]]):
            try:
                case["expect"] = record(plane, running(case["objects"]))
            except (ApiError, TimeoutError) as error:
                print(f"{case['name']}: not recorded: {error}", file=sys.stderr)
            else:
                case |= {"version": MINOR, "gates": GATES}
                print(json.dumps(case, separators=(",", ":")), flush=True)
