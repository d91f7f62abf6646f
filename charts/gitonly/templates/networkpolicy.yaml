{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "gitonly.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gitonly.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "webhook" .Values.networkPolicy.webhookFrom "metrics" .Values.networkPolicy.metricsFrom "health" list }}
    - ports:
        - {port: {{ $port }}, protocol: TCP}
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
