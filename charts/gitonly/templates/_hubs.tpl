{{/*
The webhook entry by which the guard sees a hub create what the guard may not list. It judges nothing, and fails open.
A rule cannot say "every group but Kubernetes' own", so the guard writes the rules: internal/admission/filter/hidden.go.
*/}}
{{- define "gitonly.hubsWebhook" -}}
- name: hubs.gitonly.dev
  {{- include "gitonly.webhook" (list . "") | nindent 2 }}
  timeoutSeconds: 1
  matchConditions:
    - name: created-as-an-engine-does
      expression: |-
        !request.?dryRun.orValue(false) && request.?namespace.orValue('') != {{ toJson .Release.Namespace }} &&
        object.metadata.?managedFields.orValue([]).exists(m, m.?manager.orValue('') in
          ['argocd-controller', 'argocd-application-controller', 'kustomize-controller', 'helm-controller', 'flux-operator'])
    {{- /* A hub may have been given a token of a local engine's account, but that is bound to no pod. */}}
    - name: not-by-a-local-engines-pod
      expression: |-
        !({{ include "gitonly.isLocalEngine" . }} &&
          'authentication.kubernetes.io/pod-name' in request.userInfo.?extra.orValue({}))
{{- end -}}
