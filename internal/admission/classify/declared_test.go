package classify_test

import "testing"

func TestWhatGitSetsIsReadFromTheEnginesTraces(t *testing.T) {
	clientSide := func(manifest string) string {
		return `metadata: {managedFields: [{manager: kustomize-controller}], annotations: {kubectl.kubernetes.io/last-applied-configuration:
  '{"apiVersion":"apps/v1","metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"shop"}},` + manifest + `}'}}`
	}
	TakenOver := func(at string) string {
		return `spec: {debug: 1}, metadata: {managedFields: [{manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, time: "2026-01-02T00:00:00Z"},
  {manager: tool, time: "` + at + `", fieldsV1: {"f:spec": {"f:debug": {}}}}]}`
	}
	expectClasses(t, map[string]edit{
		"in last-applied":            {before: clientSide(`"spec":{"image":"one"}`), patch: "spec: {image: two}", want: "declared"},
		"not in last-applied":        {before: clientSide(`"spec":{}`), patch: "spec: {image: two}", want: "added"},
		"put back as it has it":      {before: clientSide(`"spec":{"image":"two"}`), patch: "spec: {image: two}", want: "routine"},
		"a quantity spelt otherwise": {before: "spec: {resources: {}}, " + clientSide(`"spec":{"resources":{"cpu":"0.5"}}`), patch: "spec: {resources: {cpu: 500m}}", want: "routine"},
		"taken since the last apply": {before: TakenOver("2026-01-03T00:00:00Z"), patch: "spec: {debug: 2}", want: "declared"},
		"left alone by that apply":   {before: TakenOver("2026-01-01T00:00:00Z"), patch: "spec: {debug: 2}", want: "added"},
	})
}
