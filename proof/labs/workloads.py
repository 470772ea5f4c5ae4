"""Rollouts, sets and jobs."""

from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    CROWDED,
    NO_HELP,
    NO_VICTIMS,
    ON_WORKER,
    TAINTED,
    deployment,
    manifest,
    neighbours,
    no_node,
    node,
    quoted,
    template,
    workload,
)


@lab()
def rollout_and_undo(k: Cluster) -> None:
    def rolled_out() -> None:
        said = k.run("rollout status deployment/web --timeout=30s")
        k.expect(said.endswith('deployment "web" successfully rolled out\n'), "a finished rollout")

    images = "get pods -o jsonpath={.items[*].spec.containers[0].image}"
    k.apply(deployment("web", 2))
    rolled_out()
    k.run("scale deployment web --replicas=3")
    k.says("set image deployment/web main=nginx:1.28", "deployment.apps/web image updated")
    rolled_out()
    k.until(images, "nginx:1.28 nginx:1.28 nginx:1.28")

    # No node is large enough for the third revision, so the second keeps serving.
    k.says("set resources deployment web --requests=cpu=64", "deployment.apps/web resource requirements updated")
    k.pending("web", no_node(f"1 {TAINTED}, 2 Insufficient cpu"))
    k.refuses("rollout status deployment/web --timeout=1s", "error: timed out waiting for the condition")
    k.until("get deployment web --no-headers", "web 3/3 1 3 ...")
    k.says("rollout history deployment/web", "deployment.apps/web\nREVISION CHANGE-CAUSE\n1 <none>\n2 <none>\n3 <none>")
    k.says("rollout undo deployment/web", "deployment.apps/web rolled back")
    rolled_out()
    k.until(images, "nginx:1.28 nginx:1.28 nginx:1.28")
    k.says("rollout history deployment/web", "deployment.apps/web\nREVISION CHANGE-CAUSE\n1 <none>\n3 <none>\n4 <none>")
    k.until(
        "get replicasets --sort-by=.spec.replicas",
        "NAME DESIRED CURRENT READY AGE\nweb-... 0 0 0 ...\nweb-... 0 0 0 ...\nweb-... 3 3 3 ...",
    )


@lab()
def rollout_deadlocked_by_anti_affinity(k: Cluster) -> None:
    """The surge pod may not share a node with an old one, and no old one may go before it is ready."""
    pods = template("edge", affinity=neighbours("podAntiAffinity", "edge"))
    k.apply(workload("Deployment", pods, replicas=2))
    k.placed("edge", {"kind-worker": 1, "kind-worker2": 1})
    k.run("set image deployment/edge main=nginx:1.28")
    k.pending("edge", no_node(f"1 {TAINTED}, 2 {CROWDED}", f"1 {NO_HELP}, 2 {NO_VICTIMS}"))
    k.until(
        "rollout status deployment/edge --watch=false",
        'Waiting for deployment "edge" rollout to finish: 1 out of 2 new replicas have been updated...',
    )
    k.run(f"patch deployment edge -p {quoted({'spec': {'progressDeadlineSeconds': 2}})}")
    k.refuses("rollout status deployment/edge --timeout=20s", 'error: deployment "edge" exceeded its progress deadline')
    k.shows("describe deployment edge", "Available True MinimumReplicasAvailable", "False ProgressDeadlineExceeded")

    fix = {"spec": {"progressDeadlineSeconds": 600, "strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}
    k.run(f"patch deployment edge -p {quoted(fix)}")
    k.until("get pods -o jsonpath={.items[*].spec.containers[0].image}", "nginx:1.28 nginx:1.28")
    k.placed("edge", {"kind-worker": 1, "kind-worker2": 1})
    k.until("rollout status deployment/edge --watch=false", 'deployment "edge" successfully rolled out')


@lab()
def daemon_set_and_stateful_set(k: Cluster) -> None:
    k.apply(workload("DaemonSet", template("logs")))
    k.placed("logs", {"kind-worker": 1, "kind-worker2": 1})
    k.apply(workload("DaemonSet", template("logs", tolerations=[{"operator": "Exists"}])))
    k.run("rollout status daemonset/logs --timeout=30s")
    k.run("create -f -", node("kind-worker3"))
    k.placed("logs", {"kind-control-plane": 1, "kind-worker": 1, "kind-worker2": 1, "kind-worker3": 1})
    k.until(
        "get daemonset logs",
        "NAME DESIRED CURRENT READY UP-TO-DATE AVAILABLE NODE SELECTOR AGE\nlogs 4 4 4 4 4 <none> ...",
    )

    # The fourth replica fits nowhere, so the fifth is never made.
    k.apply(workload("StatefulSet", template("db", {"cpu": "3"}), replicas=5, serviceName="db"))
    phases = "get pods -l app=db --no-headers -o custom-columns=NAME:.metadata.name,PHASE:.status.phase"
    k.pending("db", no_node(f"1 {TAINTED}, 3 Insufficient cpu", f"1 {NO_HELP}, 3 {NO_VICTIMS}", nodes=4))
    k.until(phases, "db-0 Running\ndb-1 Running\ndb-2 Running\ndb-3 Pending")
    k.until("get statefulset db", "NAME READY AGE\ndb 3/5 ...")
    k.run("scale statefulset db --replicas=2")
    k.until(phases, "db-0 Running\ndb-1 Running")
    uid = k.run("get pod db-0 -o jsonpath={.metadata.uid}")
    k.run("delete pod db-0")
    k.until(phases, "db-0 Running\ndb-1 Running")
    k.expect(k.run("get pod db-0 -o jsonpath={.metadata.uid}") != uid, "a new pod under the old name")
    k.shows("describe statefulset db", "SuccessfulDelete ... delete Pod db-2 in StatefulSet db successful")


@lab()
def gated_job(k: Cluster) -> None:
    """A queue releases a Job's pods one by one. No container runs, so the lab reports their success."""
    pods = template("render", restartPolicy="Never", schedulingGates=[{"name": "example.com/queue"}])
    k.apply(manifest("batch/v1", "Job", "render", spec={"completions": 3, "parallelism": 2, "template": pods}))
    waiting = "get pods --field-selector status.phase=Pending"
    for done, gated in enumerate((2, 2, 1)):
        k.until(f"{waiting} --no-headers", "render-... 0/1 SchedulingGated 0 ...\n" * gated)
        k.until("get job render --no-headers", f"render Running {done}/3 ...")
        name = k.run(f"{waiting} -o name").split()[0]
        k.refuses(
            f"patch {name} -p {quoted({'spec': {'schedulingGates': [{'name': 'example.com/late'}]}})}",
            "only deletion is allowed, but found new scheduling gate 'example.com/late'",
        )
        k.run(f"patch {name} --type=merge -p {quoted({'spec': {'schedulingGates': None, 'nodeSelector': ON_WORKER}})}")
        k.says(f"wait --for=condition=Ready {name} --timeout=20s", f"{name} condition met")
        k.run(f"patch {name} --subresource=status --type=merge -p {quoted({'status': {'phase': 'Succeeded'}})}")
    k.says("wait --for=condition=Complete job/render --timeout=20s", "job.batch/render condition met")
    k.says("get job render", "NAME STATUS COMPLETIONS DURATION AGE\nrender Complete 3/3 ...")
    k.says("get pods -o jsonpath={.items[*].spec.nodeName}", "kind-worker kind-worker kind-worker")
    k.shows("describe job render", "Normal Completed ... job-controller Job completed")
    k.run("delete job render")
    k.placed("render", {})


@lab()
def pause_and_restart(k: Cluster) -> None:
    images = "get pods -o jsonpath={.items[*].spec.containers[0].image}"
    k.apply(deployment("web", 2))
    k.run("rollout status deployment/web --timeout=20s")
    k.says("rollout pause deployment/web", "deployment.apps/web paused")
    k.run("set image deployment/web main=nginx:1.28")
    k.run("scale deployment web --replicas=3")
    k.until(images, "nginx:1.27 nginx:1.27 nginx:1.27")
    k.shows("describe deployment web", "Progressing Unknown DeploymentPaused")
    k.refuses("rollout restart deployment/web", "can't restart paused deployment")
    k.run("annotate deployment web kubernetes.io/change-cause=newer")
    k.says("rollout resume deployment/web", "deployment.apps/web resumed")
    k.until(images, "nginx:1.28 nginx:1.28 nginx:1.28")
    before = set(k.run("get pods -o name").split())
    k.says("rollout restart deployment/web", "deployment.apps/web restarted")
    k.eventually(lambda: before.isdisjoint(k.run("get pods -o name").split()), "all pods replaced")
    k.shows("rollout history deployment/web", "2 newer\n3 newer")
    k.shows("rollout history deployment/web --revision=1", "Image: nginx:1.27")
    k.run("rollout undo deployment/web --to-revision=1")
    k.until(images, "nginx:1.27 nginx:1.27 nginx:1.27")


@lab()
def stateful_partition(k: Cluster) -> None:
    def images(*tags: int) -> None:
        k.until("get pods -l app=db -o jsonpath={..spec.containers[0].image}", " ".join(f"nginx:1.{t}" for t in tags))

    def partition(ordinal: int) -> None:
        k.run(f"patch sts db -p {quoted({'spec': {'updateStrategy': {'rollingUpdate': {'partition': ordinal}}}})}")

    k.apply(workload("StatefulSet", template("db"), replicas=3, serviceName="db"))
    k.running("db", 3)
    partition(2)
    k.run("set image statefulset/db main=nginx:1.28")
    images(27, 27, 28)
    k.shows(
        "rollout status statefulset/db --timeout=20s", "partitioned roll out complete: 1 new pods have been updated"
    )
    k.run("delete pod db-0")
    images(27, 27, 28)
    partition(0)
    images(28, 28, 28)
    k.says("get controllerrevisions --no-headers --sort-by=.revision", "db-... statefulset.apps/db 1 ...\ndb-... 2 ...")
    k.says("rollout undo statefulset/db", "statefulset.apps/db rolled back")
    images(27, 27, 27)
    k.refuses(
        f"patch sts db -p {quoted({'spec': {'serviceName': 'x'}})}", "updates to statefulset spec for fields other"
    )

    k.apply(workload("DaemonSet", template("agent")))
    k.running("agent", 2)
    k.run("set image daemonset/agent main=nginx:1.28")
    k.run("rollout status daemonset/agent --timeout=20s")
    k.says("rollout undo daemonset/agent", "daemonset.apps/agent rolled back")
    k.until("get pods -l app=agent -o jsonpath={..spec.containers[0].image}", "nginx:1.27 nginx:1.27")


@lab()
def indexed_and_suspended_job(k: Cluster) -> None:
    spec = {"completions": 3, "parallelism": 3, "completionMode": "Indexed", "suspend": True}
    k.apply(manifest("batch/v1", "Job", "shards", spec=spec | {"template": template("shards", restartPolicy="Never")}))
    k.until("get job shards --no-headers", "shards Suspended 0/3 ...")
    k.run(f"patch job shards -p {quoted({'spec': {'template': {'spec': {'nodeSelector': ON_WORKER}}}})}")
    k.run(f"patch job shards -p {quoted({'spec': {'suspend': False}})}")
    k.placed("shards", {"kind-worker": 3})
    k.says("get pods -o jsonpath={.items[*].spec.hostname}", "shards-0 shards-1 shards-2")
    name = k.run("get pods -l batch.kubernetes.io/job-completion-index=1 -o name").strip()
    k.run(f"patch {name} --subresource=status --type=merge -p {quoted({'status': {'phase': 'Succeeded'}})}")
    k.until("get job shards -o jsonpath={.status.completedIndexes}", "1")
    k.run(f"patch job shards -p {quoted({'spec': {'suspend': True}})}")
    k.placed("shards", {"Succeeded": 1})
    k.shows("describe job shards", "Normal Resumed ... job-controller Job resumed", "Completed Indexes: 1")

    k.run("create cronjob nightly --image=busybox --schedule='0 3 29 2 *' -- date")
    k.says("get cronjob --no-headers", "nightly 0 3 29 2 * <none> False 0 <none> ...")
    k.says("create job tonight --from=cronjob/nightly", "job.batch/tonight created")
    k.until("get pods -l job-name=tonight --no-headers", "tonight-... 1/1 Running 0 ...")
