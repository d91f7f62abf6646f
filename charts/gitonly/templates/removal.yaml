{{- $name := include "gitonly.fullname" . }}
# Only the guard ends a pause and holds a grown volume, so it must not be removed meanwhile. It notes that in the Coverage
# record, and the API server reads the note itself. So this needs no pod, and it works while the guard is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-removal
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  # With no CRD there is no record, and nothing to protect.
  failurePolicy: Ignore
  paramKind: {apiVersion: gitonly.dev/v1alpha1, kind: Coverage}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}}
    objectSelector: {}
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [{{ $name }}-uninstall], scope: "*"}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [secrets], scope: "*"}
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: "*"}
      - operations: [DELETE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [zz-{{ $name }}]
        scope: "*"
  matchConditions:
    # Helm marks its release before it runs a hook, and would not upgrade a release that a refusal had left so.
    - name: of-secrets-only-the-start-of-an-uninstall
      expression: |-
        request.kind.kind != 'Secret' || object.metadata.name.startsWith({{ printf "sh.helm.release.v1.%s.v" .Release.Name | toJson }}) &&
          object.metadata.?labels.?status.orValue('') == 'uninstalling'
  variables:
    - {name: inUse, expression: "params.metadata.?labels[?'gitonly.dev/seal'].orValue(params.metadata.uid) == params.metadata.uid ? params.?status.?inUse.orValue('') : ''"}
    - {name: onlyWarns, expression: "request.kind.kind == 'MutatingWebhookConfiguration'"}
  validations:
    - reason: Forbidden
      expression: |-
        variables.inUse == '' || !variables.onlyWarns && {{ include "gitonly.isEmergency" . }}
      messageExpression: |-
        'gitonly is still needed. ' + variables.inUse + (variables.onlyWarns ? '' :
          ' To remove it all the same, as when the guard is down, first run `kubectl delete validatingadmissionpolicybinding {{ $name }}-removal`.') +
          ' Once it is gone, `kubectl gitonly doctor` shows what is left to mend'
{{- /* Deleting the webhooks is an admin's way out of trouble, so it is never refused. Every way of uninstalling does it, and so gets the warning. */}}
{{- range $suffix, $action := dict "removal" "Deny" "removal-warning" "Warn" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels:
    {{- include "gitonly.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-removal
  validationActions: [{{ $action }}]
  paramRef: {name: cluster, parameterNotFoundAction: Allow}
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    {{ ternary "excludeResourceRules" "resourceRules" (eq $action "Deny") }}:
      - {operations: [DELETE], apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], resources: ["*"], scope: "*"}
{{- end }}
---
# Helm, Flux and Argo CD create this before they remove anything, and stop if the policy refuses it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
