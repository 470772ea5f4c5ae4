"""Discovery, lists and selectors."""

import json

from proof.labs.admin import Cluster, lab


@lab()
def first_look(k: Cluster) -> None:
    k.shows("version", "Server Version: v1.34.")
    k.says(
        "get nodes",
        """NAME STATUS ROLES AGE VERSION
        kind-control-plane Ready control-plane ... v1.34.3
        kind-worker Ready <none> ... v1.34.3
        kind-worker2 Ready <none> ... v1.34.3""",
    )
    k.shows("get nodes -o wide", "VERSION INTERNAL-IP EXTERNAL-IP OS-IMAGE KERNEL-VERSION CONTAINER-RUNTIME")
    k.says(
        "get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints",
        """NAME TAINTS
        kind-control-plane [map[effect:NoSchedule key:node-role.kubernetes.io/control-plane]]
        kind-worker <none>
        kind-worker2 <none>""",
    )
    k.shows("describe node kind-control-plane", "Taints: node-role.kubernetes.io/control-plane:NoSchedule")
    k.shows("get namespaces", "NAME STATUS AGE\ndefault Active", "kube-system Active")
    k.shows(
        "api-resources",
        "pods po v1 true Pod",
        "nodes no v1 false Node",
        "deployments deploy apps/v1 true Deployment",
        "poddisruptionbudgets pdb policy/v1 true PodDisruptionBudget",
        "priorityclasses pc scheduling.k8s.io/v1 false PriorityClass",
        "resourceclaims resource.k8s.io/v1 true ResourceClaim",
        "devicetaintrules resource.k8s.io/v1alpha3 false DeviceTaintRule",
    )
    k.shows("get priorityclasses", "system-cluster-critical 2000000000 false", "system-node-critical 2000001000 false")
    k.shows("explain pod.spec.tolerations", "FIELD: tolerations <[]Toleration>", "tolerationSeconds <integer>")
    k.says("auth can-i create pods", "yes")
    k.says("auth can-i '*' '*' --all-namespaces", "yes")
    k.expect(k.attempt("get pods").err == "No resources found in default namespace.\n", "no pods")
    k.refuses("get pod nothing", 'Error from server (NotFound): pods "nothing" not found')
    k.refuses("get gadgets", 'error: the server doesn\'t have a resource type "gadgets"')
    k.refuses("run lost --image=nginx -n nowhere", 'Error from server (NotFound): namespaces "nowhere" not found')


@lab()
def selectors_and_pages(k: Cluster) -> None:
    k.run("create namespace other")
    for name, labels in (("a", "tier=web,env=prod"), ("b", "tier=web"), ("c", "tier=db,env=dev")):
        k.run(f"run {name} --image=nginx --labels={labels}")
    k.run("run d --image=nginx --labels=tier=db -n other")
    k.run("wait --for=condition=Ready pods --all -A --timeout=20s")
    k.says("get pods -A --chunk-size=1 -o name", "pod/a\npod/b\npod/c\npod/d")
    k.says("get pods -l 'tier in (web,db),env,env notin (dev)' -o name", "pod/a")
    k.says(
        "get pods -A -l '!env' -L tier --no-headers", "default b 1/1 Running 0 ... web\nother d 1/1 Running 0 ... db"
    )
    k.says("get pods a --show-labels --no-headers", "a 1/1 Running 0 ... env=prod,tier=web")
    k.says("get pods -A --field-selector metadata.namespace!=default,spec.restartPolicy=Always -o name", "pod/d")
    k.refuses("get pods --field-selector spec.priority=0", "field label not supported: spec.priority")
    first = json.loads(k.run("get --raw /api/v1/pods?limit=3"))
    k.expect(first["metadata"]["remainingItemCount"] == 1, "one more pod")
    k.run("run e --image=nginx -n other")
    rest = json.loads(k.run(f"get --raw /api/v1/pods?limit=3&continue={first['metadata']['continue']}"))
    k.expect([item["metadata"]["name"] for item in rest["items"]] == ["d"], "the pods as they were at the first page")
    with k.background("get pods -l tier=web -w --output-watch-events") as printed:
        printed("ADDED b 1/1 Running")
        k.run("label pod b tier=db --overwrite")
        printed("DELETED b 1/1 Running")
        k.run("label pod c tier=web --overwrite")
        printed("ADDED c 1/1 Running")
    k.run("delete --raw /api/v1/namespaces/default/pods?labelSelector=tier%3Dweb")
    k.until("get pods -o name", "pod/b")
    k.shows("events --for pod/b --types=Normal", "Normal Scheduled Pod/b Successfully assigned default/b")
    k.shows("get events.events.k8s.io -o jsonpath={.items[*].note}", "Successfully assigned default/b")
