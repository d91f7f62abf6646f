package classify_test

import "testing"

func TestTakingOutAHandEdit(t *testing.T) {
	const flux = `{manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, fieldsV1: {"f:spec": {"f:image": {}}}}`
	// The Kustomization cannot be read, so nothing shows whether Git sets the other manager's field.
	with := func(manager, operation, field string) string {
		return "metadata: {managedFields: [" + flux + ", {manager: " + manager + ", operation: " + operation +
			`, fieldsV1: {"f:spec": {"f:` + field + `": {}}}}]}, spec: {` + field + ": 5}"
	}
	const unowned = "metadata: {managedFields: [" + flux + "]}, spec: {timeout: 30}"
	expectClasses(t, map[string]edit{
		"removing a person's value":            {before: with("kubectl-edit", "Update", "timeout"), patch: "spec: {timeout: null}", want: "routine"},
		"changing it":                          {before: with("kubectl-edit", "Update", "timeout"), patch: "spec: {timeout: 6}", want: "declared"},
		"removing an operator's":               {before: with("tuner", "Update", "timeout"), patch: "spec: {timeout: null}", want: "declared"},
		"removing one that the engine has too": {before: with("kubectl", "Apply", "image"), patch: "spec: {image: null}", want: "declared"},
		"removing replicas, which scales":      {before: with("kubectl-edit", "Update", "replicas"), patch: "spec: {replicas: null}", want: "declared"},
		"letting go of an applied value":       {before: with("kubectl", "Apply", "timeout"), patch: unowned, want: "routine"},
		"applying another value":               {before: with("kubectl", "Apply", "timeout"), patch: "spec: {timeout: 30}", want: "declared"},
	})
}
