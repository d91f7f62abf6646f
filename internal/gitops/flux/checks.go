package flux

import (
	"time"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

// checks implements gitops.Checks.
type checks struct{}

func (checks) Flaws(owner *fields.Object) []gitops.Flaw {
	if owner.Get("kind").Text() != kindHelmRelease || owner.Get("spec", "driftDetection", "mode").Text() == "enabled" {
		return nil
	}
	return []gitops.Flaw{gitops.NoSelfHeal("does not correct drift.", "enable spec.driftDetection", `{"spec":{"driftDetection":{"mode":"enabled"}}}`)}
}

// Lag shows only the reason, since the message may quote a Secret's manifest.
func (checks) Lag(owner *fields.Object) gitops.Lag {
	ready := readyCondition(owner)
	if ready.Get("status").Text() != "False" {
		return gitops.Lag{}
	}
	since, _ := time.Parse(time.RFC3339, ready.Get("lastTransitionTime").Text())
	return gitops.Lag{State: "has not been Ready", Detail: " (" + plain.Shorten(ready.Get("reason").Text(), 80) + ")", Since: since}
}

func (checks) MissingProtection(owner, object *fields.Object) string {
	const key = kustomizeGroup + "/prune"
	if owner.Get("kind").Text() != kindKustomization || !owner.Get("spec", "prune").IsTrue() || says(object, key, "disabled") || says(object, keyReconcile, "disabled") {
		return ""
	}
	return key + ": disabled"
}

func (checks) OverwritesIgnored(*fields.Object) bool { return false }
