# Anyone who can create a claim can tolerate a taint, so a policy says who may.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: premium-gpus}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [resourceclaims]}
  validations:
    - message: only research may tolerate device taints
      expression: >-
        request.namespace == "research" || object.spec.devices.requests.all(r,
          !has(r.exactly.tolerations) && r.?firstAvailable.orValue([]).all(s, !has(s.tolerations)))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: premium-gpus}
spec: {policyName: premium-gpus, validationActions: [Deny]}
---
apiVersion: v1
kind: List
items:
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: premium, namespace: research}
    spec: &premium
      devices:
        requests:
          - name: gpu
            exactly: {deviceClassName: gpu, tolerations: [{key: example.com/premium, operator: Exists}]}
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: premium, namespace: marketing}
    spec: *premium
  - apiVersion: v1
    kind: Pod
    metadata: {name: train, namespace: research}
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: premium}]
      containers: [{name: main, image: example.com/train:1}]
