"""Taints, labels and affinity."""

import time

from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    CROWDED,
    HOSTNAME,
    NO_HELP,
    NO_VICTIMS,
    ON_WORKER,
    TAINTED,
    THREE_NODES,
    UNSELECTED,
    ZONE,
    deployment,
    neighbours,
    no_node,
    node,
    on_nodes,
    pod,
    toleration,
)


@lab()
def gpu_node(k: Cluster) -> None:
    """Reserve a node with a taint and a label, then read why ordinary pods have nowhere left to go."""
    k.says("taint nodes kind-worker gpu=true:NoSchedule", "node/kind-worker tainted")
    k.says("label nodes kind-worker gpu=true", "node/kind-worker labeled")
    k.says("create deployment normal --image=nginx --replicas=4", "deployment.apps/normal created")
    header = "NAME READY STATUS RESTARTS AGE IP NODE NOMINATED NODE READINESS GATES\n"
    k.until("get pods -o wide", header + "normal-... 1/1 Running 0 ... kind-worker2 <none> <none>\n" * 4)
    training = pod("training", tolerations=[toleration("gpu", value="true")], affinity=on_nodes("gpu", "In", "true"))
    k.says("apply -f -", "pod/training created", training)
    k.until("get pod training -o wide", header + "training 1/1 Running 0 ... kind-worker <none> <none>")
    k.shows(
        "describe pod training",
        "Tolerations: gpu=true:NoSchedule\nnode.kubernetes.io/not-ready:NoExecute op=Exists for 300s",
        "Normal Scheduled ... default-scheduler Successfully assigned default/training to kind-worker\n",
    )

    k.run("taint nodes kind-worker2 maintenance=true:NoSchedule")
    k.run("create deployment more --image=nginx --replicas=2")
    k.pending("more", no_node(f"3 {TAINTED}"), count=2)
    k.shows("describe pod -l app=more", f"Warning FailedScheduling ... default-scheduler {no_node(f'3 {TAINTED}')}")
    k.placed("normal", {"kind-worker2": 4})
    k.says("taint nodes kind-worker2 maintenance=true:NoSchedule-", "node/kind-worker2 untainted")
    k.placed("more", {"kind-worker2": 2})


@lab()
def taints_repel_labels_attract(k: Cluster) -> None:
    k.run("taint nodes kind-worker team=red:NoSchedule")
    k.refuses("taint nodes kind-worker team=blue:NoSchedule", "already has team taint(s) with same effect(s)")
    k.shows("describe node kind-worker", "Taints: team=red:NoSchedule")
    k.apply(
        pod("any-team", nodeSelector=ON_WORKER, tolerations=[toleration("team")]),
        pod("wrong-team", nodeSelector=ON_WORKER, tolerations=[toleration("team", value="blue")]),
        pod("needs-ssd", nodeSelector={"disktype": "ssd"}, tolerations=[toleration("team", value="red")]),
    )
    k.placed("any-team", {"kind-worker": 1})
    k.pending("wrong-team", no_node(f"1 {UNSELECTED}, 2 {TAINTED}"))
    k.pending("needs-ssd", no_node(f"1 {TAINTED}, 2 {UNSELECTED}"))

    # A toleration does not pull a pod to the tainted node, and a label matters only at scheduling time.
    k.run("label node kind-worker2 disktype=ssd")
    k.placed("needs-ssd", {"kind-worker2": 1})
    k.says("label node kind-worker2 disktype-", "node/kind-worker2 unlabeled")
    k.says("taint nodes kind-worker team=blue:NoSchedule --overwrite", "node/kind-worker modified")
    k.placed("wrong-team", {"kind-worker": 1})
    k.placed("needs-ssd", {"kind-worker2": 1})

    # PreferNoSchedule yields only when there is no other node.
    k.run("taint nodes kind-worker team-")
    k.run("taint nodes kind-worker2 spot=true:PreferNoSchedule")
    k.run("run first --image=nginx --labels=app=first")
    k.placed("first", {"kind-worker": 1})
    k.run("cordon kind-worker")
    k.run("run second --image=nginx --labels=app=second")
    k.placed("second", {"kind-worker2": 1})


@lab()
def no_execute(k: Cluster) -> None:
    k.apply(
        pod("intolerant", nodeSelector=ON_WORKER),
        pod("brief", nodeSelector=ON_WORKER, tolerations=[toleration("outage", "NoExecute", tolerationSeconds=3)]),
        pod("forever", nodeSelector=ON_WORKER, tolerations=[toleration("outage", "NoExecute")]),
    )
    k.run("cordon kind-worker2")
    k.apply(deployment("web", 2))
    k.placed("web", {"kind-worker": 2})
    k.run("uncordon kind-worker2")
    k.run("wait --for=condition=Ready pod --all --timeout=20s")
    started = time.monotonic()
    k.run("taint nodes kind-worker outage=power:NoExecute")
    k.run("wait --for=delete pod/brief --timeout=20s")
    k.expect(time.monotonic() - started >= 2.5, "the pod to stay for its tolerationSeconds")
    k.placed("intolerant", {})
    k.placed("web", {"kind-worker2": 2})
    k.placed("forever", {"kind-worker": 1})
    k.shows(
        "get events --field-selector reason=TaintManagerEviction",
        "Normal TaintManagerEviction pod/intolerant Marking for deletion Pod default/intolerant",
        "Normal TaintManagerEviction pod/brief Marking for deletion Pod default/brief",
    )


@lab(THREE_NODES)
def unquoted_true(k: Cluster) -> None:
    """YAML reads a bare `true` as a boolean, where the API wants a string."""
    tainted = """
        apiVersion: v1
        kind: Node
        metadata: {name: node4}
        spec:
          taints:
          - {key: special, value: true, effect: NoSchedule}
        """
    tolerant = """
        apiVersion: v1
        kind: Pod
        metadata: {name: visitor, labels: {app: visitor}}
        spec:
          nodeSelector: {kubernetes.io/hostname: node1}
          containers: [{name: main, image: nginx}]
          tolerations:
          - key: special
            operator: Equal
            value: true
            effect: NoSchedule
        """
    error = (
        'Error from server (BadRequest): error when creating "STDIN": {0} in version "v1" cannot be handled as a {0}: '
        "json: cannot unmarshal bool into Go struct field {1}.value of type string"
    )
    k.refuses("apply -f -", error.format("Node", "Taint.spec.taints"), tainted)
    k.refuses("apply -f -", error.format("Pod", "Toleration.spec.tolerations"), tolerant)
    corrected = tolerant.replace("value: true", 'value: "true"')
    k.refuses("apply -f -", 'unknown field "spec.toleration"', corrected.replace("tolerations:", "toleration:"))
    k.refuses(
        "apply -f -",
        'The Pod "visitor" is invalid: spec.tolerations[0].effect: Unsupported value: "NoScheduling": '
        'supported values: "NoSchedule", "PreferNoSchedule", "NoExecute"',
        corrected.replace("NoSchedule", "NoScheduling"),
    )
    k.says("get pods -o name", "")

    k.run("taint nodes node1 special=true:NoSchedule")
    k.apply(corrected, pod("choosy", affinity=on_nodes(HOSTNAME, "In", "node1", "node2")))
    k.placed("visitor", {"node1": 1})
    k.placed("choosy", {"node2": 1})


@lab(THREE_NODES)
def one_replica_a_node(k: Cluster) -> None:
    k.apply(deployment("db", 3, affinity=neighbours("podAntiAffinity", "db")))
    k.placed("db", {"node1": 1, "node2": 1, "node3": 1})
    k.says("scale deployment db --replicas=4", "deployment.apps/db scaled")
    k.pending("db", no_node(f"3 {CROWDED}", f"3 {NO_VICTIMS}"))
    k.until("get deployment db", "NAME READY UP-TO-DATE AVAILABLE AGE\ndb 3/4 4 3 ...")
    k.run("scale deployment db --replicas=3")
    k.placed("db", {"node1": 1, "node2": 1, "node3": 1})

    # The soft form has room for a fourth replica.
    term = {"labelSelector": {"matchLabels": {"app": "soft"}}, "topologyKey": HOSTNAME}
    rule = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    k.apply(deployment("soft", 4, affinity={"podAntiAffinity": rule}))
    k.running("soft", 4)
    k.expect(sorted(k.census("soft").values()) == [1, 1, 2], "a replica on every node")

    k.apply(deployment("cache", 2, affinity=neighbours("podAffinity", "shop")))
    k.pending("cache", no_node("3 node(s) didn't match pod affinity rules"), count=2)
    k.apply(pod("shop", nodeSelector={HOSTNAME: "node3"}))
    k.placed("cache", {"node3": 2})


@lab([node(f"node-{zone}", labels={ZONE: zone}) for zone in "abc"])
def spread_over_zones(k: Cluster) -> None:
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    k.apply(deployment("web", 6, topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]))
    k.placed("web", {"node-a": 2, "node-b": 2, "node-c": 2})

    # Zone b if possible, else a, never c.
    affinity = on_nodes(ZONE, "NotIn", "c")
    wish = {"weight": 100, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}}
    affinity["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = [wish]
    k.apply(pod("first", {"cpu": "3"}, affinity=affinity))
    k.placed("first", {"node-b": 1})
    k.apply(pod("second", {"cpu": "3"}, affinity=affinity))
    k.placed("second", {"node-a": 1})

    # A tainted zone still counts, so it holds the others back.
    k.run("taint nodes node-c repair:NoSchedule")
    k.run("scale deployment web --replicas=9")
    k.placed("web", {"node-a": 3, "node-b": 3, "node-c": 2, "Pending": 1})
    reasons = f"1 {TAINTED}, 2 node(s) didn't match pod topology spread constraints"
    k.pending("web", no_node(reasons, f"1 {NO_HELP}, 2 {NO_VICTIMS}"))
    k.run("taint nodes node-c repair:NoSchedule-")
    k.placed("web", {"node-a": 3, "node-b": 3, "node-c": 3})


@lab([node(f"node-{zone}", labels={ZONE: zone}) for zone in "abc"])
def volume_in_one_zone(k: Cluster) -> None:
    """A disk ties its pod to a zone. No volume controller runs, so the claim is written as already bound."""
    k.apply(deployment("db", 1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    k.pending("db", '0/3 nodes are available: persistentvolumeclaim "data" not found. ...')
    k.apply("""
        apiVersion: v1
        kind: PersistentVolume
        metadata: {name: disk}
        spec:
          accessModes: [ReadWriteOnce]
          capacity: {storage: 1Gi}
          claimRef: {namespace: default, name: data}
          local: {path: /mnt/disk}
          nodeAffinity:
            required:
              nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: disk}
        """)
    k.placed("db", {"node-b": 1})
    k.run("drain node-b --timeout=30s")
    k.pending("db", no_node("1 node(s) were unschedulable, 2 node(s) didn't match PersistentVolume's node affinity"))
