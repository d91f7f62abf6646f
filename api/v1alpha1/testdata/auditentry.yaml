apiVersion: gitonly.dev/v1alpha1
kind: AuditEntry
metadata:
  labels: {gitonly.dev/verdict: denied}
  name: denied-20261225-02-0123456789abcdef
  namespace: shop
spec:
  verdict: denied
  reason: changes what Git declares
  mode: enforce
  user: system:serviceaccount:argocd:argocd-server
  actor: person
  fieldManager: argocd-server
  viaUI: true
  initiatedBy: admin
  operation: UPDATE
  subresource: scale
  object: {group: apps, version: v1, kind: Deployment, resource: deployments, namespace: shop, name: checkout, uid: "1"}
  owner: {engine: Argo CD, kind: Application, namespace: argocd, name: shop}
  fields: [{path: spec.replicas, class: declared, from: "3", to: "10"}]
  moreFields: 1
  window: shop/deployment-checkout-1a2b3c4d
  until: "2026-12-25T02:30:00Z"
status: {count: 3, firstSeen: "2026-12-25T02:00:00Z", lastSeen: "2026-12-25T02:10:00Z"}
