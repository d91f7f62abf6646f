apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: checkout
  labels: {tier: web}
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: app
          image: checkout:2.8.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: shop
  name: checkout
data:
  banner: hello
