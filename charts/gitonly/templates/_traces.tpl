{{/*
Which of an engine's writes the API server sends to the guard. It goes by the traces that fixes leave on their
objects, which internal/breakglass/trace describes. TestAnEngineMeetsTheGuardOnlyWhereThereIsATrace tries each of these.
*/}}

{{/* The accounts that only an engine writes with. The adapters' Identities have the same names. */}}
{{- define "gitonly.isLocalEngine" -}}
{{- $accounts := list }}
{{- range $namespace := .Values.argocd.namespaces }}
  {{- range list "*argocd-application-controller" "*applicationset-controller" }}
    {{- $accounts = append $accounts (printf "system:serviceaccount:%s:%s" $namespace .) }}
  {{- end }}
{{- end }}
{{- range $namespace := .Values.flux.namespaces }}
  {{- range list "kustomize-controller" "helm-controller" "source-controller" "notification-controller" "image-reflector-controller" "image-automation-controller" "source-watcher" }}
    {{- $accounts = append $accounts (printf "system:serviceaccount:%s:%s" $namespace .) }}
  {{- end }}
{{- end }}
{{- include "gitonly.userIsOneOf" $accounts }}
{{- end -}}

{{/* An engine in any other namespace: an account with its name, and with a right that no tenant can grant. internal/gitops/installs asks the same. */}}
{{- define "gitonly.isFoundEngine" -}}
request.userInfo.username.startsWith('system:serviceaccount:') && (
  request.userInfo.username.endsWith('argocd-application-controller') ?
    authorizer.group('argoproj.io').resource('applications').check('update').allowed() :
  request.userInfo.username.endsWith(':kustomize-controller') ?
    authorizer.group('kustomize.toolkit.fluxcd.io').resource('kustomizations').check('update').allowed() :
  request.userInfo.username.endsWith(':helm-controller') &&
    authorizer.group('helm.toolkit.fluxcd.io').resource('helmreleases').check('update').allowed())
{{- end -}}

{{/* The accounts that an engine may share with its UI. */}}
{{- define "gitonly.isSharedEngine" -}}
{{- $accounts := append (default list .Values.identities.engines) "system:serviceaccount:kube-system:argocd-manager" }}
{{- range .Values.flux.namespaces }}{{ $accounts = append $accounts (printf "system:serviceaccount:%s:flux-operator" .) }}{{ end }}
{{- include "gitonly.userIsOneOf" $accounts }}
{{- end -}}

{{/* The writer is an engine, and cannot be a person at its UI. A deletion has no field manager to tell the two apart. */}}
{{- define "gitonly.isSurelyEngine" -}}
{{- $uis := list "argocd-server" "flux-operator-web" | toJson -}}
!{{ include "gitonly.userIsOneOf" .Values.identities.people }} && (
  {{ include "gitonly.isLocalEngine" . }} ||
  {{ include "gitonly.isFoundEngine" . | indent 2 | trim }} ||
  {{ include "gitonly.isSharedEngine" . }} && object != null && (has(request.options.fieldManager) ?
    !(request.options.fieldManager in {{ $uis }}) :
    !object.metadata.?managedFields.orValue([]).exists(m, m.?manager.orValue('') in {{ $uis }})))
{{- end -}}

{{/* The write could be a hub's engine's, whoever sends it. A hub may have been given a person's own certificate. */}}
{{- define "gitonly.isLikeHubsWrite" -}}
!{{ include "gitonly.userIsOneOf" .Values.identities.people }} &&
  (object == null || request.options.?fieldManager.orValue('') in ['argocd-controller', 'kustomize-controller', 'helm-controller'])
{{- end -}}

{{/*
Which writes of a linked hub's identity wait for the guard. Only the guard knows those identities, so the chart renders this as
an annotation, and the guard makes a match condition of it. internal/admission/filter/hubs.go has the other side.
*/}}
{{- define "gitonly.hubMustWait" -}}
!({{ include "gitonly.isLikeHubsWrite" . }}) ||
{{ include "gitonly.couldEndHold" . }}
{{- end -}}

{{/*
The guard's condition can only take writes out, so a chart that judges no people must itself let in those that may be a hub's.
Only a hub or a cluster admin has this right. An expression that asks the authorizer more than twice exceeds its cost limit.
*/}}
{{- define "gitonly.mayBeHub" -}}
{{ include "gitonly.isLikeHubsWrite" . }} && authorizer.group('gitonly.dev').resource('hubs').check('link').allowed()
{{- end -}}

{{/* An engine may also write as a hub's user, or as any ServiceAccount that an owner names. Only its field manager shows that, and a deletion has none. */}}
{{- define "gitonly.mayBeEngine" -}}
{{- $managers := list "argocd-controller" "argocd-application-controller" "kustomize-controller" "helm-controller" "flux-operator" | toJson -}}
({{ include "gitonly.isLocalEngine" . }} || {{ include "gitonly.isSharedEngine" . }} ||
  object != null && has(request.options.fieldManager) && request.options.fieldManager in {{ $managers }} ||
  request.userInfo.username.startsWith('system:serviceaccount:') && (object == null ||
    object.metadata.?managedFields.orValue([]).exists(m, m.?manager.orValue('') in {{ $managers }} &&
      !oldObject.metadata.?managedFields.orValue([]).exists(before, before.?manager == m.?manager && before.?time == m.?time))))
{{- end -}}

{{- define "gitonly.startsAutomatedSync" -}}
request.kind.kind == 'Application' && object != null && oldObject != null &&
  object.?operation.?initiatedBy.?automated.orValue(false) && !oldObject.?operation.?initiatedBy.?automated.orValue(false)
{{- end -}}

{{/* Applications have no status subresource, and Argo CD writes their status, its requests and its finalizers all the time. */}}
{{- define "gitonly.isArgoCDsBookkeeping" -}}
request.kind.kind == 'Application' && request.userInfo.username.endsWith('argocd-application-controller') && object != null &&
  ({{ include "gitonly.isLocalEngine" . }} || {{ include "gitonly.isFoundEngine" . | indent 2 | trim }}) &&
  request.options.?fieldManager.orValue('') != 'argocd-controller' && object.?spec == oldObject.?spec &&
  oldObject.metadata.?annotations.orValue({}).all(key, !key.startsWith('gitonly.dev/') || key in object.metadata.?annotations.orValue({}))
{{- end -}}

{{/*
The guard has something to keep in an engine's write, or to learn from it. Besides the guard's own traces, that is so if
the write takes a field from kubectl, or would shrink a volume, which only a hand can have grown.
*/}}
{{- define "gitonly.showsHandWork" -}}
oldObject != null && !has(request.subResource) && (
  {{ include "gitonly.startsAutomatedSync" . | indent 4 | trim }}
  {{- /* Without rbac.pause, the guard cannot put a pause's trace on an Application until it sees this write. */}}
  {{- if ne (toString .Values.rbac.pause) "false" }} && 'gitonly.dev/paused-until' in oldObject.metadata.?annotations.orValue({}){{ end }} ||
  !({{ include "gitonly.isArgoCDsBookkeeping" . | indent 2 | trim }}) && (
    has(oldObject.metadata.annotations) &&
      ['gitonly.dev/break-glass', 'gitonly.dev/break-glass-held', 'gitonly.dev/paused-until', 'gitonly.dev/drifted-at', 'gitonly.dev/let-sync-through'].exists(key,
        key in oldObject.metadata.annotations) ||
    oldObject.metadata.?managedFields.orValue([]).exists(m, has(m.manager) && (
      m.manager.startsWith('gitonly-held-until-') || m.manager == 'gitonly-drifted' ||
      m.manager.startsWith('kubectl') && object != null && !(m in object.metadata.?managedFields.orValue([])))) ||
    request.kind.kind == 'PersistentVolumeClaim' && object != null &&
      quantity(object.spec.?resources.?requests.?storage.orValue('0')).isLessThan(quantity(oldObject.spec.?resources.?requests.?storage.orValue('0')))))
{{- end -}}

{{/*
If it is an engine's, the write could end a fix or a pause. Each trace says when it ends, in a form that sorts as text.
CEL has no clock here, but the API server has just put the time into managedFields. A deletion has no such time.
A dry run passes: Argo CD would remember a refused one as showing no difference, and never roll that commit out.
*/}}
{{- define "gitonly.couldEndHold" -}}
oldObject != null && !has(request.subResource) && !request.?dryRun.orValue(false) && [oldObject.metadata.?annotations.orValue({})].exists(notes,
  (
    ('gitonly.dev/paused-until' in notes ? [notes['gitonly.dev/paused-until']] : []) +
    ({{ include "gitonly.startsAutomatedSync" . | indent 4 | trim }} ? [] :
      (notes[?'gitonly.dev/break-glass'].orValue('').endsWith('Z') ? [notes['gitonly.dev/break-glass']] : []) +
      ('gitonly.dev/break-glass-held' in notes ? [notes[?'gitonly.dev/break-glass-held-until'].orValue('never')] : []) +
      oldObject.metadata.?managedFields.orValue([]).filter(m, m.?manager.orValue('').startsWith('gitonly-held-until-')).map(m,
        m.manager.replace('gitonly-held-until-', '')))
  ).exists(end, object == null || !object.metadata.?managedFields.orValue([]).exists(m, m.?time.orValue('') > end)) &&
  notes[?'gitonly.dev/let-sync-through'].orValue('') == '' && object != oldObject &&
  !{{ include "gitonly.isEmergency" . }})
{{- end -}}

{{/* The write could end a fix or a pause, so it must wait for the guard. */}}
{{- define "gitonly.endangersHold" -}}
{{ include "gitonly.couldEndHold" . }} && (
  {{ include "gitonly.startsAutomatedSync" . | indent 2 | trim }} ||
  {{ include "gitonly.mayBeEngine" . | indent 2 | trim }} &&
  !({{ include "gitonly.isArgoCDsBookkeeping" . | indent 2 | trim }}))
{{- end -}}
