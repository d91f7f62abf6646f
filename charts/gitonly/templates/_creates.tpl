{{/*
The webhook entry for creates. Its namespaceSelector spares every other namespace the call, and even the CEL.
It fails open, so a guard that is down stops no create.
*/}}
{{- define "gitonly.createsWebhook" -}}
- name: creates.gitonly.dev
  {{- include "gitonly.webhook" (list . "") | nindent 2 }}
  timeoutSeconds: 2
  namespaceSelector:
    matchExpressions:
      - {key: gitonly.dev/creates, operator: In, values: [warn, deny]}
      # AKS adds these two to a selector that lacks them, which Helm and the engines would take for drift.
      - {key: control-plane, operator: NotIn, values: ["true"]}
      - {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
  rules:
    - {operations: [CREATE], apiGroups: {{ toJson .Values.webhook.apiGroups }}, apiVersions: ["*"], resources: ["*"], scope: Namespaced}
  matchConditions:
    - name: is-kept
      expression: |-
        !(request.kind.group in ['authorization.k8s.io', 'gitonly.dev']) &&
        !(request.kind.group + '/' + request.kind.kind in ['coordination.k8s.io/Lease', '/Event', 'events.k8s.io/Event', '/Binding']) &&
        request.namespace != {{ toJson .Release.Namespace }}
    - name: not-kubernetes-itself
      expression: |-
        !{{ include "gitonly.isSystem" . }}
    - name: may-be-a-person
      expression: |-
        {{- include "gitonly.mayCreateByHand" . | nindent 8 }}
{{- end -}}

{{/*
Leaves out engines and operators. An operator has a pod's token, and none of the field managers in internal/object/fields/tools.go.
An engine that impersonates has its own field manager, and no UID, which every token of a ServiceAccount has.
*/}}
{{- define "gitonly.mayCreateByHand" -}}
{{- $engines := list "argocd-controller" "argocd-application-controller" "kustomize-controller" "helm-controller" "flux-operator" | toJson -}}
{{- $tools := "(?i)^(kubectl.*|helm|mozilla|dashboard|dashboard-api|kubernetes-dashboard|headlamp|headlamp-server|k9s|oc|argocd-server|flux-operator-web)$" | toJson -}}
{{ include "gitonly.userIsOneOf" .Values.identities.people }} ||
!({{ include "gitonly.isSurelyEngine" . | indent 2 | trim }}) &&
!{{ include "gitonly.userIsOneOf" .Values.identities.controllers }} && (
  !request.userInfo.username.startsWith('system:serviceaccount:') ||
  [[request.options.?fieldManager.orValue('')] + object.metadata.?managedFields.orValue([]).map(m, m.?manager.orValue(''))].exists(managers,
    has(request.userInfo.extra) && 'authentication.kubernetes.io/pod-name' in request.userInfo.extra ?
      managers.exists(name, name.matches({{ $tools }})) :
      request.userInfo.?uid.orValue('') != '' || !managers.exists(name, name in {{ $engines }})))
{{- end -}}
