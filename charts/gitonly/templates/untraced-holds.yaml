{{- $name := include "gitonly.fullname" . }}
{{- /* The API server's defaults are spelled out, so that an engine that installs this chart sees no drift. */}}
{{- $defaults := dict "matchPolicy" "Equivalent" "namespaceSelector" dict "objectSelector" dict }}
{{- $deletions := dict "operations" (list "DELETE") "apiGroups" (list "*") "apiVersions" (list "*") "resources" (list "*") "scope" "*" }}
# A record of 0.2.0 can hold a change that nobody can undo, on an object that has no trace. The guard does not see an
# engine's writes to that object, so the API server reads the record, and keeps the engine from forcing Git's value back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-untraced-holds
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  # With no CRD there is no record, and nothing to protect.
  failurePolicy: Ignore
  paramKind: {apiVersion: gitonly.dev/v1alpha1, kind: BreakGlass}
  matchConstraints:
    {{- toYaml $defaults | nindent 4 }}
    resourceRules:
      - {{ toJson $deletions }}
  matchConditions:
    - name: automation
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && !{{ include "gitonly.isSystem" . }}
    - name: no-trace
      expression: "!['gitonly.dev/break-glass', 'gitonly.dev/break-glass-held'].exists(key, key in oldObject.metadata.?annotations.orValue({}))"
  validations:
    - reason: Forbidden
      message: >-
        this object holds a break-glass change that nobody can undo, and deleting it could lose data. Commit that change, or open a
        window on the object, so that gitonly goes on holding it
      expression: >-
        params.metadata.?labels[?'gitonly.dev/seal'].orValue(params.metadata.uid) != params.metadata.uid ||
        !params.?status.?changes.orValue([]).exists(change,
          change.?irreversible.orValue(false) && change.outcome in ['Held', 'Unsettled'] && change.object.?uid.orValue('') == oldObject.metadata.uid)
{{- /* A record is in its object's namespace, for which the empty name stands, or else in its owner's or the guard's. */}}
{{- range $namespace := concat (list "" .Release.Namespace) (default list .Values.flux.namespaces) (default list .Values.argocd.namespaces) | uniq }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-untraced-holds{{ with $namespace }}-{{ . }}{{ end }}
  labels:
    {{- include "gitonly.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-untraced-holds
  validationActions: [Deny]
  paramRef:
    {{- with $namespace }}
    namespace: {{ quote . }}
    {{- end }}
    selector: {matchLabels: {gitonly.dev/state: Unsettled}}
    parameterNotFoundAction: Allow
  matchResources:
    {{- toYaml $defaults | nindent 4 }}
    resourceRules:
      - {{ merge (dict "scope" (ternary "Namespaced" "*" (empty $namespace))) $deletions | toJson }}
{{- end }}
