apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: pay
  name: api
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: app
          image: api:2.8.0
