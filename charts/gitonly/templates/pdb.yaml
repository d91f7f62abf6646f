{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "gitonly.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gitonly.selectorLabels" . | nindent 6 }}
{{- end }}
