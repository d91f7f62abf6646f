apiVersion: v2
name: gitonly
description: Makes Git the only way to change what Argo CD or Flux manages, with a timed break-glass that survives self-heal
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, argocd, flux, admission-webhook, drift]
