package classify_test

import "testing"

func TestWhatIsAMark(t *testing.T) {
	const optOut = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}"
	expectClasses(t, map[string]edit{
		"a tracking label":                 {patch: "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: null}}", want: "mark"},
		"another engine's":                 {patch: "metadata: {annotations: {argocd.argoproj.io/tracking-id: a}}", want: "mark"},
		"an owner reference":               {patch: "metadata: {ownerReferences: [{uid: a}]}", want: "mark"},
		"an opt-out":                       {patch: optOut, want: "mark"},
		"taking one off that Git lacks":    {before: optOut, patch: "metadata: {annotations: null}", want: "routine"},
		"the guard's own exemption":        {patch: "metadata: {annotations: {gitonly.dev/ignore-fields: /spec}}", want: "mark"},
		"wiping managedFields":             {patch: "metadata: {managedFields: null}", want: "mark"},
		"an outdated copy's managedFields": {before: "metadata: {resourceVersion: '8'}", patch: "metadata: {resourceVersion: '7', managedFields: null}"},
		"an unconditional write's":         {before: "metadata: {resourceVersion: '8'}", patch: "metadata: {resourceVersion: '0', managedFields: null}", want: "mark"},
		"taking a field from the engine":   {patch: "metadata: {managedFields: [{manager: kubectl}]}", want: "mark"},
	})
}
