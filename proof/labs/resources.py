"""Requests, limits and priorities."""

from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    NO_VICTIMS,
    ON_WORKER,
    TAINTED,
    THREE_NODES,
    container,
    deployment,
    no_node,
    node,
    pod,
    quoted,
)


@lab(THREE_NODES)
def idle_but_full(k: Cluster) -> None:
    """Requests fill a node, not usage: 200m is left on each, and the new pod asks for 500m."""
    main = container(requests={"cpu": "1800m", "memory": "1Gi"}, limits={"cpu": "3", "memory": "2Gi"})
    k.apply(deployment("incumbent", 3, containers=[main]))
    k.placed("incumbent", {"node1": 1, "node2": 1, "node3": 1})
    k.apply(pod("late", {"cpu": "500m"}), pod("giant", {"memory": "64Gi"}))
    message = no_node("3 Insufficient cpu", f"3 {NO_VICTIMS}")
    k.pending("late", message)
    k.pending("giant", no_node("3 Insufficient memory"))
    k.says("get pod late -o wide --no-headers", "late 0/1 Pending 0 ... <none> <none> <none> <none>")
    k.shows("describe pod late", "PodScheduled False", f"Warning FailedScheduling ... default-scheduler {message}")
    k.shows(
        "describe node node2",
        "Non-terminated Pods: (1 in total)",
        "default incumbent-... 1800m (90%) 3 (150%) 1Gi (25%) 2Gi (50%)",
        """Allocated resources:
        (Total limits may be over 100 percent, i.e., overcommitted.)
        Resource Requests Limits
        -------- -------- ------
        cpu 1800m (90%) 3 (150%)
        memory 1Gi (25%) 2Gi (50%)""",
    )
    k.shows(
        "get events --sort-by=.lastTimestamp",
        "LAST SEEN TYPE REASON OBJECT MESSAGE",
        f"Warning FailedScheduling pod/late {message}",
        "Normal ScalingReplicaSet deployment/incumbent Scaled up replica set incumbent-... from 0 to 3",
        "Normal SuccessfulCreate replicaset/incumbent-... Created pod: incumbent-",
    )
    k.says("logs late --previous", "")

    with k.background("get pod late -o wide -w") as printed:
        printed("late 0/1 Pending")
        k.says("create -f -", "node/node4 created", node("node4", cpu="2", memory="32Gi"))
        printed("late 1/1 Running 0 ... node4")
    k.placed("giant", {"Pending": 1})


@lab()
def qos_classes(k: Cluster) -> None:
    small, large = {"cpu": "250m", "memory": "256Mi"}, {"cpu": "0.5", "memory": "512Mi"}
    sidecar = container("proxy", requests={"cpu": "100m"}) | {"restartPolicy": "Always"}
    pods = {
        "equal": ("Guaranteed", {"containers": [container(requests=small, limits=small)]}),
        "limits-only": ("Guaranteed", {"containers": [container(limits=large)]}),
        "headroom": ("Burstable", {"containers": [container(requests=small, limits=large)]}),
        "meshed": ("Burstable", {"containers": [container(limits=small)], "initContainers": [sidecar]}),
        "bare": ("BestEffort", {}),
    }
    k.apply(*(pod(name, nodeSelector=ON_WORKER, **spec) for name, (_, spec) in pods.items()))
    for name, (qos, _) in pods.items():
        k.says(f"""get pod {name} -o jsonpath='{{.status.qosClass}}{{"\\n"}}'""", qos)
    k.says("get pod limits-only -o jsonpath={..resources.requests}", '{"cpu":"500m","memory":"512Mi"}')
    k.until("get pod meshed --no-headers", "meshed 2/2 Running 0 ...")
    k.shows("describe node kind-worker", "default meshed 350m (8%)", "cpu 1350m (33%) 1500m (37%)")
    k.refuses(
        "apply -f -",
        'The Pod "inverted" is invalid: spec.containers[0].resources.requests: Invalid value: "500m": '
        "must be less than or equal to cpu limit of 250m",
        pod("inverted", containers=[container(requests={"cpu": "500m"}, limits={"cpu": "250m"})]),
    )

    # No container runs here, so the lab reports the kill as a kubelet would.
    last_state = "get pod headroom -o jsonpath='{.status.containerStatuses[*].lastState}'"
    k.until(last_state, "{}")
    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    report = [
        {"op": "replace", "path": "/status/containerStatuses/0/lastState", "value": killed},
        {"op": "replace", "path": "/status/containerStatuses/0/restartCount", "value": 1},
    ]
    k.says(f"patch pod headroom --subresource=status --type=json -p {quoted(report)}", "pod/headroom patched")
    k.shows(last_state, '"exitCode":137', '"reason":"OOMKilled"')
    k.shows("describe pod headroom", "Last State: Terminated\nReason: OOMKilled\nExit Code: 137", "Restart Count: 1")


@lab()
def preemption(k: Cluster) -> None:
    k.says("create priorityclass batch --value=10", "priorityclass.scheduling.k8s.io/batch created")
    k.run("create priorityclass normal --value=1000")
    k.run("create priorityclass critical --value=1000000")
    k.run("create priorityclass polite --value=500000 --preemption-policy=Never")
    k.refuses(
        "apply -f -",
        'pods "typo" is forbidden: no PriorityClass with name urgent was found',
        pod("typo", priorityClassName="urgent"),
    )
    k.apply(pod("report", {"cpu": "3"}, priorityClassName="batch", nodeSelector=ON_WORKER))
    k.placed("report", {"kind-worker": 1})
    k.apply(pod("catalog", {"cpu": "3"}, priorityClassName="normal"))
    k.placed("catalog", {"kind-worker2": 1})

    k.apply(pod("patient", {"cpu": "3"}, priorityClassName="polite"))
    k.pending(
        "patient",
        f"0/3 nodes are available: 1 {TAINTED}, 2 Insufficient cpu. "
        "no new claims to deallocate, preemption: not eligible due to preemptionPolicy=Never.",
    )
    k.placed("report", {"kind-worker": 1})

    k.apply(pod("checkout", {"cpu": "3"}, priorityClassName="critical"))
    columns = "get pods --no-headers -o custom-columns=A:.metadata.name,B:.spec.priority,C:.spec.nodeName"
    k.until(columns, "catalog 1000 kind-worker2\ncheckout 1000000 kind-worker\npatient 500000 <none>")
    uid = k.run("get pod checkout -o jsonpath={.metadata.uid}")
    k.until(
        "get events --field-selector reason=Preempted --no-headers",
        f"... Normal Preempted pod/report Preempted by pod {uid} on node kind-worker",
    )
    k.says("delete pod catalog", 'pod "catalog" deleted from default namespace')
    k.placed("patient", {"kind-worker2": 1})
