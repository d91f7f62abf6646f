{{- $name := include "gitonly.fullname" . }}
{{- $guard := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
{{- /* The API server's defaults are spelled out, so that an engine that installs this chart sees no drift. */}}
{{- $defaults := dict "matchPolicy" "Equivalent" "namespaceSelector" dict "objectSelector" dict }}
{{- $everything := dict "apiGroups" (list "*") "apiVersions" (list "*") "resources" (list "*") "scope" "*" }}
# What an engine may not do during a rollback. The API server checks this itself, so it holds while the guard is down.
# Each RollbackLimit is one rollback. While there is none, no expression is evaluated.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-rollback
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  # A missing CRD must not stop every engine. The guard starts no rollback until it has seen this policy refuse.
  failurePolicy: Ignore
  paramKind: {apiVersion: gitonly.dev/v1alpha1, kind: RollbackLimit}
  matchConstraints:
    {{- toYaml $defaults | nindent 4 }}
    resourceRules:
      - {{ merge (dict "operations" (list "CREATE" "UPDATE" "DELETE")) $everything | toJson }}
  variables:
    - {name: old, expression: dyn(oldObject)}
    - {name: subject, expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"}
    - {name: labels, expression: "variables.subject.metadata.?labels.orValue({})"}
    - {name: annotations, expression: "variables.subject.metadata.?annotations.orValue({})"}
    - {name: kind, expression: "request.kind.group + '/' + request.kind.kind"}
    - {name: home, expression: "variables.kind == '/Namespace' ? variables.subject.metadata.name : request.?namespace.orValue('')"}
    - name: isListed
      expression: >-
        request.kind.kind + '/' + (variables.kind == '/Namespace' ? '' : variables.home) + '/' + variables.subject.metadata.name
          in params.spec.?data.orValue([])
    - name: isHub
      expression: >-
        params.spec.?hubs.orValue([]).exists(hub, request.userInfo.username == hub ||
          hub.endsWith('/*') && request.userInfo.username.startsWith(hub.replace('/*', '/')))
    - name: isStorage
      expression: variables.kind in ['/PersistentVolumeClaim', '/PersistentVolume', '/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition']
    # The limited app that Flux writes the object for, if any. An operator may copy Flux's labels, but not its field manager.
    - name: apps
      expression: >-
        params.spec.apps.filter(app,
          variables.labels[?(app.object.group + '/name')].orValue('') == app.object.name &&
          variables.labels[?(app.object.group + '/namespace')].orValue('') == app.object['namespace'] &&
          (request.operation == 'DELETE'
            ? variables.old.metadata.?managedFields.orValue([]).exists(entry, entry.manager in ['kustomize-controller', 'helm-controller'])
            : dyn(request.options).?fieldManager.orValue('') in ['kustomize-controller', 'helm-controller']))
    # An operator may delete data with its custom resource. A HelmRelease's hooks and its HelmChart lack Helm's annotation, and must be free to go.
    - name: isCustom
      expression: >-
        (request.kind.group.contains('.') && !request.kind.group.endsWith('.k8s.io') || request.kind.group.endsWith('.storage.k8s.io')) &&
        !('helm.toolkit.fluxcd.io/name' in variables.labels && !('meta.helm.sh/release-name' in variables.annotations))
    - name: destroysData
      expression: >-
        variables.kind != 'apps/StatefulSet' ? request.operation == 'DELETE' && (variables.isStorage || variables.isCustom) :
        request.operation == 'DELETE' ? variables.old.spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue('') == 'Delete' :
        request.operation == 'UPDATE' && variables.subject.spec.replicas < variables.old.spec.replicas &&
          variables.subject.spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue('') == 'Delete'
    # Helm never deletes what a chart has in crds/, which it does not annotate.
    - name: isNeverPruned
      expression: >-
        variables.apps.exists(app, !app.prunes || (app.object.kind == 'HelmRelease'
          ? variables.annotations[?'helm.sh/resource-policy'].orValue('') == 'keep' || !('meta.helm.sh/release-name' in variables.annotations)
          : [variables.labels, variables.annotations].exists(keys, keys[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').lowerAscii() == 'disabled')))
  # Each refusal is Forbidden, since an engine that is told to force a change deletes an object whose update is Invalid.
  validations:
    - message: a gitonly rollback deletes no data without --delete-data
      reason: Forbidden
      expression: >-
        params.spec.deleteData || !variables.destroysData || !(variables.isListed || size(variables.apps) > 0) ||
        !variables.isHub && (!request.userInfo.username.startsWith('system:serviceaccount:') || request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))
    - message: a gitonly rollback brings back no storage that Git would then delete, without --delete-data
      reason: Forbidden
      expression: >-
        params.spec.deleteData || request.operation == 'DELETE' || !variables.isStorage || variables.isListed || variables.isNeverPruned ||
        variables.apps.all(app, !app.listed && request.operation == 'UPDATE')
    - message: a gitonly rollback writes only where its responder may break glass
      reason: Forbidden
      # A HelmRelease's own HelmChart has its labels too, and is in the namespace of its source.
      expression: >-
        params.spec.everywhere || variables.apps.all(app, variables.home in app.?namespaces.orValue([]) ||
          app.object.kind == 'HelmRelease' && variables.kind == 'source.toolkit.fluxcd.io/HelmChart' && !('meta.helm.sh/release-name' in variables.annotations))
    # The guard learns from this refusal of its dry run that the API server has the limit.
    - message: this gitonly rollback limit is in force
      reason: Forbidden
      expression: >-
        !(variables.kind == 'gitonly.dev/RollbackLimit' && request.dryRun && request.userInfo.username == {{ toJson $guard }} &&
          variables.old.metadata.name == params.metadata.name && variables.old.spec == params.spec)
{{- $data := list
  (merge (dict "operations" (list "DELETE")) $everything)
  (merge (dict "operations" (list "UPDATE") "apiGroups" (list "apps") "resources" (list "statefulsets")) $everything) }}
{{- $bindings := dict "data" (dict "resourceRules" $data) }}
{{- range $controller := list "kustomize" "helm" }}
  {{- $marked := dict "key" (printf "%s.toolkit.fluxcd.io/name" $controller) "operator" "Exists" }}
  {{- $writes := merge (dict "operations" (list "CREATE" "UPDATE")) $everything }}
  {{- $_ := set $bindings $controller (dict "objectSelector" (dict "matchExpressions" (list $marked)) "resourceRules" (list $writes)) }}
{{- end }}
{{- range $suffix, $match := $bindings }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-rollback-{{ $suffix }}
  labels:
    {{- include "gitonly.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-rollback
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    {{- merge $match $defaults | toYaml | nindent 4 }}
{{- end }}
