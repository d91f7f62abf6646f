{{/*
What the API server sends to the guard. These run in the API server, so a request that they
filter out never waits for the guard, and goes through while it is down.

internal/admission/filter has the validating webhook's conditions in Go, and a test compares the two.

A CEL error would refuse the write, hence the has() before every optional field.
*/}}

{{- define "gitonly.rules" -}}
- operations: [UPDATE, DELETE]
  apiGroups: {{ toJson .Values.webhook.apiGroups }}
  apiVersions: ["*"]
  resources: ["*", "*/scale"]
  scope: "*"
# A write through status can change a built-in kind's annotations, but not a custom resource's.
# The groups are named so that the status of Pods and Nodes matches nothing.
- operations: [UPDATE]
  apiGroups:
    - apiextensions.k8s.io
    - apiregistration.k8s.io
    - apps
    - autoscaling
    - batch
    - flowcontrol.apiserver.k8s.io
    - networking.k8s.io
    - policy
    - resource.k8s.io
  apiVersions: ["*"]
  resources: ["*/status"]
  scope: "*"
- operations: [UPDATE]
  apiGroups: [""]
  apiVersions: ["*"]
  resources:
    - namespaces/finalize
    - namespaces/status
    - persistentvolumeclaims/status
    - persistentvolumes/status
    - pods/resize
    - replicationcontrollers/status
    - resourcequotas/status
    - services/status
  scope: "*"
{{- end -}}

{{/*
The object is marked, has a window or a fix, is of a kind that can be managed without a mark, or was synced by an Argo CD, which
may track by any label. Or an engine is taking back what kubectl replace --force has made from a file with no marks.
*/}}
{{- define "gitonly.mayBeManaged" -}}
{{- $labels := list "kustomize.toolkit.fluxcd.io/name" "helm.toolkit.fluxcd.io/name" "resourceset.fluxcd.controlplane.io/name" .Values.argocd.trackingLabel | compact -}}
oldObject != null && (
  has(oldObject.metadata.annotations) && (
    'argocd.argoproj.io/tracking-id' in oldObject.metadata.annotations ||
    'gitonly.dev/break-glass' in oldObject.metadata.annotations ||
    'gitonly.dev/break-glass-held' in oldObject.metadata.annotations) ||
  has(oldObject.metadata.labels) && (
    {{- range $i, $label := $labels }}{{ if $i }} ||{{ end }}
    {{ toJson $label }} in oldObject.metadata.labels
    {{- end }}) ||
  object != null && has(object.metadata.annotations) && 'gitonly.dev/break-glass' in object.metadata.annotations ||
  request.kind.kind == 'Scale' ||
  request.kind.kind == 'Project' && request.kind.group == 'project.openshift.io' && object == null ||
  {{ include "gitonly.mayRemoveRelease" . | indent 2 | trim }} ||
  request.kind.group + '/' + request.kind.kind in [
    '/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition',
    'argoproj.io/Application', 'argoproj.io/ApplicationSet',
    'kustomize.toolkit.fluxcd.io/Kustomization', 'helm.toolkit.fluxcd.io/HelmRelease', 'fluxcd.controlplane.io/ResourceSet'] ||
  has(oldObject.metadata.managedFields) &&
    oldObject.metadata.managedFields.exists(m, has(m.manager) && (m.manager in ['argocd-controller', 'argocd-application-controller'] ||
      m.manager == 'kubectl-replace' && object != null && object.metadata.?managedFields.orValue([]).exists(next, next.?manager.orValue('') in
        ['argocd-controller', 'argocd-application-controller', 'kustomize-controller', 'helm-controller', 'flux-operator'])))
) && !(request.kind.group + '/' + request.kind.kind in ['coordination.k8s.io/Lease', '/Event', 'events.k8s.io/Event'])
{{- end -}}

{{/*
The first step of helm uninstall, or the deletion of a revision that Flux has deployed. Helm goes on if that step is refused,
so a release that no engine manages can be uninstalled while the guard is down.
*/}}
{{- define "gitonly.mayRemoveRelease" -}}
request.kind.kind == 'Secret' && request.kind.group == '' && oldObject.?type.orValue('') == 'helm.sh/release.v1' && (object != null ?
  object.metadata.?labels.?status.orValue('') == 'uninstalling' :
  oldObject.metadata.?labels.?status.orValue('') == 'deployed' &&
    oldObject.metadata.?managedFields.orValue([]).exists(m, m.?manager.orValue('') == 'helm-controller'))
{{- end -}}

{{/* Given a list of identities, a CEL expression that is true for their requests. */}}
{{- define "gitonly.userIsOneOf" -}}
{{- $names := list }}{{ $patterns := list }}{{ $groups := list }}{{ $tests := list }}
{{- range . }}
  {{- if hasPrefix "group:" . }}{{ $groups = append $groups (trimPrefix "group:" .) }}
  {{- else if contains "*" . }}{{ $patterns = append $patterns (regexQuoteMeta . | replace "\\*" ".*") }}
  {{- else }}{{ $names = append $names . }}
  {{- end }}
{{- end }}
{{- with $names }}{{ $tests = append $tests (printf "request.userInfo.username in %s" (toJson .)) }}{{ end }}
{{- with $patterns }}{{ $tests = append $tests (printf "request.userInfo.username.matches(%s)" (printf "^(%s)$" (join "|" .) | toJson)) }}{{ end }}
{{- with $groups }}{{ $tests = append $tests (printf "has(request.userInfo.groups) && request.userInfo.groups.exists(g, g in %s)" (toJson .)) }}{{ end -}}
({{ join " || " $tests | default "false" }})
{{- end -}}

{{/* A user whom identities.people names in full is a person, whatever the table says. */}}
{{- define "gitonly.isSystem" -}}
{{- $users := list (printf "system:serviceaccount:%s:%s" .Release.Namespace (include "gitonly.fullname" .)) }}
{{- range .Files.Lines "files/system-users.txt" }}
  {{- if and (trim .) (not (hasPrefix "#" .)) }}{{ $users = append $users (first (splitList " " (trim .))) }}{{ end }}
{{- end -}}
({{ include "gitonly.userIsOneOf" $users }}
{{- with .Values.identities.people }} && !(request.userInfo.username in {{ toJson . }}){{ end }})
{{- end -}}

{{/* Refuses an identity that could match nobody. config.checkIdentity has the same rules. */}}
{{- define "gitonly.checkIdentities" -}}
{{- range $list, $entries := pick .Values.identities "engines" "controllers" "people" }}
{{- range $entries }}
  {{- $fault := "" }}
  {{- if not (regexMatch `^\S(.*\S)?$` .) }}{{ $fault = "is empty, or has white space around it" }}
  {{- else if regexMatch `^(?i)groups?:` . }}
    {{- if not (regexMatch `^group:[^*\s][^*]*$` .) }}{{ $fault = "is not group:NAME, with the whole name of one group" }}{{ end }}
  {{- else if regexMatch `^system:(serviceaccounts(:.*)?|masters|authenticated|nodes)$` . }}{{ $fault = "is a group, so it needs group: before it" }}
  {{- else if and (hasPrefix "system:serviceaccount:" .) (not (regexMatch `^system:serviceaccount:([^:/]+:[^:/]+|[^:/]*\*[^:/]*)$` .)) }}
    {{- $fault = "is not system:serviceaccount:NAMESPACE:NAME" }}
  {{- end }}
  {{- if $fault }}{{ fail (printf "identities.%s: %q %s" $list . $fault) }}{{ end }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
Whose writes are refused while the guard is down.
A ServiceAccount may be an operator or a tenant's engine, so it fails open unless it is known to
act for people. Argo CD's UI does, in any namespace, but it must still be able to start, and to ask for a sync.
*/}}
{{- define "gitonly.isPerson" -}}
{{- $identities := .Values.identities -}}
!{{ include "gitonly.isEmergency" . }} && (
  {{ include "gitonly.userIsOneOf" $identities.people }} ||
  !{{ include "gitonly.userIsOneOf" (concat (default list $identities.engines) (default list $identities.controllers)) }} && (
    !request.userInfo.username.startsWith('system:serviceaccount:') ||
    request.userInfo.username.endsWith('argocd-server') && request.kind.kind != 'Application' &&
      !(has(request.namespace) && request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':'))))
{{- end -}}

{{/* The guard's ConfigMap, whoever writes it. The guard refuses settings that it could not use. */}}
{{- define "gitonly.isOwnConfig" -}}
request.kind.kind == 'ConfigMap' && has(request.name) && request.name == {{ include "gitonly.fullname" . | toJson }} && has(request.namespace) && request.namespace == {{ toJson .Release.Namespace }}
{{- end -}}

{{/* What this chart installs, so that Helm can always repair or remove it. The deletion of a collection has no request.name. */}}
{{- define "gitonly.isOwnObject" -}}
has(request.namespace) && request.namespace == {{ toJson .Release.Namespace }} ||
oldObject != null && (
  request.kind.kind == 'CustomResourceDefinition' && oldObject.metadata.name.endsWith('.gitonly.dev') ||
  request.kind.kind in ['ClusterRole', 'ClusterRoleBinding', 'FlowSchema', 'PriorityLevelConfiguration'] &&
    oldObject.metadata.name in {{ list (include "gitonly.fullname" .) (printf "%s-view" (include "gitonly.fullname" .)) (printf "%s-pause" (include "gitonly.fullname" .)) "gitonly-responder" "gitonly-auditor" "gitonly-reviewer" "gitonly-scraper" "gitonly-hub" (printf "%s-link" (include "gitonly.fullname" .)) (printf "%s-scraper" (include "gitonly.fullname" .)) | toJson }})
{{- end -}}
