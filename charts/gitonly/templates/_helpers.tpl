{{- define "gitonly.fullname" -}}
{{- ternary .Release.Name (printf "%s-gitonly" .Release.Name) (contains "gitonly" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "gitonly.selectorLabels" -}}
app.kubernetes.io/name: gitonly
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "gitonly.labels" -}}
{{ include "gitonly.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Given the root and a value, which may be blank, the chart's labels and the value's. The chart's win. */}}
{{- define "gitonly.labelsWith" -}}
{{- merge (include "gitonly.labels" (first .) | fromYaml) (default dict (last .)) | toYaml -}}
{{- end -}}

{{- define "gitonly.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}
