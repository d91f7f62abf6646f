apiVersion: gitonly.dev/v1alpha1
kind: BreakGlass
metadata:
  labels: {gitonly.dev/state: Unsettled}
  name: deployment-checkout-1a2b3c4d
  namespace: shop
spec:
  scope: Object
  target: &checkout {group: apps, version: v1, kind: Deployment, resource: deployments, namespace: shop, name: checkout, uid: "1"}
  owner: &shop {engine: Argo CD, kind: Application, namespace: argocd, name: shop}
  grants:
    - {by: oncall@example.com, reason: "INC-42: checkout is down", at: "2026-12-25T02:00:00Z", until: "2026-12-25T02:30:00Z"}
  expiresAt: "2026-12-25T02:30:00Z"
status:
  state: Unsettled
  closedAt: "2026-12-25T02:25:00Z"
  closedBy: oncall@example.com
  warnedFor: "2026-12-25T02:30:00Z"
  changes:
    - object: *checkout
      owner: *shop
      sources: [{url: "https://git.example.com/shop/config", path: prod, revision: main, chart: shop}]
      by: oncall@example.com
      at: "2026-12-25T02:01:00.000001Z"
      class: declared
      path: spec.template.spec.containers[app].env[LOG_LEVEL]
      steps: ["f:spec", "f:template", "f:spec", "f:containers", 'k:{"name":"app"}', "f:env", 'k:{"name":"LOG_LEVEL"}']
      before: '{"name":"LOG_LEVEL","value":"info"}'
      position: 1
      drifted: true
      revision: 0123456789abcdef
      outcome: Unsettled
    - object: *checkout
      by: oncall@example.com
      at: "2026-12-25T02:02:00.000001Z"
      class: added
      path: operation
      steps: ["f:operation"]
      after: '"gitonly-hash:00112233445566778899aabbccddeeff"'
      transient: true
      outcome: Reverted
      settledAt: "2026-12-25T02:03:00Z"
