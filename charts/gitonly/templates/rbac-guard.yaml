{{- if .Values.rbac.scaleGroups }}{{ fail "rbac.scaleGroups has been removed: move its entries to rbac.readGroups, and set it to null" }}{{ end }}
{{- $name := include "gitonly.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  # Owners, and what they point to.
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects]
    verbs: [get, list, watch]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - apiGroups: [fluxcd.controlplane.io]
    resources: [resourcesets]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets, helmrepositories, helmcharts]
    verbs: [get, list, watch]
  - apiGroups: [source.extensions.fluxcd.io]
    resources: [artifactgenerators]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [list, watch]
  # To notice an engine's arrival, and to learn which field a custom resource scales.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # To see whether a change under a window was stored, to read a Scale's parent, and to learn what started a pod. Never Secrets.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [get]
  {{- $builtIn := dict
    "admissionregistration.k8s.io" (list "validatingadmissionpolicies" "validatingadmissionpolicybindings")
    "apiregistration.k8s.io" (list "apiservices")
    "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets")
    "autoscaling" (list "horizontalpodautoscalers")
    "batch" (list "cronjobs" "jobs")
    "discovery.k8s.io" (list "endpointslices")
    "flowcontrol.apiserver.k8s.io" (list "flowschemas" "prioritylevelconfigurations")
    "networking.k8s.io" (list "ingressclasses" "ingresses" "networkpolicies")
    "node.k8s.io" (list "runtimeclasses")
    "policy" (list "poddisruptionbudgets")
    "rbac.authorization.k8s.io" (list "clusterrolebindings" "clusterroles" "rolebindings" "roles")
    "scheduling.k8s.io" (list "priorityclasses")
    "storage.k8s.io" (list "csidrivers" "storageclasses" "volumeattributesclasses") }}
  {{- range $group, $resources := $builtIn }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $resources }}
    verbs: [get]
  {{- end }}
  {{- with .Values.rbac.readGroups }}
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [get, list]
  {{- end }}
  # To find a hub's marks in a namespace that is to be deleted. The role view adds the other kinds.
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, podtemplates, resourcequotas, serviceaccounts, services], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: [list]}
  # To learn which API groups are not Kubernetes' own, and so may have kinds that the guard may not list.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  # To notice that a hub has been let in.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [argocd-manager], verbs: [watch]}
  - {apiGroups: [gitonly.dev], resources: [hubs, mirrors, rosters], verbs: [get, list, watch]}
  - {apiGroups: [gitonly.dev], resources: [mirrors/status], verbs: [update]}
  - {apiGroups: [gitonly.dev], resources: [rosters], verbs: [create, update]}
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To let a scraper see the names in its metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # To find the engines' accounts, in any namespace.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list, watch]
  - apiGroups: [gitonly.dev]
    resources: [breakglasses, breakglassparts, auditentries]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [gitonly.dev]
    resources: [coverages]
    verbs: [get, list, watch, create, update, patch]
  # To move a restored one aside.
  - apiGroups: [gitonly.dev]
    resources: [coverages]
    resourceNames: [cluster]
    verbs: [delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [gitonly.dev]
    resources: [rollbacklimits]
    verbs: [get, list, create, update, delete]
  # To notice that one has been deleted or altered, to publish its secret path, the linked hubs, the rules for hubs' creates and, without cert-manager, its CA.
  {{- range $resource, $own := dict "mutatingwebhookconfigurations" (printf "zz-%s" $name) "validatingwebhookconfigurations" $name }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ $resource }}]
    resourceNames: [{{ $own }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
{{- if ne (toString .Values.rbac.view) "false" }}
---
# Operators add their kinds to the role view, which has no Secrets. The guard also lists them, to find what was created under a window.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit a create to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-hash-key]
    verbs: [get]
  {{- if not .Values.tls.certManager.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-ca]
    verbs: [list, watch, update]
  {{- end }}
  # Each receiver of notifications has a Lease, which says how far delivery has got.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  {{- range .Values.notifications }}
  {{- with .secretName }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ toString . | toJson }}]
    verbs: [get]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
