# Ordinary fixes to public repositories, model-chosen. Each name is a folder of $ALL with a checkout.
# prepare changes only what cannot run here: addresses, health checks that need a kubelet, and apps whose charts are not at hand.

# fluxcd/flux2-kustomize-helm-example. Its artifacts need a fourth controller, so the Kustomizations read the same folders from Git.
- name: flux2-kustomize-helm-example
  engine: Flux
  kinds:
  - gateway.networking.k8s.io/v1 HTTPRoute
  - gateway.networking.k8s.io/v1 Gateway
  - gateway.networking.k8s.io/v1 GatewayClass cluster
  - cert-manager.io/v1 ClusterIssuer cluster
  prepare: |
    rm -r clusters/*/artifacts.yaml clusters/*/flux-system
    echo '{apiVersion: v1, kind: Namespace, metadata: {name: envoy-gateway-system}}' > infrastructure/controllers/envoy-gateway.yaml
    rm -f infrastructure/controllers/cert-manager.yaml infrastructure/controllers/kustomization.yaml
    sed -i 's|path: ./|&apps/|' clusters/*/apps.yaml
    sed -i 's|path: \./|&infrastructure/|' clusters/*/infrastructure.yaml
    sed -i '/wait: true/d; /dependsOn/,+1d; /kind: ExternalArtifact/{s/ExternalArtifact/GitRepository/;n;s/name: .*/name: flux-system/}' clusters/*/*.yaml
    sed -i "s|https://stefanprodan.*|$CHARTS|; s/^  \(install\|upgrade\):/&\n    disableWait: true/" apps/base/podinfo/*.yaml
  install: &bootstrap |
    flux create source git flux-system --url "$URL" --branch main --export | kubectl apply -f -
    flux create kustomization flux-system --source flux-system --path clusters/production --prune --export | kubectl apply -f -
  elsewhere: |
    kustomize build apps/staging
    flux build kustomization infra-configs --dry-run --path infrastructure/configs --kustomization-file clusters/staging/infrastructure.yaml
  fixes:
  - [podinfo, deployment/podinfo, scale % --replicas=4]
  - [podinfo, deployment/podinfo, set resources % --limits=memory=512Mi]
  - [podinfo, deployment/podinfo, set env % PODINFO_UI_MESSAGE=Maintenance]
  - [podinfo, deployment/podinfo-redis, 'set image % redis=public.ecr.aws/docker/library/redis:8.6.1']
  - [podinfo, httproute/podinfo, 'patch % --type=json -p ''[{"op": "add", "path": "/spec/hostnames/-", "value": "podinfo.example.com"}]''']
  - [envoy-gateway-system, gateway/envoy, 'patch % --type=json -p ''[{"op": "replace", "path": "/spec/listeners/0/port", "value": 8080}]''']
  - ["", clusterissuer/letsencrypt, 'patch % --type=merge -p ''{"spec": {"acme": {"email": "ops@example.com"}}}''']

# fluxcd/flux2-multi-tenancy. Its branch dev-team is in the folder flux2-multi-tenancy-dev-team, and goes into the same branch here.
- name: flux2-multi-tenancy
  engine: Flux
  prepare: |
    cp -R "$ALL"/flux2-multi-tenancy-dev-team/[bps]* .
    rm -r clusters/*/infrastructure.yaml clusters/*/flux-system
    sed -i '/dependsOn/,+1d' clusters/*/tenants.yaml
    sed -i "s|url: .*|url: $URL|; s/branch: dev-team/branch: main/" tenants/base/dev-team/sync.yaml
    sed -i "s|https://stefanprodan.*|$CHARTS|; s|v2beta1|v2|; s|fluxcd.io/v1beta1|fluxcd.io/v1|" base/podinfo* production/podinfo* staging/podinfo*
    printf '  install: {disableWait: true}\n  upgrade: {disableWait: true}\n' >> base/podinfo-release.yaml
  install: *bootstrap
  elsewhere: kustomize build staging; kustomize build tenants/staging
  fixes:
  - [apps, deployment/podinfo, scale % --replicas=3]
  - [apps, deployment/podinfo, 'set image % podinfo=ghcr.io/stefanprodan/podinfo:6.13.0']
  - [apps, deployment/podinfo, set resources % --requests=cpu=250m]
  - [apps, service/podinfo, annotate % example.com/drain=true]

# onedr0p/home-ops
- name: home-ops
  engine: Flux
  kinds:
  - gateway.networking.k8s.io/v1 HTTPRoute
  - external-secrets.io/v1 ExternalSecret
  - notification.toolkit.fluxcd.io/v1beta3 Alert
  - notification.toolkit.fluxcd.io/v1beta3 Provider
  - kopiur.home-operations.com/v1alpha1 Restore
  - kopiur.home-operations.com/v1alpha1 SnapshotPolicy
  - kopiur.home-operations.com/v1alpha1 SnapshotSchedule
  prepare: |
    helm push "$SHELF"/app-template-4.1.1.tgz "$REGISTRY"
    mv kubernetes/apps kubernetes/other-apps
    mkdir kubernetes/apps
    mv kubernetes/other-apps/default kubernetes/apps
    sed -i '/ks.yaml/{/bazarr\|thelounge\|tautulli/!d}' kubernetes/apps/default/kustomization.yaml
    sed -i '/dependsOn/,+2d; /zeroscaler/d' kubernetes/apps/default/bazarr/ks.yaml kubernetes/apps/default/tautulli/ks.yaml
    sed -i "s/tag: 5.*/tag: 4.1.1/; s|url: oci://ghcr.io/bjw-s-labs/helm|certSecretRef: {name: registry}\n  url: $REGISTRY|" kubernetes/apps/default/*/app/ocirepository.yaml
    sed -i 's/^\( *\)crds: CreateReplace/&\n\1disableWait: true/' kubernetes/flux/cluster/ks.yaml
  install: |
    kubectl create secret generic registry --from-file=ca.crt="$SSL_CERT_FILE"
    flux create source git flux-system --url "$URL" --branch main --export | kubectl apply -f -
    flux create kustomization flux-system --source flux-system --path kubernetes/flux/cluster --prune --export | kubectl apply -f -
  fixes:
  - [default, deployment/bazarr, 'set env % ''LOG_FORMAT=${level}: $msg''']
  - [default, deployment/bazarr, set resources % --limits=memory=2Gi]
  - [default, deployment/bazarr, 'patch % --type=json -p ''[{"op": "replace", "path": "/spec/template/spec/containers/0/livenessProbe/timeoutSeconds", "value": 15}]''']
  - [default, deployment/thelounge, 'set image % app=ghcr.io/home-operations/thelounge:4.5.1']
  - [default, deployment/tautulli, set env % TZ=UTC]
  - [default, deployment/tautulli, scale % --replicas=0]
  - [default, snapshotschedule/thelounge, 'patch % --type=merge -p ''{"spec": {"schedule": {"cron": "H 3 * * *"}}}''']

# stefanprodan/podinfo
- name: podinfo
  engine: Flux
  install: |
    flux create source git podinfo --url "$URL" --branch main --export | kubectl apply -f -
    for stage in staging production; do
      flux create kustomization $stage --source podinfo --path deploy/overlays/$stage --prune --export | kubectl apply -f -
    done
  elsewhere: kustomize build deploy/overlays/dev
  fixes:
  - [production, deployment/backend, 'set image % backend=ghcr.io/stefanprodan/podinfo:6.13.0']
  - [production, deployment/frontend, 'set env % ''PODINFO_UI_COLOR=#ff0000''']
  - [production, horizontalpodautoscaler/frontend, 'patch % -p ''{"spec": {"maxReplicas": 12}}''']
  - [production, cronjob/rollup-daily, 'patch % -p ''{"spec": {"suspend": true}}''']
  - [production, configmap/redis-config, 'patch % -p ''{"data": {"redis.conf": "maxmemory 256mb\nmaxmemory-policy allkeys-lru\n"}}''']
  - [production, deployment/backend, 'patch % --type=json -p ''[{"op": "add", "path": "/spec/template/spec/containers/0/command/-", "value": "--random-delay=false"}]''']
  - [production, statefulset/database-primary, set resources % --limits=memory=1Gi]

# GoogleCloudPlatform/microservices-demo, once from its overlay and once from the file that is generated from it.
- name: microservices-demo
  engine: Argo CD
  prepare: |
    sed -i 's|^# - components/\(cymbal-branding\|non-public-frontend\)|- components/\1|' kustomize/kustomization.yaml
  install: |
    app() {
      kubectl create namespace $1
      echo "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: $1, namespace: argocd}, spec: {project: default, syncPolicy: {automated: {selfHeal: true}},
        destination: {name: in-cluster, namespace: $1}, source: {repoURL: '$URL', $2}}}" | kubectl apply -f -
    }
    app shop 'path: kustomize'
    app release 'path: release, directory: {include: kubernetes-manifests.yaml}'
  elsewhere: for test in kustomize/tests/*/; do kustomize build $test; done
  fixes:
  - [shop, deployment/frontend, set env % CYMBAL_BRANDING=false]
  - [shop, deployment/cartservice, set resources % --limits=memory=512Mi]
  - [shop, deployment/loadgenerator, scale % --replicas=0]
  - [shop, deployment/redis-cart, 'set image % redis=redis:7.4-alpine']
  - [shop, deployment/emailservice, set env % DISABLE_PROFILER-]
  - [release, deployment/frontend, set resources % --limits=memory=512Mi]

# kostis-codefresh/gitops-environment-promotion
- name: gitops-environment-promotion
  engine: Argo CD
  install: |
    for stage in prod-eu prod-us staging-eu; do
      echo "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: $stage, namespace: argocd}, spec: {project: default,
        syncPolicy: {automated: {selfHeal: true}, syncOptions: [CreateNamespace=true]},
        destination: {name: in-cluster, namespace: ${stage%-*}}, source: {repoURL: '$URL', path: envs/$stage}}}" | kubectl apply -f -
    done
  elsewhere: for stage in envs/*; do test $stage = envs/prod-eu || kustomize build $stage; done
  fixes:
  - [prod, deployment/prod-eu-simple-deployment, scale % --replicas=12]
  - [prod, deployment/prod-eu-simple-deployment, set env % PAYPAL_URL=backup.paypal.com]
  - [prod, deployment/prod-eu-simple-deployment, set env % CACHE_SIZE=2048kb DEBUG=1]
  - [prod, deployment/prod-eu-simple-deployment, 'set image % webserver-simple=docker.io/kostiscodefresh/simple-env-app:2.0']
  - [prod, deployment/prod-eu-simple-deployment, set env % REGION-]
  - [prod, service/prod-eu-simple-service, 'patch % -p ''{"spec": {"sessionAffinity": "ClientIP"}}''']

# kostis-codefresh/many-appsets-demo
- name: many-appsets-demo
  engine: Argo CD
  prepare: sed -i "s|https://github.com/kostis.*git|$URL|" root-argocd-app.yml appsets/*
  install: kubectl apply -f root-argocd-app.yml
  fixes:
  - [billing-prod-us, deployment/simple-deployment, scale % --replicas=14]
  - [billing-prod-us, deployment/simple-deployment, set resources % --limits=memory=256Mi]
  - [invoices-qa, deployment/simple-deployment, set env % PAGE_LIMIT=50]
  - [orders-staging, deployment/simple-deployment, 'set image % webserver-simple=docker.io/kostiscodefresh/simple-env-app:1.1']
  - [invoices-prod-eu, service/simple-service, label % tier=web]

# kostis-codefresh/multi-sources-example
- name: multi-sources-example
  engine: Argo CD
  prepare: |
    for version in 0.1.0 0.2.0; do helm package my-chart --version $version --destination "$SHELF"; done
    sed -i "s|https://github.com/kostis.*git|$URL|; s|https://kostis.*|$CHARTS|" appsets/*/*.yaml
    # This environment has the name of another, so the set would generate nothing.
    sed -i 's/"env": "qa"/"env": "staging-asia"/' appsets/4-final/env-config/staging/asia/config.json
  install: kubectl apply -f appsets/4-final/all-my-envs-appset-with-version.yaml
  fixes:
  - [prod-eu, deployment/simple-deployment, scale % --replicas=12]
  - [prod-eu, deployment/simple-deployment, set env % PAYPAL_URL=backup.paypal.com]
  - [prod-us, deployment/simple-deployment, 'set image % webserver-simple=docker.io/kostiscodefresh/simple-env-app:2.1']
  - [staging-eu, deployment/simple-deployment, set env % REGION=apac]
  - [qa, deployment/simple-deployment, set env % N_BUCKETS=64]

# argoproj/argocd-example-apps
- name: argocd-example-apps
  engine: Argo CD
  prepare: |
    sed -i "s|https://github.com/argoproj.*|$URL|; s/master/main/; /^applications:/q" apps/values.yaml
    printf '  - name: %s\n' guestbook kustomize-guestbook sock-shop helm-guestbook >> apps/values.yaml
    printf '    tool:\n      helm:\n        releaseName: helm-guestbook\n' >> apps/values.yaml
  install: |
    echo "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: apps, namespace: argocd}, spec: {project: default,
      syncPolicy: {automated: {selfHeal: true}}, destination: {name: in-cluster, namespace: argocd}, source: {repoURL: '$URL', path: apps}}}" | kubectl apply -f -
  elsewhere: helm template helm-guestbook --values helm-guestbook/values-production.yaml
  fixes:
  - [guestbook, deployment/guestbook-ui, scale % --replicas=3]
  - [kustomize-guestbook, deployment/kustomize-guestbook-ui, 'set image % guestbook-ui=gcr.io/google-samples/gb-frontend:v4']
  - [helm-guestbook, deployment/helm-guestbook, scale % --replicas=3]
  - [helm-guestbook, deployment/helm-guestbook, set resources % --limits=memory=256Mi]
  - [sock-shop, deployment/carts, 'set env % ''JAVA_OPTS=-Xms128m -Xmx512m''']
  - [sock-shop, deployment/front-end, set resources % --requests=cpu=300m]

# gitops-bridge-dev/gitops-bridge-argocd-control-plane-template
- name: gitops-bridge-argocd-control-plane-template
  engine: Argo CD
  prepare: |
    sed -i "s|https://kubernetes-sigs.*|$CHARTS|; s/3.12.0/3.13.1/" bootstrap/control-plane/addons/oss/addons-metrics-server-appset.yaml
  install: |
    kubectl -n argocd create secret generic hub --from-literal=name=hub --from-literal=server=https://kubernetes.default.svc --from-literal=config={}
    kubectl -n argocd annotate secret hub addons_repo_url="$URL" addons_repo_revision=main addons_repo_basepath=
    kubectl -n argocd label secret hub argocd.argoproj.io/secret-type=cluster environment=prod enable_metrics_server=true
    echo "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: addons, namespace: argocd}, spec: {project: default,
      syncPolicy: {automated: {}}, destination: {name: hub, namespace: argocd},
      source: {repoURL: '$URL', path: bootstrap/control-plane/addons, directory: {recurse: true, include: '*metrics-server*'}}}}" | kubectl apply -f -
  elsewhere: find environments -type f | sort | xargs cat
  fixes:
  - [kube-system, deployment/metrics-server, scale % --replicas=2]
  - [kube-system, deployment/metrics-server, set resources % --requests=memory=400Mi]
  - [kube-system, deployment/metrics-server, 'patch % --type=json -p ''[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--kubelet-insecure-tls"}]''']
  - [kube-system, deployment/metrics-server, 'patch % -p ''{"spec": {"template": {"spec": {"tolerations": [{"key": "spot", "operator": "Exists"}]}}}}''']

# khuedoan/homelab. A chart that is not at hand makes its ApplicationSet, so that is applied by hand, for two apps.
- name: homelab
  engine: Argo CD
  prepare: sed -i "s|https://bjw-s.*|$CHARTS|" apps/*/Chart.yaml
  install: |
    echo "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: root, namespace: argocd}, spec: {
      generators: [{git: {repoURL: '$URL', revision: main, directories: [{path: apps/pairdrop}, {path: apps/speedtest}]}}],
      template: {metadata: {name: '{{path.basename}}'}, spec: {project: default, destination: {name: in-cluster, namespace: '{{path.basename}}'},
        source: {repoURL: '$URL', path: '{{path}}', targetRevision: main},
        syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true, ApplyOutOfSyncOnly=true, ServerSideApply=true]}}}}}" | kubectl apply -f -
  fixes:
  - [pairdrop, deployment/pairdrop, 'set image % main=lscr.io/linuxserver/pairdrop:1.10.6']
  - [pairdrop, deployment/pairdrop, set env % RATE_LIMIT=true]
  - [pairdrop, deployment/pairdrop, scale % --replicas=2]
  - [speedtest, deployment/speedtest, set resources % --limits=memory=256Mi]
  - [pairdrop, ingress/pairdrop, annotate % nginx.ingress.kubernetes.io/proxy-body-size=100m]
