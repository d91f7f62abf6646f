{{- include "gitonly.checkDurations" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gitonly.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
    app.kubernetes.io/component: config
data:
  # The guard reloads this file, so a change needs no restart.
  config.yaml: |
    apiVersion: gitonly.dev/v1alpha1
    kind: Config
    {{- pick .Values "mode" "additions" "ignore" "protectedKeys" "policies" "identities" "breakGlass" "remoteOwners" "argocd" "flux" | toYaml | nindent 4 }}
    {{- /* What 0.1.0 does not know is left out while it has its default, so that its replicas and its plugin can read the file during an upgrade. */}}
    {{- dict "audit" (ternary (omit .Values.audit "maxWindowAge") .Values.audit (eq (toString .Values.audit.maxWindowAge) "397d")) | toYaml | nindent 4 }}
    {{- with .Values.clusterName }}{{ dict "clusterName" . | toYaml | nindent 4 }}{{ end }}
    {{- if .Values.notifications }}{{ include "gitonly.notifications" . | nindent 4 }}{{ end }}
  {{- with .Values.tls.clientCA }}
  client-ca.crt: {{ toJson . }}
  {{- end }}
