{{- $name := include "gitonly.fullname" . }}
{{- include "gitonly.checkIdentities" . }}

{{- /*
Given the root, a kind, a name and its webhooks as YAML, one configuration. The guard compares the stored webhooks with
their digest, so every default of the API server is spelled out. internal/admission/filter/rendered.go has the other side.
*/}}
{{- define "gitonly.configuration" -}}
{{- $root := index . 0 }}{{ $webhooks := index . 3 }}{{ $digested := list }}
{{- range fromYamlArray $webhooks }}{{ $digested = append $digested (omit . "namespaceSelector") }}{{ end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index . 1 }}
metadata:
  name: {{ index . 2 }}
  labels:
    {{- include "gitonly.labels" $root | nindent 4 }}
  annotations:
    gitonly.dev/rendered: {{ $digested | toJson | sha256sum | quote }}
    {{- if hasPrefix "Validating" (index . 1) }}
    gitonly.dev/hub-must-wait: |-
      {{- include "gitonly.hubMustWait" $root | nindent 6 }}
    {{- end }}
    {{- if $root.Values.tls.certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/{{ include "gitonly.fullname" $root }}
    {{- end }}
webhooks:
  {{- $webhooks | nindent 2 }}
{{- end }}

{{- /* Given the root and a path, what all entries have in common. One with no path fails open, and has effects. */}}
{{- define "gitonly.webhook" -}}
{{- $root := first . }}{{ $path := last . -}}
admissionReviewVersions: [v1]
matchPolicy: Equivalent
{{- if $path }}
sideEffects: None
failurePolicy: Fail
{{- else }}
sideEffects: NoneOnDryRun
failurePolicy: Ignore
reinvocationPolicy: Never
{{- end }}
clientConfig:
  service: {namespace: {{ $root.Release.Namespace | quote }}, name: {{ include "gitonly.fullname" $root }}, port: {{ $root.Values.service.port }}{{ with $path }}, path: {{ . }}{{ end }}}
{{- end }}

{{- define "gitonly.mutatingWebhooks" -}}
# Judges, records, stamps windows, holds fixes, and vets the guard's own settings. It fails open, and soon.
- name: mutate.gitonly.dev
  {{- include "gitonly.webhook" (list . "") | nindent 2 }}
  timeoutSeconds: 2
  rules:
    {{- include "gitonly.rules" . | nindent 4 }}
  matchConditions:
    - name: may-be-managed
      expression: |-
        {{- include "gitonly.mayBeManaged" . | nindent 8 }} ||
        {{ include "gitonly.isOwnConfig" . }}
    - name: not-kubernetes-itself
      expression: |-
        !{{ include "gitonly.isSystem" . }} ||
        {{ include "gitonly.isOwnConfig" . }}
    - name: not-an-engines-usual-write
      expression: |-
        !({{ include "gitonly.isSurelyEngine" . | indent 8 | trim }}) ||
        {{- include "gitonly.showsHandWork" . | nindent 8 }} ||
        {{ include "gitonly.isOwnConfig" . }}
{{ include "gitonly.recordsWebhook" . }}
{{ include "gitonly.createsWebhook" . }}
{{- if not .Values.noUnlinkedHubs }}
{{ include "gitonly.hubsWebhook" . }}
{{- end }}
{{- end }}

{{- define "gitonly.validatingWebhooks" -}}
# Fails closed. It refuses an engine's write in which a fix was not kept and, when enforcing, a person's that the first missed.
- name: validate.gitonly.dev
  {{- include "gitonly.webhook" (list . "/verify") | nindent 2 }}
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  rules:
    {{- include "gitonly.rules" . | nindent 4 }}
  matchConditions:
    - name: may-be-managed
      expression: |-
        {{- include "gitonly.mayBeManaged" . | nindent 8 }}
    - name: not-kubernetes-itself
      expression: |-
        !{{ include "gitonly.isSystem" . }}
    {{- /* The guard reads this name, to know whether it will see a person's write a second time. */}}
    {{- if eq (lower .Values.mode) "enforce" }}
    - name: a-person-or-a-hold
      expression: |-
        {{- include "gitonly.isPerson" . | nindent 8 }} ||
        {{- include "gitonly.endangersHold" . | nindent 8 }}
    {{- else }}
    - name: a-hold
      expression: |-
        ({{ include "gitonly.isPerson" . | indent 8 | trim }}) ?
          {{- include "gitonly.couldEndHold" . | nindent 10 }} &&
          {{- include "gitonly.mayBeHub" . | nindent 10 }} :
          {{- include "gitonly.endangersHold" . | nindent 10 }}
    {{- end }}
    - name: not-the-guard-itself
      expression: |-
        !({{ include "gitonly.isOwnObject" . | indent 8 | trim }})
{{ include "gitonly.verifyRecordsWebhook" . }}
{{- end }}
# No entry sets caBundle, which the guard or cert-manager fills in, or a namespaceSelector that AKS would rewrite. The mutating ones
# set no path either, since the guard puts a secret there. So Helm and GitOps engines see no drift here.
# Mutating webhooks run in the order of their names, and a hold must see what the others made of Git's values.
{{ include "gitonly.configuration" (list . "MutatingWebhookConfiguration" (printf "zz-%s" $name) (include "gitonly.mutatingWebhooks" .)) }}
---
{{ include "gitonly.configuration" (list . "ValidatingWebhookConfiguration" $name (include "gitonly.validatingWebhooks" .)) }}
