# The chart binds neither role. A RoleBinding grants one in a namespace, a ClusterRoleBinding everywhere.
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitonly-auditor
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
rules:
  - apiGroups: [gitonly.dev]
    resources: [breakglasses, auditentries]
    verbs: [get, list, watch]
