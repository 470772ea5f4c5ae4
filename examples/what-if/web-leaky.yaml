# It fits and rolls out, then outgrows its memory limit.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {moorage/usage: "memory=512Mi..4Gi,over=1h"}
    spec:
      containers:
        - name: web
          image: example.com/web:3
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
