{{/* The two webhook entries for gitonly's own records. The guard's dry runs are its probes of whether it is called. */}}

{{- define "gitonly.records" -}}
apiGroups: [gitonly.dev], apiVersions: ["*"], resources: [breakglasses, breakglassparts, auditentries, coverages], scope: "*"
{{- end -}}

{{- define "gitonly.isGuard" -}}
request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "gitonly.fullname" .) | toJson }}
{{- end -}}

{{- define "gitonly.isLink" -}}
request.userInfo.username == {{ printf "system:serviceaccount:%s:%s-link" .Release.Namespace (include "gitonly.fullname" .) | toJson }}
{{- end -}}

{{- define "gitonly.isEmergency" -}}
{{- $emergency := list }}{{ with .Values.identities.emergencyGroup }}{{ $emergency = list (printf "group:%s" .) }}{{ end -}}
{{ include "gitonly.userIsOneOf" $emergency }}
{{- end -}}

{{- define "gitonly.editsRecord" -}}
(object.?spec != oldObject.?spec || object.?status != oldObject.?status || object.?changes != oldObject.?changes)
{{- end -}}

{{/* Marks a new record as restored, stamps a sign-off, refuses any other edit, and records a deletion. It fails open. */}}
{{- define "gitonly.recordsWebhook" -}}
- name: records.gitonly.dev
  {{- include "gitonly.webhook" (list . "") | nindent 2 }}
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  rules:
    - {operations: [CREATE, UPDATE, DELETE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: a-probe-or-someone-elses-write
      expression: |-
        request.operation == 'CREATE' ? !({{ include "gitonly.isGuard" . }}) || request.dryRun :
          !{{ include "gitonly.isSystem" . }} && (request.operation == 'DELETE' || {{ include "gitonly.editsRecord" . }})
{{- end -}}

{{/* Fails closed, so that no sign-off and no deletion passes while the guard is down. A restore does, and so does the emergency group's deletion. */}}
{{- define "gitonly.verifyRecordsWebhook" -}}
- name: verify-records.gitonly.dev
  {{- include "gitonly.webhook" (list . "/verify-records") | nindent 2 }}
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  rules:
    - {operations: [CREATE, UPDATE, DELETE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: a-probe-an-edit-or-a-deletion
      expression: |-
        request.operation == 'CREATE' ? {{ include "gitonly.isGuard" . }} && request.dryRun :
          !{{ include "gitonly.isSystem" . }} &&
          (request.operation == 'DELETE' ? !{{ include "gitonly.isEmergency" . }} : {{ include "gitonly.editsRecord" . }})
{{- end -}}
