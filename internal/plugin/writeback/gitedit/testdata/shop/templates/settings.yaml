apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  app.yaml: |
    {{- toYaml .Values.settings | nindent 4 }}
