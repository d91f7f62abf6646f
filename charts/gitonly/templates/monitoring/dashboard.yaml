{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gitonly.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labelsWith" (list . .Values.monitoring.dashboard.labels) | nindent 4 }}
data:
  gitonly.json: |
    {{- .Files.Get "files/monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
