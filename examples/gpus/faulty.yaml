apiVersion: resource.k8s.io/v1beta2
kind: DeviceTaintRule
metadata: {name: ecc-errors}
spec:
  deviceSelector: {pool: gpu-1, device: standard-0}
  taint: {key: example.com/faulty, effect: NoExecute}
