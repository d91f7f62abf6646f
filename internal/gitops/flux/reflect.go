package flux

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// remote implements gitops.Remote for a Kustomization or a HelmRelease.
type remote struct{}

func (remote) Destination(owner *fields.Object) gitops.Destination {
	reference := owner.Get("spec", "kubeConfig")
	if reference == nil {
		return gitops.Destination{}
	}
	return gitops.Destination{SpokeSpec: v1alpha1.SpokeSpec{
		Engine: engineName, Namespace: owner.Get("metadata", "namespace").Text(),
		Secret: reference.Get("secretRef", "name").Text(), Key: reference.Get("secretRef", "key").Text(), ConfigMap: reference.Get("configMapRef", "name").Text(),
	}}
}

func (remote) MarksNamespace(*fields.Object) bool { return true }

func (remote) CommonIgnoreRules(gitops.View, *gitops.Owner) []ignore.Spec { return nil }

func (remote) Reflect(owner *fields.Object, hide func(string) string, steady bool) map[string]any {
	spec, status := owner.Get("spec"), owner.Get("status")
	metadata := gitops.Pick(owner.Get("metadata"), "name", "namespace", "generation", "deletionTimestamp")
	declared := gitops.Pick(spec, "sourceRef", "chartRef", "path", "prune", "force", "suspend", "targetNamespace", "storageNamespace", "releaseName", "ignore", "driftDetection", "dependsOn")
	if chart := spec.Get("chart", "spec"); chart != nil {
		declared["chart"] = map[string]any{"spec": gitops.Pick(chart, "chart", "version", "sourceRef", "reconcileStrategy", "valuesFiles")}
	}

	shown := gitops.Pick(status, "observedGeneration", "inventory", "storageNamespace", "lastAppliedRevision", "lastAttemptedRevision", "lastAttemptedRevisionDigest")
	if digest := status.Get("lastAttemptedConfigDigest").Text(); digest != "" {
		shown["lastAttemptedConfigDigest"] = hide(digest) // A plain hash of the values would let a short password be guessed.
	}
	shown["history"] = gitops.Each(status.Get("history"), func(entry *jsonview.Value) map[string]any {
		run := gitops.Pick(entry, "name", "chartVersion", "ociDigest", "status", "lastReconciledStatus", "lastReconciled")
		if run["metadata"] = gitops.Pick(entry.Get("metadata"), "revision"); steady {
			delete(run, "lastReconciled")
		}
		return run
	})
	if !steady {
		shown["conditions"] = gitops.Each(status.Get("conditions"), func(condition *jsonview.Value) map[string]any {
			state := gitops.Pick(condition, "type", "status", "reason", "observedGeneration", "lastTransitionTime")
			if message := condition.Get("message").Text(); timedStep.MatchString(message) {
				state["message"] = message
			} else {
				state["message"] = gitops.OnlyStop(message)
			}
			return state
		})
	}
	return map[string]any{"kind": owner.Get("kind").Text(), "metadata": metadata, "spec": declared, "status": shown}
}
