# enforce denies. warn turns a denial into a kubectl warning. audit only records it.
# The namespace label gitonly.dev/mode overrides this. On a busy cluster, start with warn.
mode: enforce

# What happens when a person adds something that Git does not set, such as an env var: deny, warn or allow.
additions: deny

# Fields that may be changed by hand, in the shape of Argo CD's ignoreDifferences. For both engines.
ignore: []
# - group: apps
#   kind: Deployment
#   jsonPointers: [/spec/replicas]

# Labels and annotations that change behaviour. Adding one counts as an addition, not as a note.
# A * matches any text. Setting this replaces the list.
protectedKeys:
  - pod-security.kubernetes.io/*
  - "*ingress.kubernetes.io/*"
  - kubernetes.io/ingress.*
  - ingressclass.kubernetes.io/*
  - service.beta.kubernetes.io/*
  - service.kubernetes.io/*
  - cloud.google.com/*
  - networking.gke.io/*
  - metallb.*
  - eks.amazonaws.com/*
  - iam.amazonaws.com/*
  - iam.gke.io/*
  - azure.workload.identity/*
  - "*/aggregate-to-*"
  - autoscaling.alpha.kubernetes.io/*

# Your own Rego modules, as file name: source. See docs/guides/policies.md.
policies: {}

# Each entry is a user name, in which * matches any text, or group:NAME.
identities:
  # GitOps engines besides the stock Argo CD and Flux accounts. Their writes always pass.
  engines: []
  # Automation outside the cluster, or in a bare pod or a Job that is not from Git. Its writes pass, and are recorded.
  controllers: []
  # ServiceAccounts that act for people, such as CI runners and dashboards that run in a Deployment.
  people: []
  # Members always pass, even while the guard is down.
  emergencyGroup: gitonly:emergency

breakGlass:
  # The longest that a window lasts, extensions included.
  maxDuration: 4h

audit:
  # How long entries, such as denials, are kept. Write months as days: 6M and 6m are refused as ambiguous.
  maxAge: 100d
  # How long windows are kept, unless maxAge is longer. This is 13 months.
  maxWindowAge: 397d
  # Caps for the whole cluster, shared fairly between namespaces. A window that is open or unsettled is never discarded.
  maxEntries: 10000
  maxWindows: 1000

# Names this cluster in notifications and reports.
clusterName: ""

# Who hears of windows, lost fixes, emergency writes, changed settings and gaps in coverage. See docs/reference/notifications.md.
notifications: []
# - name: on-call
#   format: slack           # or json
#   secretName: slack-hook  # a Secret in this namespace, with the URL in "url". Or url, if it holds no token
#   denials: false          # true adds a summary of denials, once a minute at most

# Set this if the guard denies deleting Namespaces for a sign of a hub with no link, and no such hub deploys here.
noUnlinkedHubs: false

# For a hub, whose Argo CD or Flux deploys to other clusters. See docs/guides/hubs.md. Spokes need no values.
link:
  # Runs the link, which reads the engine's credentials for those clusters.
  enabled: false
  # Where it may read Secrets. Empty means every namespace, since a Flux owner's kubeconfig is in that owner's.
  secretNamespaces: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 1Gi
  # For a kubeconfig that runs a cloud's helper program: a way to bring that program, and the identity that it needs.
  serviceAccountAnnotations: {}
  podLabels: {}
  env: []
  initContainers: []
  volumes: []
  volumeMounts: []

argocd:
  # Where Argo CD runs. One whose controller has cluster-wide rights is found in any namespace.
  namespaces: [argocd, openshift-gitops]
  # Only for an Argo CD in another cluster that tracks by a label of your own choosing. The usual labels are found.
  trackingLabel: ""

flux:
  # Where Flux's controllers run. Those with cluster-wide rights are found in any namespace.
  namespaces: [flux-system]
  # The controllers' --default-service-account, if they have one.
  defaultServiceAccount: ""

rbac:
  # The guard gets an object to see whether a change under a window was stored, and when someone scales it.
  # It may get the usual built-in kinds, and never Secrets. For a kind that it may not get, outcomes can stay
  # unconfirmed, and replicas always count as declared in Git.
  # Binds the guard to the role view, to which many operators add their kinds.
  view: true
  # Lets the guard start an Application's rollback, end a pause, and repeat a sync that it stopped. Without it, rollback
  # fails under Argo CD, Flux stays suspended and pinned until someone undoes that, and a sync that failed in an outage
  # may have to be started by hand.
  pause: true
  # More API groups whose objects the guard may get and list, such as argoproj.io.
  readGroups: []

image:
  # No image is published: push your own with `make image REGISTRY=...`, and name it here.
  repository: gitonly
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

tls:
  # Off: the guard is its own certificate authority. On: cert-manager issues the certificate.
  certManager:
    enabled: false
    # Empty means a private CA that this chart creates.
    issuerRef: {}
  # A PEM bundle. If set, callers must present a client certificate that it signed.
  clientCA: ""

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty means any.
  webhookFrom: []
  metricsFrom: []

webhook:
  # How long the API server waits before it refuses a person's write.
  timeoutSeconds: 5
  # The API groups to guard, with "" for the core group. Name them where a platform forbids the wildcard.
  apiGroups: ["*"]

service:
  port: 443
ports:
  webhook: 9443
  metrics: 8080
  health: 8081
# For a control plane that cannot reach pod addresses. The restricted pod security profile forbids it.
hostNetwork: false

monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  alerts:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

replicas: 2
# How long a stopping replica goes on answering, while the Service stops sending it requests.
shutdownDelay: 5s
podDisruptionBudget:
  enabled: true
# Gives the API calls that the guard makes during admission a priority level of their own. Without it, they can
# queue behind the very writes that are waiting for the guard.
flowSchema:
  enabled: true
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty means a preference for different nodes and zones.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
# No user is named, so that OpenShift can assign one. The image's own is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
