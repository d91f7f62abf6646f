{{/*
The two webhook entries for gitonly's own records. Given the root, and the entry's name and failure policy, this is their common part.
*/}}
{{- define "gitonly.recordsWebhook" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: {{ index . 2 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service: {namespace: {{ $root.Release.Namespace | quote }}, name: {{ include "gitonly.fullname" $root }}, port: {{ $root.Values.service.port }}, path: /records}
{{- end -}}

{{- define "gitonly.records" -}}
apiGroups: [gitonly.dev], apiVersions: ["*"], resources: [breakglasses, breakglassparts, auditentries, coverages], scope: "*"
{{- end -}}

{{/* A deletion that must not pass unseen: a person's, and automation's of a window that may still hold or pause something. */}}
{{- define "gitonly.deletionNeedsTheGuard" -}}
({{ include "gitonly.isPerson" . }}) ||
!{{ include "gitonly.isEmergency" . }} && (
  request.kind.kind == 'BreakGlassPart' ||
  request.kind.kind == 'BreakGlass' && (
    oldObject.?status.?state.orValue('') in ['Open', 'Unsettled'] || has(oldObject.spec.pause) && !oldObject.?status.?resumedAt.hasValue()))
{{- end -}}

{{- define "gitonly.isEmergency" -}}
{{- $emergency := list }}{{ with .Values.identities.emergencyGroup }}{{ $emergency = list (printf "group:%s" .) }}{{ end -}}
{{ include "gitonly.userIsOneOf" $emergency }}
{{- end -}}

{{/* Stamps a sign-off, refuses any other edit, and judges those deletions. It fails closed. */}}
{{- define "gitonly.signOffWebhook" -}}
- {{ include "gitonly.recordsWebhook" (list . "records.gitonly.dev" "Fail") | indent 2 | trim }}
  rules:
    - {operations: [UPDATE, DELETE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: not-kubernetes-itself
      expression: |-
        !{{ include "gitonly.isSystem" . }}
    - name: an-edit-or-a-deletion-that-needs-the-guard
      expression: |-
        request.operation == 'UPDATE' ? object.?spec != oldObject.?spec || object.?status != oldObject.?status || object.?changes != oldObject.?changes : (
          {{- include "gitonly.deletionNeedsTheGuard" . | nindent 10 }})
{{- end -}}

{{/* Records any other deletion, by the emergency group or by automation, which must pass while the guard is down. */}}
{{- define "gitonly.deletionsWebhook" -}}
- {{ include "gitonly.recordsWebhook" (list . "deletions.gitonly.dev" "Ignore") | indent 2 | trim }}
  rules:
    - {operations: [DELETE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: not-kubernetes-itself
      expression: |-
        !{{ include "gitonly.isSystem" . }}
    - name: any-other-deletion
      expression: |-
        !({{ include "gitonly.deletionNeedsTheGuard" . | indent 8 | trim }})
{{- end -}}
