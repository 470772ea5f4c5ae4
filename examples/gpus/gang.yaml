# Two nodes are full of batch work. A gang of two needs both.
apiVersion: v1
kind: List
items:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: training}, value: 100}
  - apiVersion: v1
    kind: Pod
    metadata: {name: batch-1}
    spec: {nodeName: node-1, containers: &gpus [{name: main, image: example.com/job:1, resources: {limits: {nvidia.com/gpu: 8}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: batch-2}
    spec: {nodeName: node-2, containers: *gpus}
  - apiVersion: scheduling.k8s.io/v1alpha2
    kind: PodGroup
    metadata: {name: train}
    spec: {schedulingPolicy: {gang: {minCount: 2}}, priorityClassName: training}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: train}
    spec:
      parallelism: 2
      template:
        spec:
          schedulingGroup: {podGroupName: train}
          priorityClassName: training
          restartPolicy: Never
          containers: *gpus
