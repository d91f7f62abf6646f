# The chart binds none of these roles. A RoleBinding grants one in a namespace, a ClusterRoleBinding everywhere.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-responder
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - apiGroups: [gitonly.dev]
    resources: [breakglasses]
    verbs: [use, get, list, watch]
  - apiGroups: [gitonly.dev]
    resources: [breakglassparts]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-auditor
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - apiGroups: [gitonly.dev]
    resources: [breakglasses, breakglassparts, auditentries, coverages, hubs, mirrors, spokes, rosters]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-reviewer
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  # A sign-off is a patch. The guard and the chart's admission policy refuse any other.
  - apiGroups: [gitonly.dev]
    resources: [breakglasses]
    verbs: [review, patch]
  - apiGroups: [gitonly.dev]
    resources: [breakglasses, breakglassparts, auditentries, coverages]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-scraper
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - apiGroups: [gitonly.dev]
    resources: [breakglasses]
    verbs: [scrape]
---
# For a hub's identity that is no cluster admin here. Whoever has this can make themselves an engine.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-hub
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - {apiGroups: [gitonly.dev], resources: [hubs, mirrors], verbs: [link, get, list, watch, create, update, patch, delete]}
  - {apiGroups: [gitonly.dev], resources: [coverages], verbs: [get]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [breakglasses.gitonly.dev], verbs: [get]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
