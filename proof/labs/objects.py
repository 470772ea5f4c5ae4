"""Changing and deleting objects."""

import json

from proof.controlplane import Object
from proof.labs.admin import Cluster, lab
from proof.labs.parts import (
    ON_WORKER,
    container,
    deployment,
    manifest,
    pod,
    quoted,
    template,
    workload,
)


@lab()
def apply_diff_and_patch(k: Cluster) -> None:
    def web(image: str, **env: str) -> Object:
        variables = [{"name": name, "value": value} for name, value in env.items()]
        return deployment("web", 1, containers=[container(image=image) | {"env": variables}])

    def spec(path: str) -> str:
        return f"get deployment web -o jsonpath={{.spec.template.spec.{path}}}"

    def patch(kind: str, **fields: object) -> str:
        return f"patch deployment web --type={kind} -p {quoted({'spec': {'template': {'spec': fields}}})}"

    first, second = web("nginx:1.27", KEEP="1", DROP="1"), web("nginx:1.28", KEEP="2")
    k.says("apply --dry-run=server -f -", "deployment.apps/web created (server dry run)", first)
    k.says("get deployments -o name", "")
    k.says("apply -f -", "deployment.apps/web created", first)
    k.says("apply -f -", "deployment.apps/web unchanged", first)
    k.run("rollout status deployment/web --timeout=20s")
    k.says("diff -f -", "", first)

    difference = k.attempt("diff -f -", second)
    changed = {" ".join(line.split()) for line in difference.out.splitlines()}
    k.expect(difference.code == 1, "exit status 1")
    k.expect({"- generation: 1", "+ generation: 2", "- image: nginx:1.27", "+ image: nginx:1.28"} <= changed, "a diff")
    k.says(spec("containers[0].image"), "nginx:1.27")

    # Applying again removes what the file dropped, and keeps what someone else added.
    k.says(patch("strategic", containers=[container("proxy", "envoy:1")]), "deployment.apps/web patched")
    k.says("apply -f -", "deployment.apps/web configured", second)
    k.says(spec("containers[*].image"), "envoy:1 nginx:1.28")
    k.says(spec("containers[1].env"), '[{"name":"KEEP","value":"2"}]')

    k.run(patch("merge", containers=[container("only", "caddy:2")]))
    k.says(spec("containers[*].name"), "only")
    k.says(patch("strategic", restartPolicy="Always"), "deployment.apps/web patched (no change)")
    steps = [{"op": "test", "path": "/spec/replicas", "value": 1}, {"op": "add", "path": "/spec/replicas", "value": 2}]
    k.says(f"patch deployment web --type=json -p {quoted(steps)}", "deployment.apps/web patched")
    k.refuses(f"patch deployment web --type=json -p {quoted(steps)}", "The request is invalid")
    k.until("get pods -o jsonpath={.items[*].spec.containers[*].image}", "caddy:2 caddy:2")
    k.refuses("patch deployment web -p " + quoted({"spec": {"selector": {"matchLabels": {"a": "b"}}}}), "is immutable")


@lab()
def server_side_apply(k: Cluster) -> None:
    def applying(manager: str) -> str:
        return f"apply --server-side --field-manager={manager} -f -"

    applied, replicas = "deployment.apps/web serverside-applied", "get deployment web -o jsonpath={.spec.replicas}"
    k.says(applying("pipeline"), applied, deployment("web", 2, nodeSelector=ON_WORKER))
    k.placed("web", {"kind-worker": 2})
    three = manifest("apps/v1", "Deployment", "web", spec={"replicas": 3})
    k.refuses(applying("autoscaler"), 'Apply failed with 1 conflict: conflict with "pipeline": .spec.replicas', three)
    k.says(replicas, "2")
    k.says(applying("autoscaler") + " --force-conflicts", applied, three)
    k.placed("web", {"kind-worker": 3})

    # What the pipeline stops stating goes if it was the pipeline's alone, and stays if it is another's.
    k.says(applying("pipeline"), applied, workload("Deployment", template("web")))
    k.says(replicas, "3")
    k.says("get deployment web -o jsonpath={.spec.template.spec.nodeSelector}", "")
    entries = json.loads(k.run("get deployment web -o json --show-managed-fields"))["metadata"]["managedFields"]
    owned = {entry["manager"]: entry["fieldsV1"] for entry in entries if entry["operation"] == "Apply"}
    k.expect(owned.keys() == {"pipeline", "autoscaler"}, "two managers that apply")
    k.expect(owned["autoscaler"] == {"f:spec": {"f:replicas": {}}}, "the autoscaler to own the replicas alone")


@lab()
def deletion(k: Cluster) -> None:
    k.apply(deployment("background", 2), deployment("foreground", 2), deployment("orphan", 2))
    k.until("get pods --no-headers", "... 1/1 Running 0 ...\n" * 6)
    k.says("delete deployment background", 'deployment.apps "background" deleted from default namespace')
    k.until("get replicasets,pods -l app=background -o name", "")
    k.run("delete deployment foreground --cascade=foreground --timeout=30s")
    k.says("get replicasets,pods -l app=foreground -o name", "")
    k.run("delete deployment orphan --cascade=orphan --timeout=30s")
    k.says("get replicasets --no-headers -o custom-columns=A:.spec.replicas,B:.metadata.ownerReferences", "2 <none>")
    survivors = k.run("get pods -o name")
    k.apply(deployment("orphan", 2))
    k.until("get replicasets -o jsonpath={.items[*].metadata.ownerReferences[*].name}", "orphan")
    k.says("get pods -o name", survivors)

    k.run("create namespace trial")
    k.run("create deployment demo --image=nginx --replicas=2 -n trial")
    k.run("create configmap settings --from-literal=mode=fast -n trial")
    k.running("demo", 2, "-n trial")
    k.says("delete namespace trial --timeout=50s", 'namespace "trial" deleted')
    k.says("get deployments,replicasets,pods,configmaps -n trial -o name", "")
    k.refuses("get namespace trial", 'namespaces "trial" not found')
    k.refuses("delete namespace default", 'namespaces "default" is forbidden: this namespace may not be deleted')


@lab()
def services_and_settings(k: Cluster) -> None:
    k.run("create deployment web --image=nginx --port=80")
    k.says("expose deployment web --port=8080 --target-port=80", "service/web exposed")
    k.shows("get all -l app=web", "service/web ClusterIP 10.96... <none> 8080/TCP", "deployment.apps/web 1/1 1 1")
    k.run(f"patch service web -p {quoted({'spec': {'type': 'NodePort'}})}")
    k.says("get service web -o wide --no-headers", "web NodePort 10.96... <none> 8080:3.../TCP ... app=web")
    k.refuses(f"patch service web -p {quoted({'spec': {'clusterIP': '10.96.9.9'}})}", "may not change once set")
    k.run("create service nodeport one --tcp=80 --node-port=30080")
    k.refuses("create service nodeport two --tcp=80 --node-port=30080", "30080: provided port is already allocated")
    k.run("create service clusterip headless --clusterip=None")
    k.says("get service headless --no-headers", "headless ClusterIP None <none> <none> ...")

    k.apply(manifest("v1", "Secret", "login", stringData={"password": "hunter2"}))
    k.says("get secret login -o jsonpath='{.type} {.data} {.stringData}'", 'Opaque {"password":"aHVudGVyMg=="}')
    k.apply(manifest("v1", "ConfigMap", "fixed", data={"a": "1"}, immutable=True))
    k.refuses(
        f"patch cm fixed -p {quoted({'data': {'a': '2'}})}", "data: Forbidden: field is immutable when `immutable`"
    )
    k.run("set env deployment/web --from=configmap/fixed")
    k.shows("set env deployment/web --list", "# A from configmap fixed, key a")
    k.run("create serviceaccount robot")
    k.run("create role reader --verb=get,list --resource=pods")
    k.run("create rolebinding robot --role=reader --serviceaccount=default:robot")
    k.says("get rolebinding robot -o wide --no-headers", "robot Role/reader ... default/robot")
    k.run("autoscale deployment web --min=1 --max=3 --cpu=80%")
    k.says("get hpa --no-headers", "web Deployment/web cpu: <unknown>/80% 1 3 0 ...")
    k.says("get horizontalpodautoscalers.v1.autoscaling web -o jsonpath={.spec.targetCPUUtilizationPercentage}", "80")
    k.run("create ingress shop --rule=shop.example.com/=web:8080")
    k.says("get ingress --no-headers", "shop <none> shop.example.com 80 ...")


@lab()
def replace_and_conflicts(k: Cluster) -> None:
    settings = manifest("v1", "ConfigMap", "settings", data={"mode": "slow"})
    k.run("create -f -", settings)
    k.refuses(
        "create -f -", '(AlreadyExists): error when creating "STDIN": configmaps "settings" already exists', settings
    )
    read = json.loads(k.run("get configmap settings -o json"))
    version = "get configmap settings -o jsonpath={.metadata.resourceVersion}"
    k.says("replace -f -", "configmap/settings replaced", read)
    k.says(version, read["metadata"]["resourceVersion"])
    k.run("replace -f -", read | {"data": {"mode": "fast"}})
    stale = 'Operation cannot be fulfilled on configmaps "settings": the object has been modified; please apply your'
    k.refuses("replace -f -", stale, read)
    k.refuses(f"label configmap settings a=b --resource-version={read['metadata']['resourceVersion']}", stale)
    k.refuses("replace -f -", 'configmaps "other" not found', manifest("v1", "ConfigMap", "other"))

    k.apply(pod("solo"))
    k.running("solo", 1)
    k.refuses("apply -f -", "pod updates may not change fields other than", pod("solo", {"cpu": "1"}))
    k.says(
        "replace --force -f -",
        'pod "solo" deleted from default namespace\npod/solo replaced',
        pod("solo", {"cpu": "1"}),
    )
    k.says("get pod solo -o jsonpath={.status.qosClass}", "Burstable")

    k.apply(deployment("web", 1))
    k.run("rollout status deployment/web --timeout=20s")
    k.refuses("scale deployment web --current-replicas=5 --replicas=2", "Expected replicas to be 5, was 1")
    k.run("scale deployment web --current-replicas=1 --replicas=2")
    k.until("get deployment web --subresource=scale", "NAME DESIRED AVAILABLE AGE\nweb 2 2 ...")
    k.says("get deployment web --subresource=scale -o jsonpath={.status.selector}", "app=web")
    generated = manifest("v1", "ConfigMap", "", metadata={"generateName": "draft-"})
    k.says("create -f - -o name", "configmap/draft-...", generated)


@lab()
def finalizers(k: Cluster) -> None:
    k.run("create namespace held")
    k.apply(
        manifest("v1", "ConfigMap", "", metadata={"name": "c", "namespace": "held", "finalizers": ["example.com/a"]})
    )
    k.says("delete configmap c -n held --dry-run=server", 'configmap "c" deleted from held namespace (server dry run)')
    k.says("get configmap c -n held -o jsonpath={.metadata.deletionTimestamp}", "")
    k.run("delete namespace held --wait=false")
    k.says("get namespace held --no-headers", "held Terminating ...")
    k.until("get configmap c -n held -o jsonpath={.metadata.deletionGracePeriodSeconds}", "0")
    k.refuses(
        "create configmap d -n held", "unable to create new content in namespace held because it is being terminated"
    )
    k.refuses(
        f"patch configmap c -n held -p {quoted({'metadata': {'finalizers': ['example.com/b']}})}",
        'no new finalizers can be added if the object is being deleted, found new finalizers []string{"example.com/b"}',
    )
    k.run(f"patch configmap c -n held --type=json -p {quoted([{'op': 'remove', 'path': '/metadata/finalizers'}])}")
    k.run("wait --for=delete namespace/held --timeout=50s")

    uid = k.run("create configmap owner -o jsonpath={.metadata.uid}")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}
    k.apply(manifest("v1", "Secret", "", metadata={"name": "owned", "ownerReferences": [owner]}))
    options = {"kind": "DeleteOptions", "apiVersion": "v1", "preconditions": {"uid": "0"}}
    k.refuses("delete --raw /api/v1/namespaces/default/configmaps/owner -f -", f"UID in ...{uid}", json.dumps(options))
    k.run("delete configmap owner")
    k.until("get secrets -o name", "")


@lab()
def field_validation_and_handover(k: Cluster) -> None:
    typo = workload("Deployment", template("web"), replicas=2, replica=3)
    k.refuses(
        "create -f -", 'cannot be handled as a Deployment: strict decoding error: unknown field "spec.replica"', typo
    )
    k.warns("create --validate=warn --dry-run=server -f -", 'unknown field "spec.replica"', typo)
    k.says("create --validate=false --dry-run=server -f - -o jsonpath='{.spec.replica} {.spec.replicas}'", "2", typo)
    k.refuses("create -f -", "into Go struct field DeploymentSpec.spec.replicas of type int32", deployment("web", "2"))
    k.refuses("create -f -", "quantities must match the regular expression", pod("big", {"memory": "1GB"}))
    k.refuses("create configmap Bad_Name", 'ConfigMap "Bad_Name" is invalid: metadata.name: Invalid value: "Bad_Name"')

    # What client-side apply set passes to server-side apply, which can then drop it.
    k.apply(deployment("web", 2, nodeSelector=ON_WORKER))
    k.warns(f"patch deployment web -p {quoted({'spec': {'replica': 3}})}", 'unknown field "spec.replica"')
    k.refuses(
        f"patch deployment web -p {quoted({'spec': {'replicas': 'x'}})}", "The request is invalid: patch: Invalid value"
    )
    k.run("apply --server-side -f -", deployment("web", 3, nodeSelector=ON_WORKER))
    k.run("apply --server-side -f -", deployment("web", 3))
    k.says("get deployment web -o jsonpath={.spec.template.spec.nodeSelector}", "")
    k.run("set image deployment/web main=nginx:1.28")
    conflict = 'conflict with "kubectl-set" using apps/v1: .spec.template.spec.containers[name="main"].image'
    k.refuses("apply --server-side -f -", conflict, deployment("web", 3))
    k.run("scale deployment web --replicas=4")
    k.refuses("apply --server-side --field-manager=ci -f -", 'with subresource "scale"', deployment("web", 3))
    k.expect(k.attempt("diff --server-side --force-conflicts -f -", deployment("web", 3)).code == 1, "a difference")
