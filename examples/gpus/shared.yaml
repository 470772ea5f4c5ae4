# One 40Gi card in shares of 10Gi. Each notebook asks for 12Gi, and is charged 20Gi.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-1}
spec:
  driver: gpu.example.com
  nodeName: node-1
  pool: {name: node-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: card
      allowMultipleAllocations: true
      capacity:
        memory: {value: 40Gi, requestPolicy: {default: 10Gi, validRange: {min: 10Gi, step: 10Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: share}
spec:
  spec:
    devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, capacity: {requests: {memory: 12Gi}}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebook}
spec:
  replicas: 3
  selector: {matchLabels: {app: notebook}}
  template:
    metadata: {labels: {app: notebook}}
    spec:
      resourceClaims: [{name: gpu, resourceClaimTemplateName: share}]
      containers: [{name: main, image: example.com/notebook:1}]
