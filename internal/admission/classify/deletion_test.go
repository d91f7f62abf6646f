package classify_test

import "testing"

func TestTheClassOfADeletion(t *testing.T) {
	const (
		job       = "batch/v1 Job migrate"
		app       = "argoproj.io/v1alpha1 Application web"
		hook      = "annotations: {helm.sh/hook: pre-install}"
		generated = "metadata: {labels: null, ownerReferences: [{kind: ApplicationSet, name: fleet}]}"
	)
	set := func(policy string) []string {
		return []string{"{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {namespace: shop, name: fleet}, spec: {syncPolicy: {applicationsSync: " + policy + "}}}"}
	}
	byHelm := `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: null, helm.toolkit.fluxcd.io/name: a, helm.toolkit.fluxcd.io/namespace: a}, ` + hook + "}"
	expectClasses(t, map[string]edit{
		"a running Job":                          {kind: job, want: "declared"},
		"a finished Job":                         {kind: job, before: `status: {conditions: [{type: Failed, status: "True"}]}`, want: "routine"},
		"a HelmRelease's hook":                   {kind: job, before: byHelm, want: "routine"},
		"the same under a Kustomization":         {kind: job, before: "metadata: {" + hook + "}", want: "declared"},
		"what is being deleted already":          {before: `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`, want: "routine"},
		"an app that its set would delete":       {kind: app, before: generated, cluster: set("sync"), want: "declared"},
		"an app that its set would never delete": {kind: app, before: generated, cluster: set("create-update"), want: "note"},
	})
}
