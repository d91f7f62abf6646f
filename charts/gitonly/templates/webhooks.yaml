{{- $name := include "gitonly.fullname" . }}
{{- include "gitonly.checkIdentities" . }}
{{- define "gitonly.webhookMetadata" -}}
labels:
  {{- include "gitonly.labels" . | nindent 2 }}
{{- if .Values.tls.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "gitonly.fullname" . }}
{{- end }}
{{- end }}
# No entry sets caBundle, which the guard or cert-manager fills in, or namespaceSelector,
# which AKS rewrites. So Helm and GitOps engines see no drift here.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Mutating webhooks run in the order of their names, and a hold must see what the others made of Git's values.
  name: zz-{{ $name }}
  {{- include "gitonly.webhookMetadata" . | nindent 2 }}
webhooks:
  # Stamps windows, holds fixes, judges ServiceAccounts, and vets the guard's own settings. It fails open, and soon.
  - name: mutate.gitonly.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
    reinvocationPolicy: Never
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: {{ .Values.service.port }}, path: /mutate}
    rules:
      {{- include "gitonly.rules" . | nindent 6 }}
    matchConditions:
      - name: may-be-managed
        expression: |-
          {{- include "gitonly.mayBeManaged" . | nindent 10 }} ||
          {{ include "gitonly.isOwnConfig" . }}
      - name: not-kubernetes-itself
        expression: |-
          !{{ include "gitonly.isSystem" . }} ||
          {{ include "gitonly.isOwnConfig" . }}
      - name: not-an-engines-usual-write
        expression: |-
          !({{ include "gitonly.isSurelyEngine" . | indent 10 | trim }}) ||
          {{- include "gitonly.showsHandWork" . | nindent 10 }} ||
          {{ include "gitonly.isOwnConfig" . }}
  {{- include "gitonly.signOffWebhook" . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- include "gitonly.webhookMetadata" . | nindent 2 }}
webhooks:
  # Fails closed. It refuses an engine's write in which a fix was not kept and, when enforcing, judges people.
  - name: validate.gitonly.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: {{ .Values.service.port }}, path: /validate}
    rules:
      {{- include "gitonly.rules" . | nindent 6 }}
    matchConditions:
      - name: may-be-managed
        expression: |-
          {{- include "gitonly.mayBeManaged" . | nindent 10 }}
      - name: not-kubernetes-itself
        expression: |-
          !{{ include "gitonly.isSystem" . }}
      {{- /* The guard reads this name, to know whether it will see a person's write a second time. */}}
      {{- if eq (lower .Values.mode) "enforce" }}
      - name: a-person-or-a-hold
        expression: |-
          {{- include "gitonly.isPerson" . | nindent 10 }} ||
      {{- else }}
      - name: a-hold
        expression: |-
      {{- end }}
          {{- include "gitonly.endangersHold" . | nindent 10 }}
      - name: not-the-guard-itself
        expression: |-
          !({{ include "gitonly.isOwnObject" . | indent 10 | trim }})
  {{- include "gitonly.deletionsWebhook" . | nindent 2 }}
