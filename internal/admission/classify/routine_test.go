package classify_test

import "testing"

func TestWhatIsRoutine(t *testing.T) {
	const (
		terminating = `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [a]}`
		secret      = "v1 Secret argocd-secret"
		project     = "argoproj.io/v1alpha1 AppProject team"
		resourceSet = "fluxcd.controlplane.io/v1 ResourceSet tenants"
	)
	expectClasses(t, map[string]edit{
		"replicas that Git leaves out":      {patch: "spec: {replicas: 9}", want: "routine"},
		"removing what Git does not have":   {before: "spec: {debug: true}", patch: "spec: {debug: null}", want: "routine"},
		"a terminating object's finalizers": {before: terminating, patch: "metadata: {finalizers: [b]}", want: "routine"},
		"a live object's finalizers":        {patch: "metadata: {finalizers: [b]}", want: "added"},
		"cordoning a Node":                  {kind: "v1 Node a", patch: "spec: {unschedulable: true}", want: "routine"},
		"the server's bookkeeping":          {patch: "metadata: {generation: 2}", want: ""},

		"argocd-server's keys":     {kind: secret, user: "system:serviceaccount:shop:cd-argocd-server", patch: "data: {a: Yg==}", want: "routine"},
		"a person's key there":     {kind: secret, user: "dev", patch: "data: {a: Yg==}", want: "added"},
		"a project's token":        {kind: project, before: "spec: {roles: [{name: ci}]}", patch: "spec: {roles: [{name: ci, jwtTokens: [{iat: 1}]}]}", want: "routine"},
		"a project's policy":       {kind: project, before: "spec: {roles: [{name: ci}]}", patch: "spec: {roles: [{name: ci, policies: [p]}]}", want: "added"},
		"suspending a ResourceSet": {kind: resourceSet, patch: "metadata: {annotations: {fluxcd.controlplane.io/reconcile: disabled}}", want: "added"},
		"resuming it":              {kind: resourceSet, patch: "metadata: {annotations: {fluxcd.controlplane.io/reconcile: enabled}}", want: "routine"},
	})
}
