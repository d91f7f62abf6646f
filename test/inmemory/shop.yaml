{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pay}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: kube-root-ca.crt}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: scratch}, data: {note: unmanaged}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: argocd, name: shop}
spec:
  project: default
  source: &shop {repoURL: "https://git.example.com/config", path: shop, targetRevision: main}
  destination: {name: in-cluster, namespace: shop}
  syncPolicy: {automated: {selfHeal: true}}
status:
  sync: {status: Synced, revision: $LATEST, comparedTo: {source: *shop}}
  history:
    - {id: 1, revision: $EARLIER, source: *shop, deployedAt: "2026-02-01T10:00:00Z"}
    - {id: 2, revision: $LATEST, source: *shop, deployedAt: "2026-02-28T10:00:00Z"}
  resources:
    - {group: apps, version: v1, kind: Deployment, namespace: shop, name: checkout, status: Synced}
    - {version: v1, kind: ConfigMap, namespace: shop, name: checkout, status: Synced}
    - {version: v1, kind: Secret, namespace: shop, name: checkout, status: Synced}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {namespace: shop, name: checkout, labels: {tier: web}, annotations: {argocd.argoproj.io/tracking-id: "shop:apps/Deployment:shop/checkout"}}
spec:
  replicas: 3
  template: {spec: {containers: [{name: app, image: "checkout:2.8.1"}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: checkout, labels: {tier: web}, annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/checkout"}}
data: {banner: hello}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: checkout, annotations: {argocd.argoproj.io/tracking-id: "shop:/Secret:shop/checkout"}}
data: {key: b2xk}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: pay, name: config}
spec: {url: "https://git.example.com/config", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: pay, name: pay, generation: 1}
spec: {path: ./pay, prune: true, sourceRef: {kind: GitRepository, name: config}}
status:
  observedGeneration: 1
  lastAppliedRevision: main@sha1:$LATEST
  conditions: [{type: Ready, status: "True"}]
  history:
    - {metadata: {revision: "main@sha1:$LATEST"}, lastReconciledStatus: ReconciliationSucceeded}
    - {metadata: {revision: "main@sha1:$EARLIER"}, lastReconciledStatus: ReconciliationSucceeded}
  inventory: {entries: [{id: pay_api_apps_Deployment, v: v1}, {id: pay_ledger__PersistentVolumeClaim, v: v1}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: pay, name: api, labels: {kustomize.toolkit.fluxcd.io/name: pay, kustomize.toolkit.fluxcd.io/namespace: pay}}
spec:
  replicas: 2
  template: {spec: {containers: [{name: app, image: "api:2.8.1"}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: pay, name: ledger, labels: {kustomize.toolkit.fluxcd.io/name: pay, kustomize.toolkit.fluxcd.io/namespace: pay}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: zz-gitonly}
webhooks: [{name: mutate.gitonly.dev, clientConfig: {service: {namespace: gitonly-system, name: gitonly}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gitonly}
webhooks: [{name: validate.gitonly.dev, rules: [{apiGroups: ["*"], resources: ["*"]}], clientConfig: {service: {namespace: gitonly-system, name: gitonly}}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: gitonly-system, name: gitonly, labels: {app.kubernetes.io/name: gitonly, app.kubernetes.io/component: config}}
data: {config.yaml: "mode: enforce"}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: gitonly-system, name: gitonly}, status: {readyReplicas: 2}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gitonly-responder}
rules: [{apiGroups: [gitonly.dev], resources: [breakglasses], verbs: [use]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: shop, name: on-call}
roleRef: {kind: ClusterRole, name: gitonly-responder}
subjects: [{kind: User, name: oncall@example.com}]
---
apiVersion: gitonly.dev/v1alpha1
kind: Coverage
metadata: {name: cluster}
status: {clusterName: prod, since: "2026-01-01T00:00:00Z", lastSeen: "2026-03-01T02:00:00Z", settings: {mode: enforce}}
