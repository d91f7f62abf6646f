{{- $name := printf "%s-secret-marks" (include "gitonly.fullname" .) }}
{{- $labels := list "kustomize.toolkit.fluxcd.io/name" "helm.toolkit.fluxcd.io/name" "resourceset.fluxcd.controlplane.io/name"
  "app.kubernetes.io/instance" "argocd.argoproj.io/instance" .Values.argocd.trackingLabel | compact | uniq }}
# The guard may read no Secret. Before a namespace is deleted, it asks with a dry run whether a Secret there has an engine's mark.
# It learns only whether this policy refuses. internal/guard/secretmarks has the other side.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Secret}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {matchLabels: {gitonly.dev/asks-for: secret-marks}}
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [events], scope: Namespaced}
  matchConditions:
    - name: the-guard
      expression: {{ include "gitonly.isGuard" . | quote }}
  validations:
    - reason: Forbidden
      message: a Secret in this namespace has an engine's mark
      expression: >-
        !('argocd.argoproj.io/tracking-id' in params.metadata.?annotations.orValue({})) &&
        !{{ toJson $labels }}.exists(key, key in params.metadata.?labels.orValue({}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    # Helm's records of releases are large, and have no mark.
    selector: {matchExpressions: [{key: owner, operator: NotIn, values: [helm]}]}
    parameterNotFoundAction: Allow
