{{- if .Values.remoteOwners }}{{ fail "remoteOwners has been removed, since a hub's objects no longer look like orphans: set it to null" }}{{ end }}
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
    {{- pick .Values "clusterName" "mode" "additions" "ignore" "protectedKeys" "policies" "identities" "breakGlass" "audit" "argocd" "flux" | toYaml | nindent 4 }}
    {{- if .Values.noUnlinkedHubs }}
    noUnlinkedHubs: true
    {{- end }}
    {{- if .Values.notifications }}{{ include "gitonly.notifications" . | nindent 4 }}{{ end }}
  {{- with .Values.tls.clientCA }}
  client-ca.crt: {{ toJson . }}
  {{- end }}
