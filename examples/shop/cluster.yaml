# Three workers in two zones, and a control-plane node.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: control-plane
      labels: {kubernetes.io/hostname: control-plane, topology.kubernetes.io/zone: a}
    spec:
      taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
    status: &size
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-1
      labels: {kubernetes.io/hostname: worker-1, topology.kubernetes.io/zone: a}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-2
      labels: {kubernetes.io/hostname: worker-2, topology.kubernetes.io/zone: b}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-3
      labels: {kubernetes.io/hostname: worker-3, topology.kubernetes.io/zone: b}
    status: *size
