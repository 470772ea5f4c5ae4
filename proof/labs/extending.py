"""Custom resources, kustomize and helm."""

from proof.controlplane import Object
from proof.labs.admin import Cluster, lab
from proof.labs.parts import deployment, manifest, pod, quoted


@lab()
def custom_resource(k: Cluster) -> None:
    k.apply("""
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: nodepools.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {plural: nodepools, singular: nodepool, kind: NodePool, shortNames: [npl]}
          versions:
          - name: v1
            served: true
            storage: true
            additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec: {type: object, properties: {size: {type: integer}, machine: {type: string}}}
        """)
    k.run("wait --for=condition=Established crd/nodepools.example.com --timeout=20s")
    k.until("api-resources --api-group=example.com --no-headers", "nodepools npl example.com/v1 true NodePool")
    small, large = (manifest("example.com/v1", "NodePool", "gpu", spec={"size": n, "machine": "a2"}) for n in (2, 5))
    k.says("apply -f -", "nodepool.example.com/gpu created", small)
    k.says("apply -f -", "nodepool.example.com/gpu configured", large)
    k.says("get npl", "NAME SIZE\ngpu 5")
    k.run(f"patch nodepool gpu --type=merge -p {quoted({'spec': {'machine': None}})}")
    k.says("get nodepool gpu -o jsonpath={.spec}", '{"size":5}')
    k.run("delete crd nodepools.example.com --timeout=30s")
    k.until("api-resources --api-group=example.com --no-headers", "")


@lab(needs="helm")
def helm_release(k: Cluster) -> None:
    k.write("shop/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "0.1.0"})
    k.write("shop/values.yaml", {"replicas": 2, "node": "kind-worker"})
    k.write(
        "shop/templates/deployment.yaml",
        """
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .Release.Name }}
        spec:
          replicas: {{ .Values.replicas }}
          selector: {matchLabels: {app: shop}}
          template:
            metadata: {labels: {app: shop}}
            spec:
              containers: [{name: main, image: "nginx:1.27"}]
              nodeSelector:
                kubernetes.io/hostname: {{ .Values.node }}
        """,
    )
    k.expect("STATUS: deployed" in k.run("helm install shop ./shop --wait --timeout 30s"), "a deployed release")
    k.placed("shop", {"kind-worker": 2})
    k.run("helm upgrade shop ./shop --set replicas=3,node=kind-worker2 --wait --timeout 30s")
    k.placed("shop", {"kind-worker2": 3})
    k.run("helm rollback shop 1 --wait --timeout 30s")
    k.placed("shop", {"kind-worker": 2})
    k.shows("helm list", "shop default 3 ... deployed shop-0.1.0")
    k.says("helm uninstall shop", 'release "shop" uninstalled')
    k.until("get deployments,pods,secrets -o name", "")


@lab()
def custom_status_scale_and_schema(k: Cluster) -> None:
    def queue(**spec: object) -> Object:
        return manifest("example.com/v1", "Queue", "jobs", spec=spec, status={"size": 9})

    k.apply("""
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: queues.example.com}
        spec:
          group: example.com
          scope: Cluster
          names: {plural: queues, kind: Queue}
          versions:
          - name: v1
            served: true
            storage: true
            selectableFields: [{jsonPath: .spec.order}]
            subresources:
              status: {}
              scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec:
                    type: object
                    required: [size]
                    x-kubernetes-validations: [{rule: "self.order == 'fifo' || self.size < 5"}]
                    properties:
                      size: {type: integer, minimum: 1}
                      order:
                        type: string
                        enum: [fifo, lifo]
                        default: fifo
                        x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
                  status: {type: object, properties: {size: {type: integer}}}
        """)
    k.run("wait --for=condition=Established crd/queues.example.com --timeout=20s")
    k.shows("explain queue.spec", "size <integer> -required-")
    k.refuses("apply -f -", "spec.size: Required value", queue())
    k.refuses(
        "apply -f -",
        'The Queue "jobs" is invalid: spec.size: Invalid value: 0: spec.size in body should be greater than or equal',
        queue(size=0),
    )
    k.refuses("apply -f -", 'spec.size in body must be of type integer: "string"', queue(size="1"))
    k.refuses("apply -f -", 'Unsupported value: "any": supported values: "fifo", "lifo"', queue(size=1, order="any"))
    k.refuses("apply -f -", 'strict decoding error: unknown field "spec.sise"', queue(size=1, sise=2))
    k.refuses("apply -f -", "spec: Invalid value:... failed rule: self.order == 'fifo'", queue(size=5, order="lifo"))
    k.run("apply --server-side -f -", queue(size=2))
    k.refuses("apply --server-side -f -", 'spec.order: Invalid value: "...": is immutable', queue(size=2, order="lifo"))
    state = "get queue jobs -o jsonpath='{.metadata.generation} {.spec} {.status}'"
    k.says(state, '1 {"order":"fifo","size":2}')
    k.run(
        f"patch queue jobs --subresource=status --type=merge -p {quoted({'spec': {'size': 7}, 'status': {'size': 2}})}"
    )
    k.run("scale queue jobs --replicas=3")
    k.says(state, '2 {"order":"fifo","size":3} {"size":2}')
    k.says("get queues --field-selector spec.order=fifo", "NAME AGE\njobs ...")
    k.refuses(
        f"patch queue jobs -p {quoted({'spec': {'size': 4}})}",
        "application/strategic-merge-patch+json is not supported",
    )


@lab()
def kustomize_and_prune(k: Cluster) -> None:
    def kustomization(mode: str, *resources: str) -> Object:
        generator = [{"name": "settings", "literals": [f"mode={mode}"]}]
        return {"resources": resources, "labels": [{"pairs": {"part": "shop"}}], "configMapGenerator": generator}

    k.write("shop/web.yaml", deployment("web", 2))
    k.write("shop/cache.yaml", deployment("cache", 1))
    k.write("shop/kustomization.yaml", kustomization("slow", "web.yaml", "cache.yaml"))
    k.says(
        "apply -k shop", "configmap/settings-... created\ndeployment.apps/cache created\ndeployment.apps/web created"
    )
    k.running("web", 2)
    k.write("shop/kustomization.yaml", kustomization("fast", "web.yaml"))
    said = k.run("apply -k shop --prune -l part=shop")
    k.expect("deployment.apps/cache pruned" in said and "web unchanged" in said, "the cache alone to go")
    k.says("get configmaps -l part=shop -o jsonpath={.items[*].data.mode}", "fast")
    k.placed("cache", {})
    k.run("delete -k shop")
    k.until("get deployments,pods,configmaps -o name", "")
    both = {"apiVersion": "v1", "kind": "List", "items": [pod("a"), pod("b")]}
    k.says("apply -f -", "pod/a created\npod/b created", both)
    k.shows("apply view-last-applied pod/a", "image: nginx:1.27")
