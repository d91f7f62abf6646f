apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  ports:
  - name: cache
    port: {{ .Values.port }}
    targetPort: cache
