{{- if (.Values.link).enabled }}
{{- $name := printf "%s-link" (include "gitonly.fullname" .) }}
{{- $subject := dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" $name | toJson }}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "list") | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
  {{- with .Values.link.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - {apiGroups: [argoproj.io], resources: [applications, applicationsets, appprojects], verbs: [get, list, watch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get, list, watch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get, list, watch]}
  - {apiGroups: [fluxcd.controlplane.io], resources: [resourcesets], verbs: [get, list, watch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets, helmrepositories, helmcharts], verbs: [get, list, watch]}
  - {apiGroups: [source.extensions.fluxcd.io], resources: [artifactgenerators], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  # Its UID names the hub.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  # To find the engines' namespaces.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [list]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [gitonly.dev], resources: [spokes], verbs: [get, list, create, update, delete]}
  # To pause an app for a spoke.
  - {apiGroups: [gitonly.dev], resources: [breakglasses], verbs: [use]}
  {{- if not .Values.link.secretNamespaces }}
  - {{ $secrets }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{{ $subject }}]
{{- range $namespace := append (default list .Values.link.secretNamespaces) .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "gitonly.labels" $ | nindent 4 }}
rules:
  - {{ $secrets }}
  {{- if eq $namespace $.Release.Namespace }}
  # Each pause is a window on a ConfigMap. The policy below keeps the link from all others.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
  - {apiGroups: [gitonly.dev], resources: [breakglasses], verbs: [get, list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "gitonly.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{{ $subject }}]
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # The defaults are spelled out, or an engine that applies this server-side would see drift.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}}
    objectSelector: {}
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], scope: "*"}
  matchConditions:
    - name: the-link
      expression: {{ include "gitonly.isLink" . }}
  validations:
    - message: the link may write only the ConfigMaps that carry its windows
      reason: Forbidden
      expression: request.?name.orValue('').startsWith('gitonly-relay-')
    # The link takes the stamp off in each request, and only the guard puts it back. One that the guard had missed would end the pause.
    - message: no guard has answered
      reason: Forbidden
      expression: >-
        object == null || [object.metadata.?annotations.orValue({})].all(notes, !('gitonly.dev/break-glass' in notes) || 'gitonly.dev/break-glass-by' in notes)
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
{{- end }}
