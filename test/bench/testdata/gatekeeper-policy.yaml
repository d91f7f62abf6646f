# The nearest that one constraint comes to the guard: only an engine may change what an engine has marked.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: managedbygit}
spec:
  crd:
    spec:
      names: {kind: ManagedByGit}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package managedbygit

        engines := {
          "system:serviceaccount:argocd:argocd-application-controller",
          "system:serviceaccount:flux-system:kustomize-controller",
        }

        marked { input.review.oldObject.metadata.annotations["argocd.argoproj.io/tracking-id"] }
        marked { input.review.oldObject.metadata.labels["kustomize.toolkit.fluxcd.io/name"] }

        violation[{"msg": msg}] {
          marked
          not engines[input.review.userInfo.username]
          field := ["spec", "data"][_]
          input.review.object[field] != input.review.oldObject[field]
          msg := sprintf("%s of %s %s: change it in Git", [field, input.review.kind.kind, input.review.name])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ManagedByGit
metadata: {name: everything}
spec: {}
