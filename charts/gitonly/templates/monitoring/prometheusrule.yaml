{{- if .Values.monitoring.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gitonly.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labelsWith" (list . .Values.monitoring.alerts.labels) | nindent 4 }}
spec:
  {{- /* The file is not a template, so that a Prometheus without the operator can load it as it is. */}}
  {{- .Files.Get "files/monitoring/alerts.yaml" | replace "gitonly-system" .Release.Namespace | trim | nindent 2 }}
{{- end }}
