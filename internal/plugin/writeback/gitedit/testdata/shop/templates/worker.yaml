apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: {{ .Values.gracePeriod }}
      containers:
      - name: worker
        image: registry.example.com/worker:1
