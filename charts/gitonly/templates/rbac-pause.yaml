{{- if ne (toString .Values.rbac.pause) "false" }}
{{- $name := include "gitonly.fullname" . }}
# To start a rollback, to mark and end a pause, and to repeat a sync that the guard stopped. RBAC cannot limit a patch to a field, so the policy below does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-pause
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - {apiGroups: [argoproj.io], resources: [applications, applicationsets/status], verbs: [patch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [patch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [patch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-pause
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-pause}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
  {{- if (.Values.link).enabled }}
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}-link}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-pause
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # The defaults are spelled out, or an engine that applies this server-side would see drift.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [argoproj.io, kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io]
        apiVersions: ["*"]
        scope: "*"
        resources: [applications, applicationsets/status, kustomizations, helmreleases, gitrepositories, ocirepositories]
  matchConditions:
    - name: the-guard-or-the-link
      expression: {{ include "gitonly.isGuard" . }} || {{ include "gitonly.isLink" . }}
  variables:
    # Each part is a map before the write, the same map after it, and the keys in them that may differ.
    - name: parts
      expression: >-
        [[dyn(oldObject), dyn(object), dyn(['metadata', 'spec', 'operation', 'status'])],
         [dyn(oldObject.?status.orValue({})), dyn(object.?status.orValue({})), dyn(['operationState', 'applicationStatus'])],
         [dyn(oldObject.metadata), dyn(object.metadata), dyn(['annotations', 'generation', 'managedFields'])],
         [dyn(oldObject.metadata.?annotations.orValue({})), dyn(object.metadata.?annotations.orValue({})),
          dyn(['argocd.argoproj.io/refresh', 'gitonly.dev/paused-until', 'reconcile.fluxcd.io/requestedAt', 'reconcile.fluxcd.io/resetAt',
               'gitonly.dev/break-glass-held', 'gitonly.dev/break-glass-held-until'])],
         [dyn(oldObject.spec), dyn(object.spec), dyn(['suspend', 'ref', 'chart'])],
         [dyn(oldObject.spec.?ref.orValue({})), dyn(object.spec.?ref.orValue({})), dyn(['commit', 'digest'])],
         [dyn(oldObject.spec.?chart.orValue({})), dyn(object.spec.?chart.orValue({})), dyn(['spec'])],
         [dyn(oldObject.spec.?chart.?spec.orValue({})), dyn(object.spec.?chart.?spec.orValue({})), dyn(['version'])]]
  validations:
    - message: gitonly may only refresh an owner, pause or roll back an Application, and change a Flux owner's suspension or its source's pin.
      expression: >-
        variables.parts.all(part,
          part[0].all(key, key in part[2] || key in part[1]) &&
          part[1].all(key, key in part[2] || key in part[0] && part[0][key] == part[1][key]))
    - message: gitonly may only remove the state of an operation, and make an Application wait for its turn in a RollingSync.
      expression: >-
        (!object.?status.?operationState.hasValue() || object.?status.?operationState == oldObject.?status.?operationState) &&
        object.?status.?applicationStatus.orValue([]).all(entry, entry.status == 'Waiting' || entry in oldObject.status.applicationStatus)
    # The history lacks a commit that merged a fix, since Argo CD had nothing to sync for it.
    - message: gitonly may only sync an Application to the sources of an entry of its history, at a commit or a version, or repeat its last sync.
      expression: >-
        !has(object.operation) || has(oldObject.operation) && object.operation == oldObject.operation ||
        object.?operation == oldObject.?status.?operationState.?operation ||
        !has(object.operation.sync.manifests) && oldObject.status.history.exists(entry,
          ['source', 'sources'].all(key, entry[?key] == object.operation.sync[?key]) && (
            ['revision', 'revisions'].all(key, entry[?key] == object.operation.sync[?key]) ||
            object.operation.sync.?revisions.orValue([object.operation.sync.?revision.orValue('')]).all(revision,
              revision.matches('^([0-9a-f]{40}|(sha256:)?[0-9a-f]{64}|v?[0-9]+[.][0-9]+[.][0-9]+([-+].+)?)$'))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-pause
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-pause
  validationActions: [Deny]
{{- end }}
